"""Shapes and arguments."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....support.dtypes import Array, DType, TensorSpec
from ....support.errors import InputError
from ....support.inputs import is_device_array
from ....support.signature import Signature
from ....support.sizes import Dim, Size, highest, lowest
from ..handles import address, ffi


@dataclass(frozen=True)
class Shape:
    spec: TensorSpec
    strides: tuple[int, ...]

    @staticmethod
    def of(spec: TensorSpec) -> "Shape":
        return Shape(spec, tuple(math.prod(spec.shape[n + 1 :]) for n in range(spec.rank)))

    def require_fixed(self) -> None:
        if self.spec.is_open:
            raise InputError(f"the shape {self.spec} is open: create one with the lengths you want")

    @property
    def fixed(self) -> TensorSpec:
        """For all that needs the lengths as numbers."""
        self.require_fixed()
        return self.spec

    def size(self, axis: int) -> Size:
        if axis >= self.spec.rank:
            raise InputError(f"the shape {self.spec} has no axis {axis}")
        return self.spec.shape[axis]


@dataclass(frozen=True)
class Argument:
    shape: Shape
    contents: Any
    """A NumPy array, one of pyopencl's, or a bare buffer."""

    @staticmethod
    def of(array: Any) -> "Argument":
        return Argument(Shape.of(TensorSpec.of(array)), array)

    @property
    def array(self) -> Array:
        if not isinstance(self.contents, np.ndarray):
            raise InputError("the argument is on a device: use clave_argument_to_host")
        return np.asarray(vars(self)["contents"])

    @property
    def buffer(self) -> Any:
        if isinstance(self.contents, np.ndarray):
            raise InputError("the argument is in host memory")
        return self.contents.base_data if is_device_array(self.contents) else self.contents


def shape_create(type: int, lengths: list[int], strides: list[int] | None = None) -> Shape:
    if (name := ffi.typeof("clave_type").elements.get(type)) is None:
        raise InputError(f"there is no type {type}")
    spec = TensorSpec(tuple(lengths), DType[name.removeprefix("CLAVE_")])
    shape = Shape.of(spec) if strides is None else Shape(spec, tuple(strides))
    if max(spec.nbytes, shape_bytes(shape), *lengths) >= 2**63:
        raise InputError(f"the shape {spec} is too large")
    return shape


def shape_type(shape: Shape) -> int:
    return ffi.typeof("clave_type").relements[f"CLAVE_{shape.spec.dtype.name}"]


def shape_rank(shape: Shape) -> int:
    return shape.spec.rank


def shape_lengths(shape: Shape) -> tuple[int, ...]:
    return shape.fixed.shape


def shape_strides(shape: Shape) -> tuple[int, ...]:
    shape.require_fixed()
    return shape.strides


def shape_elements(shape: Shape) -> int:
    return shape.fixed.size


def shape_bytes(shape: Shape) -> int:
    """From the first element to the end of the last."""
    last = sum((length - 1) * stride for length, stride in zip(shape.fixed.shape, shape.strides))
    return (last + 1) * shape.spec.dtype.itemsize if shape.spec.size else 0


def shape_equal(first: Shape, second: Shape) -> bool:
    return first == second


def shape_is_open(shape: Shape) -> bool:
    return shape.spec.is_open


def shape_dimension_name(shape: Shape, axis: int) -> str:
    return str(size) if isinstance(size := shape.size(axis), Dim) else ""


def shape_dimension_lowest(shape: Shape, axis: int) -> int:
    return max(lowest(shape.size(axis)), 0)


def shape_dimension_highest(shape: Shape, axis: int) -> int:
    """A product of dimensions may have a bound that no `size_t` holds."""
    return min(highest(shape.size(axis)), sys.maxsize)


def argument_create(shape: Shape, data: Any) -> Argument:
    if shape.fixed.size and data == ffi.NULL:
        raise InputError("data is a null pointer")
    return _viewing(shape, ffi.buffer(data, shape_bytes(shape)) if shape.spec.size else b"")


def argument_create_on_device(shape: Shape, buffer: Any) -> Argument:
    import pyopencl as cl

    if buffer == ffi.NULL or shape != Shape.of(shape.fixed):
        raise InputError("an argument on a device needs a buffer, and row-major order")
    own: Any = cl.Buffer.from_int_ptr(address(buffer))
    if own.size < shape.spec.nbytes:
        raise InputError(f"a buffer of {own.size} bytes cannot hold {shape.spec}")
    return Argument(shape, own)


def argument_generate(shape: Shape, seed: int) -> Argument:
    dtype = shape.spec.dtype
    flat = TensorSpec((shape_bytes(shape) // dtype.itemsize,), dtype)
    return _viewing(shape, Signature({"": flat}, {}).sample_inputs(seed)[""].view(np.uint8))


def argument_shape(argument: Argument) -> Shape:
    return argument.shape


def argument_data(argument: Argument) -> int:
    return argument.array.ctypes.data


def argument_buffer(argument: Argument) -> int:
    return argument.buffer.int_ptr if argument.buffer is not None else 0


def argument_to_host(argument: Argument) -> Argument:
    if isinstance(argument.contents, np.ndarray):
        return Argument.of(np.array(argument.array, order="C"))
    from ....runtime.devices import queue_of
    from ....runtime.memory import read

    spec = argument.shape.spec
    queue = queue_of(argument.buffer.context) if spec.size else None
    return Argument.of(
        read(queue, argument.buffer, spec) if queue else np.empty(spec.shape, spec.dtype.numpy)
    )


def argument_equal(first: Argument, second: Argument) -> bool:
    """Bit for bit."""
    a, b = (argument_to_host(each) for each in (first, second))
    return a.shape == b.shape and a.array.tobytes() == b.array.tobytes()


def by_name(names: list[str], arguments: list[Argument]) -> dict[str, Argument]:
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"input {repeated[0]!r} is given twice")
    return dict(zip(names, arguments))


def host_arrays(names: list[str], arguments: list[Argument]) -> dict[str, Array]:
    return {name: argument_to_host(x).array for name, x in by_name(names, arguments).items()}


def _viewing(shape: Shape, memory: Any) -> Argument:
    dtype = shape.spec.dtype
    strides = [stride * dtype.itemsize for stride in shape.strides]
    return Argument(shape, np.ndarray(shape.spec.shape, dtype.numpy, memory, 0, strides))
