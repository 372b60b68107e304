"""Operators that read and write at computed positions."""

import math

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.sizes import same, same_shape
from ...converting import from_front
from ...layers import selection
from ...layers.arranging import unstacked
from ...layers.counts import count_of
from ...layers.functions import floor_remainder
from ..node import Node, converts


@converts("Gather")
def gather(node: Node) -> Tensor:
    return node[0].gather(node[1], axis=node.axis(0))


@converts("GatherElements")
def gather_elements(node: Node) -> Tensor:
    return node[0].gather_along(node[1], node.axis(0))


@converts("GatherND")
def gather_nd(node: Node) -> Tensor:
    return selection.gather_nd(node[0], node[1], node.attribute("batch_dims", 0))


def _scatter(node: Node, x: Tensor, updates: Tensor, indices: list[Tensor], axis: int) -> Tensor:
    kind = node.choice("reduction", "none", "add", "mul", "max", "min", "mean")
    if x.dtype is DType.BOOL and kind in ("add", "mul"):
        kind = "max" if kind == "add" else "min"
    if kind != "mean":
        return x.scatter(updates, *indices, kind="set" if kind == "none" else kind, axis=axis)
    wide = x.dtype.widened if x.dtype.is_float else DType.INT64
    total = x.cast(wide).scatter(updates.cast(wide), *indices, kind="add", axis=axis)
    ones, more = (node.builder.full(each.shape, 1, wide) for each in (x, updates))
    count = ones.scatter(more, *indices, kind="add", axis=axis)
    return ((total if wide.is_float else total - floor_remainder(total, count)) / count).cast(
        x.dtype
    )


@converts("ScatterElements", "Scatter")
def scatter_elements(node: Node) -> Tensor:
    """With the axis last, the others are a batch. Indices that cover less are padded out."""
    x, indices, updates = (tensor.move_axis(node.axis(0), -1) for tensor in node.inputs)
    part = x.slice([*indices.spans[:-1], x.spans[-1]])
    result = _scatter(node, part, updates, [indices], x.rank - 1)
    if not same_shape(part.shape, x.shape):
        widths = [(0, whole - size) for whole, size in zip(x.shape, part.shape)]
        result = (
            node.builder.full(part.shape, 1, DType.BOOL).pad(widths).select(result.pad(widths), x)
        )
    return result.move_axis(-1, node.axis(0))


@converts("ScatterND")
def scatter_nd(node: Node) -> Tensor:
    x, indices, updates = node[0], node[1], node[2]
    depth = x.rank + indices.rank - 1 - updates.rank
    return _scatter(node, x, updates, unstacked(indices, -1, depth), 0)


@converts("TensorScatter")
def tensor_scatter(node: Node) -> Tensor:
    cache, update, axis = node[0], node[1], node.axis(-2)
    places = node.builder.iota(update.shape[: axis + 1], axis)
    if (starts := node.optional(2)) is not None:
        places += starts.broadcast(places.shape, [0])
    if node.choice("mode", "linear", "circular") == "circular":
        places = places.combine(graph.RemOp, cache.shape[axis])
    return cache.scatter(update, places, axis=axis)


@converts("ReverseSequence")
def reverse_sequence(node: Node) -> Tensor:
    x, time = node[0], from_front(node.attribute("time_axis", 0), 2)
    node.expect("batch_axis", 1 - time)
    steps = node.builder.iota(x.shape[:2], time)
    lengths = (node[1] < 0).select(x.shape[time] + 1, node[1])  # which is out of range too
    lengths = lengths.broadcast(steps.shape, [1 - time])
    indices = [
        (steps < lengths).select(lengths - 1 - steps, steps),
        node.builder.iota(steps.shape, 1 - time),
    ]
    return x.gather(*(indices[::-1] if time else indices))


@converts("OneHot")
def one_hot(node: Node) -> Tensor:
    indices, depth = node[0].cast(DType.INT64), count_of(node.builder, node[1])
    if node.opset >= 11:
        indices = (indices < 0).select(indices + depth, indices)
    hot = selection.one_hot(indices, depth, node.axis(-1, indices.rank + 1))
    return hot.select(node[2].take(0, 1), node[2].take(0, 0))


@converts("Hardmax")
def hardmax(node: Node) -> Tensor:
    x, axis = node[0], node.axis(-1 if node.opset >= 13 else 1)
    if same(x.spec.size, 0):
        return x
    rows = x if node.opset >= 13 else x.reshape([*x.shape[:axis], math.prod(x.shape[axis:])])
    hot = selection.one_hot(rows.apply(graph.ArgReduceOp, "max", axis), rows.shape[axis], axis)
    return hot.cast(x.dtype).reshape(x.shape)


@converts("Trilu")
def trilu(node: Node) -> Tensor:
    x, diagonal = node[0], node.optional(1)
    rows, columns = (node.builder.iota(x.shape[-2:], axis) for axis in range(2))
    side = "ge" if node.flag("upper", True) else "le"
    return (columns - rows).compare(side, diagonal.reshape([]) if diagonal else 0).select(x, 0)
