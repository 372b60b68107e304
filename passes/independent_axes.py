"""The axes along which an op treats each row by itself, and so can run on any choice of rows."""

import math
from collections.abc import Sequence

from xdsl.ir import SSAValue

from ..dialects import graph
from ..support.dtypes import Shape
from ..support.sizes import same

OperandAxes = Sequence[int | None]
"""For each operand, its axis of rows, or None if all rows share the whole operand."""


def operand_axes(op: graph.GraphOp, axis: int) -> OperandAxes | None:
    """Where the rows along the result's `axis` come from, or None if the op mixes them."""
    match op:
        case graph.ElementwiseOp() | graph.GeluOp():
            return [axis] * len(op.operands)
        case graph.RowOp() | graph.BatchNormOp() if op.axis != axis:
            return [axis, *[None] * len(op.operands[1:])]
        case graph.DotOp():
            return _dot_axes(op, axis)
        case graph.AttentionOp() if axis < op.spec.rank - 1:
            keys = axis if axis < op.spec.rank - 2 else None
            return [axis, keys, keys, axis][: len(op.operands)]
        case graph.ConvOp() if axis == 0 or _is_pointwise_along(op, axis):
            return [axis, None]
        case graph.ReduceOp():
            return [[n for n in range(graph.spec_of(op.input).rank) if n not in op.axes][axis]]
        case graph.TransposeOp():
            return [op.permutation[axis]]
        case graph.BroadcastOp():
            return [op.axes.index(axis) if axis in op.axes else None]
        case graph.ReshapeOp():
            return _reshape_axes(graph.shape_of(op.input), op.shape, axis)
        case _:
            return None


def on_other_rows(
    b: graph.GraphBuilder, op: graph.GraphOp, operands: Sequence[SSAValue], shape: Shape
) -> graph.Tensor:
    """`op` on operands that have other rows, which give its result this shape."""
    if isinstance(op, graph.ReshapeOp):
        return b.tensor(operands[0]).reshape(shape)
    if isinstance(op, graph.BroadcastOp):
        return b.tensor(operands[0]).broadcast(shape, op.axes)
    return b.insert(op.with_operands(operands))


def _dot_axes(op: graph.DotOp, axis: int) -> OperandAxes:
    last = op.spec.rank - 1
    if axis < len(op.batch_shape):
        return [axis, axis]
    if axis == last:
        return [None, len(op.rhs_shape) - 1 - op.transpose_rhs]
    return [last if op.transpose_lhs and axis == last - 1 else axis, None]


def _is_pointwise_along(op: graph.ConvOp, axis: int) -> bool:
    if axis not in op.spatial_axes:
        return False
    n = op.spatial_axes.index(axis)
    is_single = same(op.window_shape[n], 1) and op.strides[n] == 1
    return is_single and not graph.is_padded(op.padding[n])


def _reshape_axes(old: Shape, new: Shape, axis: int) -> OperandAxes | None:
    stride = math.prod(new[axis + 1 :])
    for own, size in enumerate(old):
        if same(size, new[axis]) and same(math.prod(old[own + 1 :]), stride):
            return [own]
    return None
