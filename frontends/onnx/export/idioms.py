"""Several ops as the one ONNX node that runtimes have a kernel for.

Each is written when its last op is met. The nodes of the earlier ones then fall out of use.
"""

import math

from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.graph.splits import split_of
from ....support.dtypes import DType
from ....support.sizes import is_open
from .layers import average_pool
from .recurrent import convert_both_directions
from .resizing import convert_resize
from .writer import Writer


def convert_idiom(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.MinOp():
            return _clip(w, op)
        case graph.CompareOp(kind="ne") if op.lhs is op.rhs and graph.dtype_of(op.lhs).is_float:
            return w.node("IsNaN", op.lhs)
        case graph.MulOp():
            return _mean(w, op)
        case graph.SelectOp():
            return _leaky_relu(w, op)
        case graph.ConcatOp():
            return convert_both_directions(w, op)
        case graph.SliceOp():
            return _split(w, op)
        case graph.AddOp() | graph.GatherOp():
            return convert_resize(w, op)
        case _:
            return None


def _clip(w: Writer, op: graph.MinOp) -> str | None:
    inner, high, dtype = op.lhs.owner, graph.splat_of(op.rhs), op.spec.dtype
    if not isinstance(inner, graph.MaxOp | graph.ReluOp) or high is None or not dtype.is_float:
        return None
    low = graph.splat_of(inner.rhs) if isinstance(inner, graph.MaxOp) else 0
    if low is None or not low <= high or not op.lhs.has_one_use():
        return None
    return w.node("Clip", inner.operands[0], w.constant(low, dtype), w.constant(high, dtype))


def _leaky_relu(w: Writer, op: graph.SelectOp) -> str | None:
    condition, scaled, x = op.operands
    test, product = condition.owner, scaled.owner
    if not isinstance(test, graph.CompareOp) or not isinstance(product, graph.MulOp):
        return None
    is_negative = test.kind == "lt" and test.lhs is x and graph.splat_of(test.rhs) == 0
    slope = graph.splat_of(product.rhs) if product.lhs is x else None
    if not is_negative or slope is None or op.spec.dtype is not DType.FLOAT32:
        return None
    return w.node("LeakyRelu", x, alpha=float(slope))


def _mean(w: Writer, op: graph.MulOp) -> str | None:
    total = op.lhs.owner
    if not isinstance(total, graph.ReduceOp | graph.PoolOp) or total.kind != "add":
        return None
    shape = graph.shape_of(total.input)
    sizes = total.window if isinstance(total, graph.PoolOp) else [shape[n] for n in total.axes]
    if is_open(sizes) or not op.lhs.has_one_use() or not _is_reciprocal(op.rhs, math.prod(sizes)):
        return None
    if isinstance(total, graph.PoolOp):
        return average_pool(w, total)
    if total.axes == tuple(range(2, len(shape))):
        pooled = w.node("GlobalAveragePool", total.input)
        return w.reshape(pooled, op.spec.shape, (*op.spec.shape, *[1] * len(sizes)))
    return w.node("ReduceMean", total.input, w.constant(total.axes), keepdims=0)


def _is_reciprocal(factor: SSAValue, count: int) -> bool:
    dtype, number = graph.dtype_of(factor), graph.splat_of(factor)
    return dtype.is_float and count > 1 and number == float(dtype.numpy.type(1 / count))


def _split(w: Writer, op: graph.SliceOp) -> str | None:
    if (found := split_of(op.input)) is None:
        return None
    axis, pieces = found
    if op.result not in w.names:
        sizes = w.vector([piece.shape[axis] for piece in pieces])
        names = w.results("Split", len(pieces), [op.input, sizes], {"axis": axis})
        w.names.update(zip((piece.result for piece in pieces), names))
    return w.names[op.result]
