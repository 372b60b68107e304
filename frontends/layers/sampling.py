"""Reading an image at positions between its pixels."""

import itertools
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.dtypes import Array, DType
from ...support.limits import checked_folding, checked_pieces
from ..model_builder import ModelBuilder
from .counts import count_of


class Tap(NamedTuple):
    """A neighbour along one axis. Its position is a whole number, of a floating-point type."""

    position: Tensor
    weight: Tensor


def linear_taps(position: Tensor) -> list[Tap]:
    low = position.apply(graph.FloorOp)
    return [Tap(low, 1 - (position - low)), Tap(low + 1, position - low)]


def cubic_taps(position: Tensor, a: float = -0.75) -> list[Tap]:
    low = position.apply(graph.FloorOp)
    taps: list[Tap] = []
    for step in range(-1, 3):
        near, far = _cubic_pieces(abs(position - low - step), a)
        taps.append(Tap(low + step, near if step in (0, 1) else far))
    return taps


def _cubic_pieces(d: Tensor, a: float) -> tuple[Tensor, Tensor]:
    """The weight at a distance up to 1, and at one from 1 to 2."""
    return (d * (a + 2) - (a + 3)) * d * d + 1, (d - 1) * (d - 2) * (d - 2) * a


def weighted_taps(
    image: Tensor, batch: Sequence[Tensor], taps: Sequence[Sequence[Tap]]
) -> list[Tensor]:
    """One term for each corner around the points, from an image that is zero outside.

    The image's axes are those that `batch` indexes, one for each list of taps, and the channels.
    """
    sizes, terms = image.shape[len(batch) : -1], list[Tensor]()
    checked_pieces(math.prod(map(len, taps)))
    for corner in itertools.product(*taps):
        inside = [(t.position >= 0) & (t.position < size) for t, size in zip(corner, sizes)]
        indices = [ok.select(t.position, 0).cast(DType.INT32) for t, ok in zip(corner, inside)]
        *indices, valid = image.builder.aligned(*batch, *indices, reduce(Tensor.__and__, inside))
        weight = reduce(Tensor.__mul__, (tap.weight for tap in corner)).broadcast_to(valid.shape)
        last = [valid.rank]
        terms.append(
            valid.unsqueeze(last).select(image.gather(*indices) * weight.unsqueeze(last), 0)
        )
    return terms


def interpolate(image: Tensor, batch: Sequence[Tensor], taps: Sequence[Sequence[Tap]]) -> Tensor:
    return reduce(Tensor.__add__, weighted_taps(image, batch, taps))


def take_clamped(x: Tensor, axis: int, positions: Array | Tensor) -> Tensor:
    last = x.shape[axis] - 1
    if isinstance(positions, Tensor):
        return x.gather(positions.cast(DType.INT32).clamp(0, last), axis=axis)
    return x.gather(x.builder.constant(positions.clip(0, last), DType.INT32), axis=axis)


def resample(
    x: Tensor,
    axis: int,
    sources: Array,
    cubic: float | None = None,
    squeeze: float = 1,
    exclude_outside: bool = False,
) -> Tensor:
    """Interpolates along one axis at constant positions: linearly, or with a cubic's coefficient.

    A `squeeze` below 1 widens the filter, against aliasing.
    """
    radius = math.ceil((1 if cubic is None else 2) / squeeze)
    checked_folding(len(sources) * checked_pieces(2 * radius))
    taps = np.floor(sources)[:, None] + np.arange(1 - radius, radius + 1)
    distance = np.abs(taps - sources[:, None]) * squeeze
    if cubic is None:
        weights = np.maximum(1 - distance, 0)
    else:
        near = ((cubic + 2) * distance - (cubic + 3)) * distance**2 + 1
        far = cubic * (distance - 1) * (distance - 2) ** 2
        weights = np.select([distance <= 1, distance < 2], [near, far])
    if exclude_outside:
        weights = weights * ((taps >= 0) & (taps < x.shape[axis]))
    weights = weights / weights.sum(1, keepdims=True)
    terms = (
        take_clamped(x, axis, tap) * weight.reshape(-1, *(1,) * (x.rank - axis - 1))
        for tap, weight in zip(taps.T, weights.T)
    )
    return reduce(Tensor.__add__, terms)


def resample_open(
    b: ModelBuilder,
    x: Tensor,
    axis: int,
    sources: Tensor,
    cubic: float | None = None,
    squeeze: Tensor | float = 1,
    exclude_outside: bool = False,
) -> Tensor:
    """The same at positions that a run computes."""
    support = (1 if cubic is None else 2) / squeeze
    is_computed = isinstance(support, Tensor)
    radius = count_of(b, support.apply(graph.CeilOp)) if is_computed else math.ceil(support)
    low = sources.apply(graph.FloorOp).unsqueeze([1])
    steps = b.iota([2 * radius], 0, sources.dtype) + (1 - radius)
    taps = low + steps
    distance = abs((steps - (sources.unsqueeze([1]) - low)).cast(x.dtype))
    distance *= squeeze.cast(x.dtype) if isinstance(squeeze, Tensor) else squeeze
    if cubic is None:
        weights = (1 - distance).maximum(0)
    else:
        near, far = _cubic_pieces(distance, cubic)
        weights = (distance <= 1).select(near, (distance < 2).select(far, 0))
    if exclude_outside:
        weights = ((taps >= 0) & (taps < x.shape[axis])).select(weights, 0)
    weights /= weights.reduce("add", [1], keep_axes=True)
    weights = weights.unsqueeze(range(2, x.rank - axis + 1))
    if is_computed:
        return (take_clamped(x, axis, taps) * weights).reduce("add", [axis + 1])
    pairs = zip(taps.unstack(1), weights.unstack(1))
    return reduce(Tensor.__add__, (take_clamped(x, axis, tap) * weight for tap, weight in pairs))
