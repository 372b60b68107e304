"""Reductions, running totals and searches."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...converting import from_front
from ...layers import selection
from ...layers.counts import count_of
from ..node import Node, converts

COMBINERS: dict[str, graph.Combiner] = {
    "Sum": "add",
    "Prod": "mul",
    "Max": "max",
    "Min": "min",
    "Any": "max",
    "All": "min",
    "Cumsum": "add",
    "Cumprod": "mul",
}


@converts("Sum", "Prod", "Max", "Min", "Any", "All", "Mean")
def reduction(node: Node) -> Tensor:
    x, keep = node[0], node.attribute("keep_dims", False)
    axes = sorted({from_front(axis, x.rank) for axis in node.integers(1)})
    return (
        x.mean(axes, keep)
        if node.op_type == "Mean"
        else x.reduce(COMBINERS[node.op_type], axes, keep)
    )


@converts("ArgMax", "ArgMin")
def arg_reduction(node: Node) -> Tensor:
    """TensorFlow passes over NaN."""
    x, kind = node[0], "max" if node.op_type == "ArgMax" else "min"
    if x.dtype.is_float:
        x = x.compare("eq", x).select(x, graph.neutral_element(kind, x.dtype))
    positions = x.apply(graph.ArgReduceOp, kind, node.axis(1))
    return positions.cast(node.dtype("output_type", DType.INT64))


@converts("Cumsum", "Cumprod")
def running_total(node: Node) -> Tensor:
    flags = node.attribute("exclusive", False), node.attribute("reverse", False)
    return selection.cumulative(node[0], COMBINERS[node.op_type], node.axis(1), *flags)


@converts("TopKV2")
def top_k(node: Node) -> list[Tensor]:
    node.ignore("sorted")  # if not, any order will do
    k = count_of(node.builder, node[1])
    values, positions = selection.top_k(node[0], k, from_front(-1, node[0].rank))
    return [values, positions.cast(node.dtype("index_type", DType.INT32))]


@converts("Where")
def where(node: Node) -> Tensor:
    return selection.true_coordinates(node.builder, node[0].cast(DType.BOOL)).move_axis(0, 1)
