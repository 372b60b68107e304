"""Operators that read and write at computed positions."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...converting import from_front, with_least_rank
from ...layers import selection
from ...layers.counts import count_of
from ..node import Node, converts

_SCATTERS: dict[str, graph.ScatterKind] = {
    "TensorScatterUpdate": "set",
    "TensorScatterAdd": "add",
    "TensorScatterMax": "max",
    "TensorScatterMin": "min",
}


def _indices(x: Tensor) -> Tensor:
    """TensorFlow's do not count from the end, so a negative one is moved out of range."""
    if x.dtype.is_unsigned or (x.array is not None and x.array.min(initial=0) == 0):
        return x
    return (x < 0).select(DType.INT64.highest, x.cast(DType.INT64))


@converts("Gather", "GatherV2", "ResourceGather")
def gather(node: Node) -> Tensor:
    x, indices, batch = node[0], _indices(node[1]), node.attribute("batch_dims", 0)
    if abs(batch) > indices.rank:
        raise ModelError(f"batch_dims is {batch}, but the indices have {indices.rank} axes")
    if batch < 0:
        batch += indices.rank
    axis = node.axis(2) if node.op_type == "GatherV2" else batch
    if not batch:
        return x.gather(indices, axis=axis)
    positions = [node.builder.iota(indices.shape, n) for n in range(batch)]
    result = x.move_axis(axis, batch).gather(*positions, indices)
    between = range(indices.rank, indices.rank + axis - batch)
    order = [
        *range(batch),
        *between,
        *range(batch, indices.rank),
        *range(between.stop, result.rank),
    ]
    return result.transpose(order)


def _ignores_bad_indices(node: Node) -> bool:
    return node.choice("bad_indices_policy", ("", "DEFAULT", "ERROR", "IGNORE"), "") == "IGNORE"


def _are_inside(indices: Tensor, x: Tensor) -> Tensor:
    """Whether each row of coordinates lies inside `x`. The last axis stays, with a size of 1."""
    sizes = x.builder.constant(x.shape[: indices.shape[-1]], DType.INT64)
    inside = (indices >= 0) & (indices.cast(DType.INT64) < sizes)
    return inside.reduce("min", [indices.rank - 1], keep_axes=True)


@converts("GatherNd")
def gather_nd(node: Node) -> Tensor:
    x, indices, is_lenient = node[0], node[1], _ignores_bad_indices(node)
    *places, depth = with_least_rank(indices, 1, "the indices").shape
    if depth == 0:
        return x.broadcast_to([*places, *x.shape])
    if not is_lenient:
        return selection.gather_nd(x, _indices(indices))
    inside = _are_inside(indices, x)
    found = selection.gather_nd(x, inside.select(indices, 0))
    return inside.reshape([*places, *[1] * (x.rank - depth)]).select(found, 0)


def _scatter(
    node: Node, x: Tensor, indices: Tensor, updates: Tensor, kind: graph.ScatterKind
) -> Tensor:
    x, indices = with_least_rank(x, 1), with_least_rank(indices, 1, "the indices")
    if kind == "add" and x.dtype is DType.BOOL:
        kind = "max"
    if indices.rank == 1 and updates.rank == x.rank:  # a list of rows
        indices = indices.unsqueeze([1])
    if not _ignores_bad_indices(node):
        return x.scatter(updates, *_indices(indices).unstack(-1), kind=kind)
    # Bad indices are sent to a spare row at the end.
    rows, spare = x.shape[0], [x.shape[0], *[0] * (indices.shape[-1] - 1)]
    indices = _are_inside(indices, x).select(indices, x.builder.constant(spare, indices.dtype))
    longer = x.pad([(0, 1), *[(0, 0)] * (x.rank - 1)])
    return longer.scatter(updates, *indices.unstack(-1), kind=kind).narrow(0, 0, rows)


@converts(*_SCATTERS)
def tensor_scatter(node: Node) -> Tensor:
    return _scatter(node, node[0], node[1], node[2], _SCATTERS[node.op_type])


@converts("ScatterNd")
def scatter_nd(node: Node) -> Tensor:
    zeros = node.builder.full(node.sizes(2), 0, node[1].dtype)
    return _scatter(node, zeros, node[0], node[1], "add")


@converts("OneHot")
def one_hot(node: Node) -> Tensor:
    axis = from_front(node.attribute("axis", -1), node[0].rank + 1)
    depth = count_of(node.builder, node[1])
    return selection.one_hot(node[0], depth, axis).select(node[2], node[3])


@converts("MatrixBandPart")
def band_part(node: Node) -> Tensor:
    rows, columns = (
        node.builder.iota(node[0].shape[-2:], axis, node[1].dtype) for axis in range(2)
    )
    below, above = node[1], node[2]
    inside = ((below < 0) | (rows - columns <= below)) & ((above < 0) | (columns - rows <= above))
    return inside.select(node[0], 0)
