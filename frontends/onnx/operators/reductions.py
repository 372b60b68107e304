"""Reductions and running sums."""

import math
from collections.abc import Callable, Sequence

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...converting import from_front
from ...layers.selection import cumulative
from ..node import Node, converts


def _in_float(x: Tensor, op: type[graph.UnaryOp]) -> Tensor:
    return x.apply(op) if x.dtype.is_float else x.cast(DType.FLOAT64).apply(op).cast(x.dtype)


def _log_sum_exp(x: Tensor, axes: Sequence[int]) -> Tensor:
    wide = x if x.dtype.is_float else x.cast(DType.FLOAT64)
    peak = wide.reduce("max", axes)
    shift = (abs(peak) < math.inf).select(peak, 0)
    total = (wide - shift.unsqueeze(axes)).apply(graph.ExpOp).reduce("add", axes)
    return total.apply(graph.LogOp) + shift


REDUCTIONS: dict[str, Callable[[Tensor, Sequence[int]], Tensor]] = {
    "ReduceSum": lambda x, axes: x.reduce("add", axes),
    "ReduceProd": lambda x, axes: x.reduce("mul", axes),
    "ReduceMax": lambda x, axes: x.reduce("max", axes),
    "ReduceMin": lambda x, axes: x.reduce("min", axes),
    "ReduceMean": lambda x, axes: x.mean(axes),
    "ReduceL1": lambda x, axes: abs(x).reduce("add", axes),
    "ReduceL2": lambda x, axes: _in_float((x * x).reduce("add", axes), graph.SqrtOp),
    "ReduceSumSquare": lambda x, axes: (x * x).reduce("add", axes),
    "ReduceLogSum": lambda x, axes: _in_float(x.reduce("add", axes), graph.LogOp),
    "ReduceLogSumExp": _log_sum_exp,
}


@converts(*REDUCTIONS)
def reduction(node: Node) -> Tensor:
    x = node[0]
    axes = sorted({from_front(axis, x.rank) for axis in node.integers("axes", 1) or []})
    if not node.flag("noop_with_empty_axes") and not axes:
        axes = list(range(x.rank))
    reduced = REDUCTIONS[node.op_type](x.widened(), axes).cast(x.dtype)
    return reduced.unsqueeze(axes) if node.flag("keepdims", True) else reduced


@converts("GlobalAveragePool")
def global_average_pool(node: Node) -> Tensor:
    return node[0].mean(range(2, node[0].rank), keep_axes=True)


@converts("GlobalMaxPool")
def global_max_pool(node: Node) -> Tensor:
    return node[0].reduce("max", range(2, node[0].rank), keep_axes=True)


@converts("ArgMax", "ArgMin")
def arg_reduction(node: Node) -> Tensor:
    x, axis = node[0], node.axis(0)
    kind = "max" if node.op_type == "ArgMax" else "min"
    if node.flag("select_last_index"):
        position = x.shape[axis] - 1 - x.reverse([axis]).apply(graph.ArgReduceOp, kind, axis)
    else:
        position = x.apply(graph.ArgReduceOp, kind, axis)
    return position.unsqueeze([axis]) if node.flag("keepdims", True) else position


@converts("CumSum", "CumProd")
def running_total(node: Node) -> Tensor:
    axis = from_front(node.scalar(1), node[0].rank)
    kind = "add" if node.op_type == "CumSum" else "mul"
    return cumulative(node[0], kind, axis, node.flag("exclusive"), node.flag("reverse"))
