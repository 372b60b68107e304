"""Rearrangements that take several views."""

import math
from collections.abc import Sequence
from itertools import accumulate

from ...dialects import graph
from ...dialects.graph import GraphBuilder, Tensor
from ...support.dtypes import DType
from ...support.errors import ModelError
from ...support.limits import checked_pieces
from ...support.sizes import required
from ..converting import from_front, matched, positive, single, with_rank
from ..model_builder import ModelBuilder


def arange(b: GraphBuilder, start: float, limit: float, delta: float, dtype: DType) -> Tensor:
    if delta == 0:
        raise ModelError("its step is 0")
    steps = (limit - start) / delta if dtype.is_float else -((start - limit) // delta)
    return progression(b, start, delta, steps, dtype)


def progression(b: GraphBuilder, start: float, delta: float, steps: float, dtype: DType) -> Tensor:
    """Its length is `steps`, rounded up."""
    if not math.isfinite(steps):
        raise ModelError(f"its length should be finite, not {steps}")
    return (b.iota([max(math.ceil(steps), 0)], 0, dtype.widened) * delta + start).cast(dtype)


def arange_of(b: ModelBuilder, start: Tensor, limit: Tensor, delta: Tensor) -> Tensor:
    """The same from tensors, which may depend on open sizes or on data."""
    dtype, operands = start.dtype, [x.reshape([]) for x in (start, limit, delta)]
    if b.assumptions is None or all(map(b.is_known, operands)):
        first, end, step = (single(b.value_of(x), "each bound and step") for x in operands)
        return arange(b, first, end, step, dtype)
    start, limit, delta = (x.widened() for x in operands)
    if dtype.is_float:
        count = ((limit - start) / delta).apply(graph.CeilOp).cast(DType.INT64)
    else:
        first, end, step = (x.cast(DType.INT64) for x in operands)
        count = (end - first + step - step.apply(graph.SignOp)) / step
    (size,) = b.sizes_of(count.maximum(0))
    return (b.iota([size], 0, dtype.widened) * delta + start).cast(dtype)


def squeeze(x: Tensor, axes: Sequence[int] | None) -> Tensor:
    if axes is None:
        return x.reshape([size for size in x.shape if size != 1])
    return x.reshape(graph.without_axes(x.shape, [from_front(axis, x.rank) for axis in axes]))


def tile(x: Tensor, repeats: Sequence[int]) -> Tensor:
    pairs = matched(repeats=repeats, axes=x.shape)
    repeated = x.broadcast([size for pair in pairs for size in pair], range(1, 2 * x.rank, 2))
    return repeated.reshape([math.prod(pair) for pair in pairs])


def split(x: Tensor, axis: int, sizes: Sequence[int]) -> list[Tensor]:
    checked_pieces(len(sizes))
    with required():
        fits = sum(sizes) == x.shape[axis] and all(size >= 0 for size in sizes)
    if not fits:
        raise ModelError(f"pieces of sizes {sizes} do not make up an axis of {x.shape[axis]}")
    return [x.narrow(axis, start, n) for start, n in zip(accumulate(sizes, initial=0), sizes)]


def of_shape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """Checks it. Unlike a reshape, this tells an import which open sizes are equal."""
    with required():
        fits = x.shape == tuple(shape)
    if not fits:
        raise ModelError(f"an input of shape {list(x.shape)} should have the shape {list(shape)}")
    return x


def unstacked(x: Tensor, axis: int, count: int) -> list[Tensor]:
    """For an axis whose length the operator prescribes."""
    shape = list(x.shape)
    shape[from_front(axis, x.rank)] = count
    return of_shape(x, shape).unstack(axis)


def depth_to_space(x: Tensor, block: int, channels_outermost: bool = False) -> Tensor:
    """With channels first."""
    batch, depth, height, width = with_rank(x, 4).shape
    channels = depth // positive(block, "the block size") ** 2
    if channels_outermost:
        parts, order = [channels, block, block], [0, 1, 4, 2, 5, 3]
    else:
        parts, order = [block, block, channels], [0, 3, 4, 1, 5, 2]
    blocks = x.reshape([batch, *parts, height, width]).transpose(order)
    return blocks.reshape([batch, channels, height * block, width * block])


def space_to_depth(x: Tensor, block: int, channels_outermost: bool = False) -> Tensor:
    batch, channels, height, width = with_rank(x, 4).shape
    order = [0, 1, 3, 5, 2, 4] if channels_outermost else [0, 3, 5, 1, 2, 4]
    rows, columns = (size // positive(block, "the block size") for size in (height, width))
    blocks = x.reshape([batch, channels, rows, block, columns, block]).transpose(order)
    return blocks.reshape([batch, channels * block**2, rows, columns])
