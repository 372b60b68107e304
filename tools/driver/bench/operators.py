"""The programs that `clave bench` times."""

import math
from argparse import Namespace
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np
from xdsl.ir import SSAValue

from ....api.program import Program
from ....dialects import graph
from ....dialects.definition import defined_ops
from ....frontends.model_builder import ModelBuilder
from ....support.dtypes import Array, DType, Shape, TensorSpec
from ....support.errors import InputError


@dataclass(frozen=True)
class Workload:
    program: Program
    inputs: dict[str, Array]
    operations: int
    bytes: int
    """Of each operand and result, once."""
    title: str


class _Assembly:
    def __init__(self, arguments: Namespace) -> None:
        self.builder, self.inputs = ModelBuilder(), dict[str, Array]()
        self._arguments, self._operands = arguments, dict[str, TensorSpec]()
        self.random = np.random.default_rng(arguments.seed)

    def operand(
        self, name: str, shape: Shape, dtype: DType | None = None, is_constant: bool = False
    ) -> graph.Tensor:
        dtype = dtype or self._arguments.type
        spec = self._operands[name] = TensorSpec(shape, dtype or DType.FLOAT32)
        match self._arguments.init:
            case "ones":
                values = np.ones(shape, np.int8)
            case "integers":
                values = self.random.integers(-2, 3, shape, np.int8)
            case _:
                values = self.random.random(shape, np.float32) * 2 - 1
        array = np.asarray(values).astype(spec.dtype.numpy, copy=False)
        if is_constant:
            return self.builder.constant(array)
        self.inputs[name] = array
        return self.builder.input(name, spec)

    def finish(self, operations: int, **results: graph.Tensor) -> Workload:
        specs = [*self._operands.values(), *(x.spec for x in results.values())]
        sides = (", ".join(map(str, x)) for x in (specs[: -len(results)], specs[-len(results) :]))
        program = Program(self.builder.finish(list(results.items())))
        moved = sum(spec.nbytes for spec in specs)
        return Workload(program, self.inputs, operations, moved, " -> ".join(sides))


def conv(arguments: Namespace) -> Workload:
    a, image = arguments, arguments.image
    if not 1 <= len(image) <= 3 or 0 in image:
        raise InputError("--image should have 1 to 3 positive sizes")
    if a.in_channels % a.groups or a.out_channels % a.groups:
        raise InputError(f"{a.groups} groups do not divide both -C and -K")

    def each_axis(name: str, least: int) -> tuple[int, ...]:
        given = a.pads if getattr(a, name) is None else getattr(a, name)
        if len(given) not in (1, len(image)) or min(given) < least:
            flag = "pads" if getattr(a, name) is None else name.replace("_", "-")
            raise InputError(
                f"--{flag} needs one number from {least} up, or one for each of {image}"
            )
        return given * (len(image) // len(given))

    window, strides, dilations = (each_axis(n, 1) for n in ("filter", "strides", "dilations"))
    padding = tuple(zip(each_axis("left_pads", 0), each_axis("right_pads", 0)))
    if any((w - 1) * d >= n + sum(p) for w, d, n, p in zip(window, dilations, image, padding)):
        raise InputError("the dilated filter is larger than the padded image")

    work, is_last, depth = _Assembly(a), a.layout == "last", a.in_channels // a.groups
    shape = (a.batch, *image, a.in_channels) if is_last else (a.batch, a.in_channels, *image)
    x = _mapped(work.operand("input", shape), a.input_op)
    shape = (a.out_channels, *window, depth) if is_last else (a.out_channels, depth, *window)
    weights = _mapped(work.operand("weights", shape, None, a.weights == "constant"), a.weights_op)
    y = x.apply(
        graph.ConvOp,
        (weights.move_axis(-1, 1) if is_last else weights).value,
        strides=strides,
        dilations=dilations,
        padding=padding,
        groups=a.groups,
        channel_axis=x.rank - 1 if is_last else 1,
    )
    return work.finish(2 * y.spec.size * depth * math.prod(window), output=_mapped(y, a.output_op))


def gemm(arguments: Namespace) -> Workload:
    a, work = arguments, _Assembly(arguments)
    batch = (a.batch,) if a.batch > 1 else ()
    lhs = work.operand("a", (*batch, a.k, a.m) if a.transpose_a else (*batch, a.m, a.k))
    shape = (*batch, a.n, a.k) if a.transpose_b else (*batch, a.k, a.n)
    rhs = work.operand("b", shape, is_constant=a.weights == "constant")
    y = lhs.apply(graph.DotOp, rhs.value, transpose_lhs=a.transpose_a, transpose_rhs=a.transpose_b)
    return work.finish(2 * y.spec.size * a.k, output=y)


def reduce(arguments: Namespace) -> Workload:
    a, work, rank = arguments, _Assembly(arguments), len(arguments.lengths)
    if not rank or 0 in a.lengths:
        raise InputError("--lengths should have positive sizes")
    axes = sorted({axis % rank for axis in a.axes or range(rank) if -rank <= axis < rank})
    if a.axes and len(axes) != len(a.axes):
        raise InputError(f"--axes should be different axes, from 0 to {rank - 1}")
    kind: graph.Combiner = "max" if a.op == "amax" else a.op
    kind = kind if kind in ("mul", "min", "max") else "add"
    if a.indices and kind not in ("min", "max"):
        raise InputError(f"--indices needs --op min, max or amax, not {a.op}")

    x, dtype = work.operand("input", a.lengths).widened(), a.output_type or a.type
    places = work.random.choice(x.spec.size, min(int(a.nans), x.spec.size), replace=False)
    work.inputs["input"].reshape(-1)[places] = np.nan
    x = x * x if a.op == "norm2" else abs(x) if a.op in ("amax", "norm1") else x
    if not a.propagate_nan:
        x = x.compare("ne", x).select(graph.neutral_element(kind, x.dtype), x)
    extreme = y = x.reduce(kind, axes)
    y = y.apply(graph.SqrtOp) if a.op == "norm2" else y
    y = (y / (x.spec.size // y.spec.size) if a.op == "avg" else y) * a.alpha
    if a.beta:
        y += work.operand("output_before", y.shape, dtype).cast(y.dtype) * a.beta
    indices = {"indices": _first_place(x, extreme, axes)} if a.indices else {}
    return work.finish(x.spec.size, output=y.cast(dtype), **indices)


def _first_place(x: graph.Tensor, extreme: graph.Tensor, axes: list[int]) -> graph.Tensor:
    """Counted through the reduced axes, in row-major order."""
    dtype = DType.INT32 if x.spec.size < 2**31 else DType.INT64
    count = math.prod(x.shape[axis] for axis in axes)
    places = x.builder.iota([count], 0, dtype).reshape([x.shape[axis] for axis in axes])
    is_there = x.compare("eq", extreme.unsqueeze(axes)) | x.compare("ne", x)
    return is_there.select(places.broadcast(x.shape, axes), count).reduce("min", axes)


def _mapped(x: graph.Tensor, names: Iterable[str]) -> graph.Tensor:
    kinds = (op for op in defined_ops("graph") if issubclass(op, graph.UnaryOp))
    ops: dict[str, Callable[[SSAValue], graph.GraphOp]] = {
        op.name.removeprefix("graph."): op for op in kinds if op is not graph.NotOp
    }
    ops["gelu"] = partial(graph.GeluOp, kind="erf")
    for name in names:
        if (op := ops.get(name.lower())) is None:
            raise InputError(f"there is no elementwise op {name!r}; choose {', '.join(ops)}")
        x = x.apply(op)
    return x
