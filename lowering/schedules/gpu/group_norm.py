"""Group norms on a GPU, and other norms whose rows are too long or too scattered to hold.

    for each image, span of `channels` and part of the pixels:      # a work-group
        each work-item sums its vector of channels over its pixels
        the work-items' moments are merged into one for each group
    for each image, span and part, again:                           # a second kernel, with parts
        the parts' moments are merged
        store(epilogue((x - mean) * scale))

So the input is read twice. Holding it in registers, while the work-groups wait for each other's
moments, would save a launch and a read. But they would all have to run at once.
"""

import math
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast, final

from ....dialects import graph
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, typical
from ...codegen.coordinates import Coordinates, Mask
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...region import Region
from ...resident import required_group_size
from ..base import Launches, Schedule, ceil_div, divisors
from ..spread import fitting_width
from ..team import GROUP_SIZE, LOADS_IN_FLIGHT, Team
from .moments import Moments, PartialMoments, as_float, merge, part_length

SECTOR_BYTES, LINE_BYTES, BURST_BYTES = 32, 128, 512
ITEMS_IN_A_UNIT = 1024
LARGE_GROUP, LARGEST_GROUP = 512, 1024
FEWEST_PARTS = 4
STEPS_WORTH_A_LAUNCH = 24
"""Of one work-item. Up to so many, one kernel makes both passes."""
STEPS_OF_THE_LARGEST_GROUP = 16
"""Likewise. One compute unit can read only so fast."""
MOST_MERGED = 4500
"""Moments, by each work-group of the last kernel. More get a kernel that merges them first."""


@final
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
    def propose(cls, region: Region, device: DeviceDescription) -> "GroupNorm | None":
        return next(iter(_Candidates(region, device).ranked()), None)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        others = [replace(self, parts=n) for n in (1, 2 * self.parts, ceil_div(self.parts, 2))]
        return [*others, *_Candidates(region, device).ranked()]

    def emit(self, launches: Launches) -> None:
        op, device = cast(graph.GroupNormOp, launches.region.anchor), launches.device
        fits = self.channels in _spans(op, self.width, self.threads)
        self.require(fits, "channels should be whole groups and vectors, of at most the threads")
        if self.parts == 1:
            with launches.kernel() as k:
                group = _Group(self, k, device, op)
                group.normalize(group.measure())
            return
        partials = PartialMoments.allocate(launches, self.parts)
        with launches.kernel("measure_parts") as k:
            group = _Group(self, k, device, op)
            partials.store(k, group.row, group.part, group.measure(), group.leads)
        if _has_too_many_moments(self, op):
            partials = self._merge_apart(launches, partials)
        with launches.kernel() as k:
            group = _Group(self, k, device, op)
            group.normalize(partials.merged(k, group.team, group.row))

    def _merge_apart(self, launches: Launches, partials: PartialMoments) -> PartialMoments:
        whole = PartialMoments.allocate(launches, 1)
        rows, size = whole.buffer.spec.shape[0], min(self.threads, WARP)
        with launches.kernel("merge_parts") as k:
            team = Team.launch(k, launches.device, rows, size, self.threads // size)
            moments = partials.merged(k, team, team.task.at_most(rows - 1))
            leads = Mask.below(team.task, rows) & Mask.below(team.member, 1)
            whole.store(k, team.task, Index(), moments, leads)
        return whole


class _Candidates:
    """A schedule for each number of channels that a work-group can take."""

    def __init__(self, region: Region, device: DeviceDescription) -> None:
        self.op = op = cast(graph.GroupNormOp, region.anchor)
        self.batch, self.pixels, self.channels = op.spec.typical.shape
        self.itemsize, self.units = 2 if region.has_half_results else 4, device.compute_units
        self.threads = required_group_size(op)
        if is_free := not _spans(op, 1, self.threads):
            self.threads = _group_size(device)
        has_large_groups = "ptx" in device.features and device.max_group_size >= LARGEST_GROUP
        self.may_grow = is_free and has_large_groups
        self.width = fitting_width(self.channels, device, region)
        while self.width > 1 and not _spans(op, self.width, self.threads):
            self.width //= 2

    def ranked(self) -> list[GroupNorm]:
        spans = _spans(self.op, self.width, self.threads)
        return sorted(map(self._schedule, spans), key=self._drawbacks)

    def _steps(self, span: int, threads: int) -> int:
        """Of one work-item, if one work-group takes all the pixels."""
        return ceil_div(self.pixels, threads // (span // self.width))

    def _schedule(self, span: int) -> GroupNorm:
        """In one part, unless the work is long and would leave the device mostly idle."""
        work_groups = self.batch * self.channels // span
        spare_items = ITEMS_IN_A_UNIT * self.units // work_groups
        if self._steps(span, self.threads) <= STEPS_WORTH_A_LAUNCH:
            return GroupNorm(self.width, span, self.threads)
        threads = LARGE_GROUP if self.may_grow else self.threads
        if spare_items < FEWEST_PARTS * self.threads:
            return GroupNorm(self.width, span, threads)
        is_short = self._steps(span, LARGEST_GROUP) <= STEPS_OF_THE_LARGEST_GROUP
        if self.may_grow and is_short and work_groups * FEWEST_PARTS >= self.units:
            return GroupNorm(self.width, span, LARGEST_GROUP)
        parts = min(spare_items // threads, self._steps(span, threads) // LOADS_IN_FLIGHT)
        return GroupNorm(self.width, span, threads, parts)

    def _drawbacks(self, tile: GroupNorm) -> tuple[bool, bool, bool, float]:
        """Long runs of bytes come first, unless shorter ones save a launch that would count."""
        nbytes = tile.channels * self.itemsize
        is_narrow = nbytes < SECTOR_BYTES and tile.channels < self.channels
        is_brief = self._steps(tile.channels, tile.threads) <= STEPS_WORTH_A_LAUNCH * tile.parts
        best_bytes = LINE_BYTES if is_brief else BURST_BYTES
        return (
            is_narrow,
            tile.parts > 1,
            is_brief and _has_too_many_moments(tile, self.op),
            abs(math.log(nbytes / best_bytes)),
        )


def _has_too_many_moments(tile: GroupNorm, op: graph.GroupNormOp) -> bool:
    return tile.parts * tile.channels * op.groups // op.spec.shape[2] > MOST_MERGED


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
        self.length = part_length(self.pixels, tile.parts, self.part)
        self.lines = tile.threads // (tile.channels // tile.width)
        """The pixels that the work-group takes at a step."""
        steps = typical(ceil_div(self.each, self.lines))
        is_deep = tile.threads == LARGE_GROUP and steps > LOADS_IN_FLIGHT
        self.in_flight = 2 * LOADS_IN_FLIGHT if is_deep else LOADS_IN_FLIGHT
        self.line, vector = divmod(item, tile.channels // tile.width)
        self.channel = vector * tile.width + lanes(tile.width)

        size = 1 << (tile.threads // self.groups).bit_length() - 1
        slot, member = divmod(item, size)
        shuffles = "shuffle" in device.features and tile.threads >= WARP
        group = slot.at_most(self.groups - 1)
        self.team = Team(k, size, member, group, slot, LOADS_IN_FLIGHT, shuffles)
        self.row = self.image * op.groups + self.span * self.groups + group
        self.leads = Mask.below(slot, self.groups) & Mask.below(member, 1)

    def measure(self) -> Moments:
        """Of this part. A work-item sums the deviations from its first pixel, which are small."""
        k, op, span = self.k, self.op, self.tile.channels
        zeros = k.constant(0, DType.FLOAT32).splat(self.tile.width)
        first = k.load(op.input, *self._place(Index()), fill=0) if op.centred else zeros
        sums, squares = k.tile("sum", zeros), k.tile("squares", zeros)
        with self._each_pixel() as (at, exists):
            deviation = k.condition(exists).select(k.load(op.input, at, exists) - first, 0)
            sums.assign(sums.value + deviation)
            squares.assign(deviation.apply("mad", deviation, squares.value))
        share = 1 / as_float(k, self._taken_by(self.line).at_least(1))
        offset = sums.value * share if op.centred else zeros

        means, spreads = (
            Memory.allocate(k, name, "local", self.lines * span, DType.FLOAT32)
            for name in Moments._fields
        )
        with k.when(Mask.below(self.line, self.lines)):
            means.store(self.line * span + self.channel, first + offset)
            spreads.store(self.line * span + self.channel, squares.value - offset * sums.value)
        k.barrier()

        def entry(number: Index, mask: Mask) -> tuple[Index, Moments]:
            line, channel = divmod(number, self.size)
            address = line * span + self.team.task * self.size + channel
            moments = Moments(means.load(address, mask), spreads.load(address, mask))
            return self._taken_by(line), moments

        return merge(self.team, self.lines * self.size, entry, self.length * self.size, op.centred)

    def normalize(self, moments: Moments) -> None:
        k, op, width = self.k, self.op, self.tile.width
        variance = moments.squares / as_float(k, Index(self.pixels * self.size))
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
            held = k.tile("held", mean, self.in_flight)
            with k.loop(self.in_flight, unroll=True) as turn:
                held[turn] = k.load(op.input, *self._place(round_ * self.in_flight + turn))
            with k.loop(self.in_flight, unroll=True) as turn:
                at, exists = self._place(round_ * self.in_flight + turn)
                k.store(at, (held[turn] - mean) * scale, exists)

    @property
    def _rounds(self) -> int:
        return ceil_div(self.each, self.lines * self.in_flight)

    @contextmanager
    def _each_pixel(self) -> Generator[tuple[Coordinates, Mask]]:
        k = self.k
        with k.loop(self._rounds, "round") as round_, k.loop(self.in_flight, unroll=True) as turn:
            yield self._place(round_ * self.in_flight + turn)

    def _place(self, step: Index) -> tuple[Coordinates, Mask]:
        """This work-item's vector at a step, and whether there is one."""
        offset = step * self.lines + self.line
        pixel = self.part * self.each + offset
        exists = Mask.below(self.line, self.lines) & Mask.below(offset, self.each)
        at = self.image, pixel, self.span * self.tile.channels + self.channel
        return at, exists & Mask.below(pixel, self.pixels)

    def _taken_by(self, line: Index) -> Index:
        """How many of this part's pixels a line of work-items takes."""
        return (self.length + self.lines - 1 - line).at_least(0) // self.lines
