"""Choosing elements by their values."""

import math

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.dtypes import DType
from ...support.errors import ModelError
from ...support.sizes import required
from ..model_builder import ModelBuilder


def top_k(x: Tensor, k: int, axis: int, largest: bool = True) -> tuple[Tensor, Tensor]:
    """The values and their positions. Of equal values, the earlier comes first."""
    with required():
        fits = 0 <= k <= x.shape[axis]
    if not fits:
        raise ModelError(f"an axis of {x.shape[axis]} has no top {k}")
    order = x.apply(graph.SortOp, "descending" if largest else "ascending", axis)
    positions = order.narrow(axis, 0, k)
    return x.gather_along(positions, axis), positions


def true_positions(b: ModelBuilder, flags: Tensor) -> Tensor:
    """Where a tensor of booleans holds, in row-major order. Their number decides a shape."""
    flags = flags.reshape([flags.spec.size])
    ones = flags.cast(DType.INT64)
    (count,) = b.sizes_of(ones.reduce("add", [0]), most=flags.spec.size)
    places = flags.select(ones.apply(graph.ScanOp, "add", 0) - 1, count)
    return (
        b.full([count + 1], 0, DType.INT64)
        .scatter(b.iota(flags.shape, 0), places)
        .narrow(0, 0, count)
    )


def true_coordinates(b: ModelBuilder, flags: Tensor) -> Tensor:
    """Like `true_positions`, with one row for each axis."""
    positions, shape = true_positions(b, flags), flags.shape
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    strides, sizes = (b.constant(v, DType.INT64).reshape([len(shape), 1]) for v in (strides, shape))
    return (positions / strides).combine(graph.RemOp, sizes)


def one_hot(indices: Tensor, depth: int, axis: int) -> Tensor:
    """Booleans, with a new axis that holds where it equals the index."""
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    positions = indices.builder.iota(shape, axis)
    return positions.compare("eq", indices.cast(DType.INT64).unsqueeze([axis]))


def gather_nd(x: Tensor, indices: Tensor, batch_axes: int = 0) -> Tensor:
    """The last axis of `indices` holds one coordinate for each leading axis after the batch."""
    batch = [x.builder.iota(indices.shape[:-1], axis) for axis in range(batch_axes)]
    return x.gather(*batch, *indices.unstack(-1))


def cumulative(
    x: Tensor, kind: graph.Combiner, axis: int, exclusive: bool, backward: bool
) -> Tensor:
    x = x.reverse([axis] * backward)
    if exclusive:
        widths = [(1, -1) if other == axis else (0, 0) for other in range(x.rank)]
        x = x.pad(widths, graph.neutral_element(kind, x.dtype))
    return x.apply(graph.ScanOp, kind, axis).reverse([axis] * backward)
