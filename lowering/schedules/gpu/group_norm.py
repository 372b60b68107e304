"""Group norms on a GPU, and other norms whose rows are too long or too scattered to hold.

    for each image, span of `channels` and part of the pixels:      # a work-group
        each work-item sums its vector of channels over its pixels
        the work-items' moments are merged into one for each group
    for each image, span and part, again:                           # a second kernel, with parts
        the parts' moments are merged
        store(epilogue((x - mean) * scale))

So the input is read twice, mostly from the cache the second time. Moments are kept as a mean and a
sum of squared deviations from it. Sums of x and x² would cancel badly when the mean is large.
"""

import math
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, cast

from ....dialects import graph
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim
from ...codegen.coordinates import Coordinates, Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ...resident import required_group_size
from ..base import Launches, Schedule, ceil_div, divisors
from ..spread import fitting_width
from ..team import GROUP_SIZE, LOADS_IN_FLIGHT, Team

SECTOR_BYTES, LINE_BYTES = 32, 128
GROUPS_IN_A_UNIT = 4
STEPS_WORTH_A_LAUNCH = 24
"""Of one work-item. Up to so many, one kernel makes both passes."""
MOST_MERGED = 2048
"""Moments, by each work-group of the second kernel."""


@dataclass(frozen=True)
class GroupNorm(Schedule):
    name = "group_norm"
    width: int
    channels: int
    threads: int
    parts: int = 1

    @staticmethod
    def suits(op: graph.GroupNormOp, device: DeviceDescription) -> bool:
        return device.kind == "gpu" and _is_plain(op) and bool(_spans(op, 1, _group_size(device)))

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        return isinstance(op, graph.GroupNormOp) and cls.suits(op, device)

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.GroupNormOp) and _is_plain(region.anchor)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        return next(iter(cls._ranked(region, device)), None)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        others = [replace(self, parts=n) for n in (1, 2 * self.parts, ceil_div(self.parts, 2))]
        return [*others, *self._ranked(region, device)]

    def emit(self, launches: Launches) -> None:
        op, device = cast(graph.GroupNormOp, launches.region.anchor), launches.device
        fits = self.channels in _spans(op, self.width, self.threads)
        self.require(fits, "channels should be whole groups and vectors, of at most the threads")
        if self.parts == 1:
            with launches.kernel() as k:
                group = _Group(self, k, device, op)
                group.normalize(group.measure())
            return
        partials = launches.scratch((op.spec.shape[0], op.groups, self.parts, 2), DType.FLOAT32)
        with launches.kernel("measure_parts") as k:
            group = _Group(self, k, device, op)
            group.store_part(k.memory(partials), group.measure())
        with launches.kernel() as k:
            group = _Group(self, k, device, op)
            group.normalize(group.merge_parts(k.memory(partials)))

    @classmethod
    def _ranked(cls, region: Region, device: DeviceDescription) -> list[Self]:
        """Spans of a cache line come first, unless narrower ones save a launch or much merging."""
        op = cast(graph.GroupNormOp, region.anchor)
        if not _spans(op, 1, threads := required_group_size(op)):
            threads = _group_size(device)
        (batch, pixels, channels), itemsize = (
            op.spec.typical.shape,
            2 if region.has_half_results else 4,
        )
        width = fitting_width(channels, device, region)
        while width > 1 and not _spans(op, width, threads):
            width //= 2

        def schedule(span: int) -> Self:
            steps = ceil_div(pixels, threads // (span // width))
            spare = GROUPS_IN_A_UNIT * device.compute_units // (batch * channels // span)
            is_long = steps > STEPS_WORTH_A_LAUNCH and spare >= GROUPS_IN_A_UNIT
            return cls(width, span, threads, min(spare, steps // LOADS_IN_FLIGHT) if is_long else 1)

        def drawbacks(each: Self) -> tuple[bool, bool, bool, float]:
            merged = each.parts * each.channels * op.groups // channels
            nbytes = each.channels * itemsize
            is_narrow = nbytes < SECTOR_BYTES and each.channels < channels
            return (
                is_narrow,
                each.parts > 1,
                merged > MOST_MERGED,
                abs(math.log(nbytes / LINE_BYTES)),
            )

        return sorted(map(schedule, _spans(op, width, threads)), key=drawbacks)


def _is_plain(op: graph.GroupNormOp) -> bool:
    return op.spec.dtype.widened is DType.FLOAT32 and not isinstance(op.spec.shape[2], Dim)


def _group_size(device: DeviceDescription) -> int:
    return min(GROUP_SIZE, 1 << device.max_group_size.bit_length() - 1)


def _spans(op: graph.GroupNormOp, width: int, threads: int) -> list[int]:
    """The numbers of channels that a work-group can take."""
    channels = op.spec.shape[2]
    size = channels // op.groups
    spans = (size * count for count in divisors(op.groups, threads))
    return [span for span in spans if span % width == 0 and span <= width * threads]


class _Moments(NamedTuple):
    mean: Value
    squares: Value
    """The sum of the squared deviations from that mean."""


class _Group:
    """The code of one work-group. Each of its teams merges the moments of one group of channels."""

    def __init__(
        self, tile: GroupNorm, k: RegionKernel, device: DeviceDescription, op: graph.GroupNormOp
    ) -> None:
        self.tile, self.k, self.op = tile, k, op
        batch, self.pixels, channels = op.spec.shape
        self.size = channels // op.groups
        self.groups, self.each = tile.channels // self.size, ceil_div(self.pixels, tile.parts)
        grid = batch, tile.parts, channels // tile.channels
        (self.image, self.part, self.span), item = k.grid(grid, tile.threads)
        self.lines = tile.threads // (tile.channels // tile.width)
        """The pixels that the work-group takes at a step."""
        self.line, vector = divmod(item, tile.channels // tile.width)
        self.channel = vector * tile.width + lanes(tile.width)

        size = 1 << (tile.threads // self.groups).bit_length() - 1
        slot, member = divmod(item, size)
        shuffles = "shuffle" in device.features and tile.threads >= WARP
        group = slot.at_most(self.groups - 1)
        self.team = Team(k, size, member, group, slot, LOADS_IN_FLIGHT, shuffles)
        self.leads = Mask.below(slot, self.groups) & Mask.below(member, 1)

    def measure(self) -> _Moments:
        """Of this part. A work-item sums the deviations from its first pixel, which are small."""
        k, op, span = self.k, self.op, self.tile.channels
        zeros = k.constant(0, DType.FLOAT32).splat(self.tile.width)
        first = k.load(op.input, *self._place(Index()), fill=0) if op.centred else zeros
        sums, squares = k.tile("sum", zeros), k.tile("squares", zeros)
        with self._each_pixel() as (at, exists):
            deviation = k.condition(exists).select(k.load(op.input, at, exists) - first, 0)
            sums.assign(sums.value + deviation)
            squares.assign(deviation.apply("mad", deviation, squares.value))
        share = 1 / self._count(self._taken_by(self.line).at_least(1))
        offset = sums.value * share if op.centred else zeros

        means, spreads = (
            Memory.allocate(k, name, "local", self.lines * span, DType.FLOAT32)
            for name in _Moments._fields
        )
        with k.when(Mask.below(self.line, self.lines)):
            means.store(self.line * span + self.channel, first + offset)
            spreads.store(self.line * span + self.channel, squares.value - offset * sums.value)
        k.barrier()

        def entry(number: Index, mask: Mask) -> tuple[Index, _Moments]:
            line, channel = divmod(number, self.size)
            address = line * span + self.team.task * self.size + channel
            moments = _Moments(means.load(address, mask), spreads.load(address, mask))
            return self._taken_by(line), moments

        return self._merge(self.lines * self.size, entry, self._length(self.part) * self.size)

    def store_part(self, partials: Memory, moments: _Moments) -> None:
        partials.store(self._partial(self.part), self.k.join(moments), self.leads)

    def merge_parts(self, partials: Memory) -> _Moments:
        def entry(part: Index, mask: Mask) -> tuple[Index, _Moments]:
            pair = partials.load(self._partial(part), mask)
            return self._length(part) * self.size, _Moments(pair.extract(0), pair.extract(1))

        return self._merge(self.tile.parts, entry, Index(self.pixels * self.size))

    def normalize(self, moments: _Moments) -> None:
        k, op, width = self.k, self.op, self.tile.width
        variance = moments.squares / self._count(Index(self.pixels * self.size))
        shared = Memory.allocate(k, "statistics", "local", 2 * self.groups, DType.FLOAT32)
        pair = k.join([moments.mean, (variance + op.epsilon).apply("rsqrt")])
        shared.store(self.team.task * 2 + lanes(2), pair, self.leads)
        k.barrier()
        first = self.channel // width * width
        pairs = [shared.load((first + lane) // self.size * 2 + lanes(2)) for lane in range(width)]
        mean, scale = (k.join([pair.extract(n) for pair in pairs]) for n in range(2))
        # All of a round's loads come before its branches, so that they are in flight together.
        with k.loop(self._rounds, "round") as done:
            round_ = self._rounds - 1 - done  # the last pixels are the likeliest to be in the cache
            held = k.tile("held", mean, LOADS_IN_FLIGHT)
            with k.loop(LOADS_IN_FLIGHT, unroll=True) as turn:
                held[turn] = k.load(op.input, *self._place(round_ * LOADS_IN_FLIGHT + turn))
            with k.loop(LOADS_IN_FLIGHT, unroll=True) as turn:
                at, exists = self._place(round_ * LOADS_IN_FLIGHT + turn)
                k.store(at, (held[turn] - mean) * scale, exists)

    def _merge(
        self, count: int, entry: Callable[[Index, Mask], tuple[Index, _Moments]], elements: Index
    ) -> _Moments:
        """From `count` entries, each with its number of elements."""

        def weighted_mean(number: Index, mask: Mask) -> Value:
            own, moments = entry(number, mask)
            return moments.mean * self._count(own)

        def squares(number: Index, mask: Mask) -> Value:
            own, moments = entry(number, mask)
            return moments.squares + self._count(own) * (moments.mean - mean) * (
                moments.mean - mean
            )

        mean = self.k.constant(0, DType.FLOAT32)
        if self.op.centred:
            total = self.team.reduce("add", DType.FLOAT32, count, weighted_mean)
            mean = total / self._count(elements.at_least(1))
        return _Moments(mean, self.team.reduce("add", DType.FLOAT32, count, squares))

    @property
    def _rounds(self) -> int:
        return ceil_div(self.each, self.lines * LOADS_IN_FLIGHT)

    @contextmanager
    def _each_pixel(self) -> Generator[tuple[Coordinates, Mask]]:
        k = self.k
        with k.loop(self._rounds, "round") as round_, k.loop(LOADS_IN_FLIGHT, unroll=True) as turn:
            yield self._place(round_ * LOADS_IN_FLIGHT + turn)

    def _place(self, step: Index) -> tuple[Coordinates, Mask]:
        """This work-item's vector at a step, and whether there is one."""
        offset = step * self.lines + self.line
        pixel = self.part * self.each + offset
        exists = Mask.below(self.line, self.lines) & Mask.below(offset, self.each)
        at = self.image, pixel, self.span * self.tile.channels + self.channel
        return at, exists & Mask.below(pixel, self.pixels)

    def _length(self, part: Index) -> Index:
        return (self.pixels - part * self.each).at_most(self.each).at_least(0)

    def _taken_by(self, line: Index) -> Index:
        """How many of this part's pixels a line of work-items takes."""
        return (self._length(self.part) + self.lines - 1 - line).at_least(0) // self.lines

    def _count(self, index: Index) -> Value:
        return self.k.index(index).cast(DType.FLOAT32)

    def _partial(self, part: Index) -> Index:
        at = self.image, self.span * self.groups + self.team.task, part, lanes(2)
        return flatten(at, (self.op.spec.shape[0], self.op.groups, self.tile.parts, 2))
