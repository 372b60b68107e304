"""Positions in tensors, and the conditions under which they are valid."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import cast

from ...support.sizes import highest, lowest
from .index import Index, Variable, total

Coordinates = tuple[Index, ...]


def flatten(coordinates: Sequence[Index], shape: Sequence[int]) -> Index:
    """The row-major offset. Axes of size 1 are ignored, whatever their coordinate."""
    return total(
        coordinates[axis] * math.prod(shape[axis + 1 :])
        for axis, size in enumerate(shape)
        if size != 1
    )


def unflatten(offset: Index, shape: Sequence[int]) -> Coordinates:
    """The inverse of `flatten`. An offset past the end overflows the first long axis."""
    coordinates = [Index()] * len(shape)
    long_axes = [axis for axis, size in enumerate(shape) if size != 1]
    for axis in reversed(long_axes[1:]):
        offset, coordinates[axis] = divmod(offset, shape[axis])
    if long_axes:
        coordinates[long_axes[0]] = offset
    return tuple(coordinates)


def reshape(coordinates: Coordinates, old: Sequence[int], new: Sequence[int]) -> Coordinates:
    """The same element under another shape. Runs of axes that correspond are converted apart."""
    result: list[Index] = []
    start = 0
    for end in range(1, len(old) + 1):
        size, first = math.prod(old[start:end]), len(result)
        ends = (stop for stop in range(first, len(new) + 1) if math.prod(new[first:stop]) == size)
        if (stop := next(ends, None)) is not None:
            result += unflatten(flatten(coordinates[start:end], old[start:end]), new[first:stop])
            start = end
    return (*result, *[Index()] * (len(new) - len(result)))


def interleave(kept: Coordinates, inner: Coordinates, axes: Sequence[int]) -> Coordinates:
    """Coordinates with `inner` at the increasing `axes`, and `kept` on the others."""
    coordinates = list(kept)
    for axis, coordinate in zip(axes, inner):
        coordinates.insert(axis, coordinate)
    return tuple(coordinates)


def lane_of(indices: Iterable[Index]) -> Variable | None:
    return next((lane for index in indices if (lane := index.lane)), None)


@dataclass(frozen=True)
class Mask:
    """Holds where none of `margins` is negative. What ranges already decide is left out."""

    margins: tuple[Index, ...] = ()

    @staticmethod
    def of(*margins: Index) -> Mask:
        open_margins = (_without_lane(margin) for margin in margins if lowest(margin.low) < 0)
        return Mask(tuple(dict.fromkeys(open_margins)))

    @staticmethod
    def below(index: Index, size: int) -> Mask:
        return Mask.of(size - 1 - index)

    @staticmethod
    def within(index: Index, size: int) -> Mask:
        return Mask.of(index, size - 1 - index)

    def __and__(self, other: Mask) -> Mask:
        return Mask.of(*self.margins, *other.margins)

    @property
    def always(self) -> bool:
        return not self.margins

    @property
    def never(self) -> bool:
        return any(highest(margin.high) < 0 for margin in self.margins)

    @property
    def lane(self) -> Variable | None:
        return lane_of(self.margins)

    @property
    def uniform(self) -> Mask:
        """The conditions that are the same in every lane."""
        return Mask(tuple(margin for margin in self.margins if margin.lane is None))

    @property
    def varying(self) -> Mask:
        """The conditions that depend on the lane."""
        return Mask(tuple(margin for margin in self.margins if margin.lane))

    def in_every_lane(self, lane: Variable) -> Mask | None:
        """When all lanes hold, if the first and the last lane are enough to tell."""
        if any(margin.stride(lane) is None for margin in self.margins):
            return None
        tightest: list[Index] = []
        for margin in self.margins:
            stride = cast(int, margin.stride(lane))
            ends = [0] if highest(stride) >= 0 else []
            if lowest(stride) < 0:
                ends.append(lane.high)
            tightest += (margin.substitute(lane, end) for end in ends)
        return Mask.of(*tightest)

    def substitute(self, variable: Variable, value: Index | int) -> Mask:
        return Mask.of(*(margin.substitute(variable, value) for margin in self.margins))


ALWAYS = Mask()


def _without_lane(margin: Index) -> Index:
    """Division keeps the sign, and removes the lane if no vector straddles the boundary."""
    if (lane := margin.lane) and (coarse := margin // (lane.high + 1)).lane is None:
        return coarse
    return margin
