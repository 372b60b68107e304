"""Elementwise ops as ONNX nodes, which broadcast by themselves."""

from itertools import dropwhile

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.graph.arrays import compact
from ....support.dtypes import DType, Shape
from ....support.sizes import same_shape
from .writer import Writer

_SAME_NAMES = (
    "Identity Abs Neg Sign Floor Ceil Round Sqrt Exp Log Sin Cos Tan Asin Acos Atan Sinh Cosh "
    "Asinh Acosh Atanh Tanh Sigmoid Erf Add Sub Mul Div Pow Max Min Relu"
)
_KINDS = {f"graph.{kind.lower()}": kind for kind in _SAME_NAMES.split()}
_SHORTS = DType.INT16, DType.UINT16
"""onnxruntime has no kernels that choose between these."""
_COMPARISONS = {
    "eq": "Equal",
    "ne": "Equal",
    "lt": "Less",
    "le": "LessOrEqual",
    "gt": "Greater",
    "ge": "GreaterOrEqual",
}


def convert_elementwise(w: Writer, op: graph.ElementwiseOp) -> str | None:
    narrow = [unbroadcast(w, x) for x in op.operands]
    result = _apply(w, op, [name for name, _ in narrow])
    is_whole = same_shape(graph.broadcast_shapes(*(shape for _, shape in narrow)), op.spec.shape)
    return result if is_whole or not result else w.node("Expand", result, w.vector(op.spec.shape))


def unbroadcast(w: Writer, value: SSAValue) -> tuple[str, Shape]:
    """With size 1 on the axes along which it only repeats, and without the first of those."""
    op, spec = value.owner, graph.spec_of(value)
    if (array := graph.constant_of(value)) is not None and np.size(array):
        stored = compact(np.asarray(array))
        shape = tuple(dropwhile(lambda size: size == 1, stored.shape))
        return w.constant(stored.reshape(shape), spec.dtype), shape
    if not isinstance(op, graph.BroadcastOp):
        return w.names[value], spec.shape
    shape = tuple(size if axis in op.axes else 1 for axis, size in enumerate(spec.shape))
    if (whole := w.in_shape(op.input, shape)) is not None:
        return whole, shape
    shape = shape[min(op.axes, default=spec.rank) :]
    return w.reshape(op.input, shape), shape


def _apply(w: Writer, op: graph.ElementwiseOp, x: list[str]) -> str | None:
    dtype = graph.dtype_of(op.operands[-1])
    is_bool, kind = dtype is DType.BOOL, op.name.removeprefix("graph.").title()
    match op:
        case graph.CastOp():
            return w.cast(x[0], op.dtype)
        case graph.CompareOp():
            x = [w.cast(each, DType.INT32) for each in x] if is_bool else x
            holds = w.node(_COMPARISONS[op.kind], *x)
            return w.node("Not", holds) if op.kind == "ne" else holds
        case graph.SelectOp() if is_bool:
            chosen, other = w.node("And", x[0], x[1]), w.node("And", w.node("Not", x[0]), x[2])
            return w.node("Or", chosen, other)
        case graph.SelectOp() | graph.MaxOp() | graph.MinOp() if dtype in _SHORTS:
            *condition, first, second = x
            wide = (w.cast(each, DType.INT32) for each in (first, second))
            return w.cast(w.node("Where" if condition else kind, *condition, *wide), dtype)
        case graph.SelectOp():
            return w.node("Where", *x)
        case graph.MaxOp() | graph.MinOp() if is_bool:
            return w.node("Or" if isinstance(op, graph.MaxOp) else "And", *x)
        case graph.NotOp() | graph.AndOp() | graph.OrOp() | graph.XorOp():
            return w.node(kind if is_bool else f"Bitwise{kind}", *x)
        case graph.ShlOp() | graph.ShrOp():
            direction, count = "LEFT" if kind == "Shl" else "RIGHT", graph.splat_of(op.rhs)
            if dtype in (DType.UINT32, DType.UINT64) and count is not None and count < dtype.bits:
                return w.node("BitShift", *x, direction=direction)
            return _shifted(w, x[0], x[1], dtype, direction)
        case graph.RemOp():
            return w.node("Mod", *x, fmod=1)
        case graph.RsqrtOp():
            return w.node("Reciprocal", w.node("Sqrt", *x))
        case _:
            return w.node(_KINDS[op.name], *x) if op.name in _KINDS else None


def _shifted(w: Writer, x: str, count: str, dtype: DType, direction: str) -> str:
    """ONNX shifts only unsigned values, and by less than their width."""
    bits, steps = w.cast(x, DType.UINT64), w.cast(count, DType.UINT64)
    sign = w.constant(0, DType.UINT64)
    if direction == "RIGHT" and not dtype.is_unsigned:
        is_negative = w.node("Less", w.cast(x, DType.INT64), w.constant(0))
        sign = w.cast(w.node("Neg", w.cast(is_negative, DType.INT64)), DType.UINT64)
    held = w.node("Min", steps, w.constant(63, DType.UINT64))
    moved = w.node("BitShift", w.node("BitwiseXor", bits, sign), held, direction=direction)
    kept = w.node("Mul", moved, w.cast(w.node("Equal", steps, held), DType.UINT64))
    return w.cast(w.node("BitwiseXor", kept, sign), dtype)
