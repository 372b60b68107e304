"""The attribute that holds a constant: a read-only array, compared by digest."""

import hashlib
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Protocol, Self, runtime_checkable

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ...support.dtypes import Array, DType, TensorSpec, as_bytes
from ...support.errors import IRError
from ...support.limits import checked_spec
from ..settings import Setting, as_setting, parse_setting, print_setting
from ..types import spec_of, tensor_type

INLINE_LIMIT = 32
"""Constants of more elements print as a reference into the weights file."""


def compact(array: Array) -> Array:
    """`array` with each axis that merely repeats cut down to one element."""
    return array[(*(slice(None) if stride else slice(1) for stride in array.strides), ...)]


class FrozenArray:
    """An immutable array. If all its elements are the same, it stores only one."""

    def __init__(self, array: Array) -> None:
        self.spec = checked_spec(TensorSpec.of(array))
        self.is_splat = _is_splat(compact(array))
        if self.is_splat:
            array = np.array(array.flat[0], array.dtype)
        self._array = np.broadcast_to(array, self.spec.shape)

    @property
    def array(self) -> Array:
        return self._array

    @property
    def is_inline(self) -> bool:
        return self.is_splat or self.spec.size <= INLINE_LIMIT

    @property
    def stored_bytes(self) -> int:
        return compact(self.array).nbytes

    @cached_property
    def digest(self) -> str:
        stored = compact(self.array) if self.is_splat else self.array
        digest = hashlib.sha256(str(self.spec).encode())
        digest.update(as_bytes(stored).data)
        return digest.hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, FrozenArray) and self.digest == other.digest)

    def __hash__(self) -> int:
        return hash(self.digest)


class StoredArray(FrozenArray):
    """An array in a weights file, which is read when its values are first needed."""

    def __init__(self, spec: TensorSpec, digest: str, read: Callable[[], Array] | None) -> None:
        self.spec, self.digest, self.is_splat, self._read = spec, digest, False, read

    @property
    def is_inline(self) -> bool:
        return False

    @cached_property
    def _array(self) -> Array:  # pyright: ignore[reportIncompatibleVariableOverride]
        if self._read is None:
            raise IRError(
                f'the weights "{self.digest}" are missing: write IR with -o, and keep its '
                ".weights.safetensors file beside it"
            )
        array = as_bytes(self._read())
        if array.size == self.spec.nbytes:
            array = array.view(self.spec.dtype.numpy).reshape(self.spec.shape)
        if TensorSpec.of(array) != self.spec or FrozenArray(array).digest != self.digest:
            raise IRError(f'the stored weights "{self.digest}" are damaged, or not {self.spec}')
        return np.broadcast_to(array, array.shape)


@runtime_checkable
class KnowsWeights(Protocol):
    """A parser that can read stored arrays, by digest."""

    weights: Mapping[str, Callable[[], Array]]


@irdl_attr_definition
class ArrayValueAttr(Data[FrozenArray]):
    """Spelled `1.5` if all elements are equal, `[..]`, or `stored "digest"`, before its type."""

    name = "graph.array"

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls(FrozenArray(array))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> FrozenArray:
        with parser.in_angle_brackets():
            return parse_array(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_array(printer, self.data)


def print_array(printer: Printer, value: FrozenArray) -> None:
    if value.is_splat:
        print_setting(printer, _decimals(np.array(value.array.flat[0], value.array.dtype)))
    elif value.is_inline:
        print_setting(printer, _decimals(value.array) if value.spec.size else ())
    else:
        printer.print_string("stored ")
        printer.print_string_literal(value.digest)
    printer.print_string(" : ")
    printer.print_attribute(tensor_type(value.spec))


def parse_array(parser: AttrParser) -> FrozenArray:
    start = parser.pos
    digest = parser.parse_str_literal() if parser.parse_optional_keyword("stored") else None
    elements = parse_setting(parser) if digest is None else ()
    parser.parse_punctuation(":", " and the constant's type")
    try:
        spec = checked_spec(spec_of(parser.parse_type()))
        if digest is None:
            return FrozenArray(_array_of(elements, spec))
    except (ValueError, TypeError, OverflowError, VerifyException) as error:
        parser.raise_error(f"bad constant: {error}", start)
    read = parser.weights.get(digest) if isinstance(parser, KnowsWeights) else None
    return StoredArray(spec, digest, read)


def _array_of(elements: Setting, spec: TensorSpec) -> Array:
    written = np.array(elements, object)
    allowed = (int, float) if spec.dtype.is_float else int
    if not all(isinstance(element, allowed) for element in written.flat):
        raise ValueError(f"the elements should be {spec.dtype} values, in rows of equal length")
    if written.ndim and written.shape != spec.shape and (written.size or spec.size):
        raise ValueError(f"the elements have shape {list(written.shape)}, not {list(spec.shape)}")
    with np.errstate(over="ignore"):
        array = np.array(elements, spec.dtype.widened.numpy).astype(spec.dtype.numpy)
    return array.reshape(spec.shape) if array.ndim else np.broadcast_to(array, spec.shape)


def _decimals(array: Array) -> Setting:
    """The shortest decimals that read back to the same elements."""
    dtype = DType.of(array.dtype)
    array = array if dtype is DType.FLOAT16 else array.astype(dtype.widened.numpy)
    if dtype.is_float:
        array = array.astype(str).astype(np.float64)
    return as_setting(array.tolist())


def _is_splat(array: Array) -> bool:
    bits = array.view(f"u{array.itemsize}")
    if bits.size == 0:
        return False
    first = bits.flat[0]
    return bool(bits.flat[bits.size // 2] == bits.flat[-1] == first and (bits == first).all())


def along_axis(constant: Array, axis: int) -> Array | None:
    """The constant's values along `axis`, if it is the same along every other."""
    stored = compact(constant)
    if not stored.size or stored.size != stored.shape[axis]:
        return None
    return np.broadcast_to(stored.reshape(-1), constant.shape[axis])
