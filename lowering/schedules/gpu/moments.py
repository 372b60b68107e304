"""A norm's mean and variance, put together from those of its parts.

They are kept as a mean and a sum of squared deviations from it. Sums of x and x² would cancel
badly when the mean is large.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, cast

from ....dialects import graph
from ....support.dtypes import DType
from ...codegen.builder import KernelBuilder
from ...codegen.coordinates import Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.region_kernel import RegionKernel, Slot
from ...codegen.values import Value
from ..base import Launches, ceil_div
from ..team import Team


class Moments(NamedTuple):
    mean: Value
    squares: Value
    """The sum of the squared deviations from that mean."""


Entry = Callable[[Index, Mask], tuple[Index, Moments]]
"""From an entry's number to how many elements it covers, and their moments."""


def as_float(k: KernelBuilder, count: Index) -> Value:
    return k.index(count).cast(DType.FLOAT32)


def merge(team: Team, count: int, entry: Entry, elements: Index, centred: bool) -> Moments:
    """Of `count` entries, which cover `elements` in all. Without `centred`, the mean stays 0."""
    k = team.builder

    def weighted_mean(number: Index, mask: Mask) -> Value:
        own, moments = entry(number, mask)
        return moments.mean * as_float(k, own)

    def squares(number: Index, mask: Mask) -> Value:
        own, moments = entry(number, mask)
        offset = moments.mean - mean
        return moments.squares + as_float(k, own) * offset * offset

    mean = k.constant(0, DType.FLOAT32)
    if centred:
        total = team.reduce("add", DType.FLOAT32, count, weighted_mean)
        mean = total / as_float(k, elements.at_least(1))
    return Moments(mean, team.reduce("add", DType.FLOAT32, count, squares))


def part_length(pixels: int, parts: int, part: Index) -> Index:
    """The last parts may be short, or empty."""
    each = ceil_div(pixels, parts)
    return (pixels - part * each).at_most(each).at_least(0)


@dataclass(frozen=True)
class PartialMoments:
    """A scratch buffer of moments, for each row and each part of the pixels.

    A row is one group of channels in one image.
    """

    op: graph.GroupNormOp
    parts: int
    buffer: Slot

    @classmethod
    def allocate(cls, launches: Launches, parts: int) -> "PartialMoments":
        op = cast(graph.GroupNormOp, launches.region.anchor)
        shape = op.spec.shape[0] * op.groups, parts, 2
        return cls(op, parts, launches.scratch(shape, DType.FLOAT32))

    def store(self, k: RegionKernel, row: Index, part: Index, moments: Moments, mask: Mask) -> None:
        k.memory(self.buffer).store(self._address(row, part), k.join(moments), mask)

    def merged(self, k: RegionKernel, team: Team, row: Index) -> Moments:
        _, pixels, channels = self.op.spec.shape
        size = channels // self.op.groups

        def entry(part: Index, mask: Mask) -> tuple[Index, Moments]:
            pair = k.memory(self.buffer).load(self._address(row, part), mask)
            elements = part_length(pixels, self.parts, part) * size
            return elements, Moments(pair.extract(0), pair.extract(1))

        return merge(team, self.parts, entry, Index(pixels * size), self.op.centred)

    def _address(self, row: Index, part: Index) -> Index:
        return flatten((row, part, lanes(2)), self.buffer.spec.shape)
