"""Attention for one query on a GPU, which reads the keys and the values where they lie.

    for each group of `heads` heads that share their keys, and each of `runs` runs of those:
        for each head, and each key:                 # a few work-items take one, 8 columns each
            score = query · key
            result += exp(score - peak) · value
        merge the results in each warp, and then the warps' through local memory
    for each head:  combine the runs                 # a second kernel, if there are several

The heads of a group have warps of their own, which read the same keys at about the same time.
Up to `short` keys, the second kernel would cost more than it saves, so each head has a whole group.
"""

import math
from dataclasses import dataclass
from functools import reduce
from typing import Self, cast

from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.host import target_device
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import highest, lowest, typical
from ...codegen.builder import KernelBuilder, Tile
from ...codegen.coordinates import ALWAYS, Coordinates, Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory, shuffled
from ...codegen.region_kernel import RegionKernel
from ...codegen.softmax import OnlineSoftmax, masked_score
from ...codegen.values import Value
from ...region import Region
from ...resident import group_size
from ..attention_runs import Runs, is_float32_with_fixed_heads, share_keys, sharing_heads
from ..base import Launches, Schedule, ceil_div, one_if_at_most, power_of_two_above
from ..spread import each_position

WIDTH = 8
"""Columns of a key and of a value, in one work-item."""
BYTES_IN_FLIGHT = 128
"""Of keys, for each work-item."""
MOST_SHARING = 8
MOST_RUNS = 32
SHORT_BYTES = 256 * 1024
"""Of a head's keys and values. One compute unit reads them in about the time of a kernel."""
_ONLY = Index()
"""The row of a softmax that has one."""


@dataclass(frozen=True)
class OneQuery(Schedule):
    """Attention for one query on a GPU. Over `short` keys, `heads` share each of `runs` of them."""

    name = "one_query"
    threads: int
    heads: int = 1
    runs: int = 1
    short: int = 0

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        return isinstance(op, graph.AttentionOp) and is_one_query(op)

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.AttentionOp) and _has_one_query(region.anchor)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        if not is_one_query(op := cast(graph.AttentionOp, region.anchor)):
            return None
        threads = group_size(op)
        heads = sharing_heads(op, min(MOST_SHARING, threads // WARP))
        groups = typical(math.prod(op.spec.shape[:-1])) // heads
        if (runs := min(device.compute_units // max(groups, 1), MOST_RUNS)) <= 1:
            return cls(threads, heads)
        short = SHORT_BYTES // (sum(_depths(op)) * op.spec.dtype.itemsize)
        return cls(threads) if highest(_keys(op)) <= short else cls(threads, heads, runs, short)

    def emit(self, launches: Launches) -> None:
        op, device = cast(graph.AttentionOp, launches.region.anchor), launches.device
        self.require(self.threads % WARP == 0, f"threads should be a multiple of {WARP}")
        self.require(self.threads >= self.heads * WARP, "each head needs a warp")
        self.require(self.heads == 1 or share_keys(op, self.heads), "so many heads share no keys")
        is_short = one_if_at_most(_keys(op), self.short)
        if is_short != 0:
            with launches.kernel(only_if=is_short) as k:
                _Group(OneQuery(self.threads), k, op, None).emit()
        if is_short == 1:
            return
        shape = *op.spec.shape[:-1], self.runs
        kept = Runs.allocate(launches, shape, op.spec.shape[-1]) if self.runs > 1 else None
        with launches.kernel(kept and "attention_runs", 1 - is_short) as k:
            _Group(self, k, op, kept).emit()
        if kept:
            with launches.kernel("combine_runs", 1 - is_short) as k:
                _combine(k, device, op, kept)


def is_one_query(op: Operation) -> bool:
    """Whether it is an attention that gets this schedule."""
    if not isinstance(op, graph.AttentionOp) or not _has_one_query(op):
        return False
    return (device := target_device(op)).kind == "gpu" and device.max_group_size >= WARP


def _has_one_query(op: graph.AttentionOp) -> bool:
    fits = is_float32_with_fixed_heads(op) and max(_depths(op)) <= WARP * WIDTH
    return fits and op.spec.shape[-2] == 1 and lowest(_keys(op)) > 0


def _keys(op: graph.AttentionOp) -> int:
    return graph.shape_of(op.key)[-2]


def _depths(op: graph.AttentionOp) -> tuple[int, int]:
    return graph.shape_of(op.key)[-1], op.spec.shape[-1]


@dataclass(frozen=True)
class _Partials:
    """For each query and each of `count` shares of its keys: a peak, a total and a `line`."""

    peaks: Memory
    totals: Memory
    results: Memory
    count: int
    line: int

    @staticmethod
    def of(k: RegionKernel, runs: Runs) -> "_Partials":
        memories = k.memory(runs.peaks), k.memory(runs.totals), k.memory(runs.results)
        return _Partials(*memories, *runs.results.spec.shape[-2:])

    def store(
        self, place: Index, column: Index, softmax: OnlineSoftmax, result: Value, mask: Mask
    ) -> None:
        self.results.store(place * self.line + column + lanes(result.width), result, mask)
        self.peaks.store(place, softmax.peaks[_ONLY], mask & Mask.below(column, 1))
        self.totals.store(place, softmax.totals[_ONLY], mask & Mask.below(column, 1))

    def merged(
        self, k: KernelBuilder, op: graph.AttentionOp, query: Index, column: Index
    ) -> tuple[OnlineSoftmax, Value]:
        """Each share is brought to the scale of the highest peak, and they are added up."""
        softmax, places = (
            OnlineSoftmax(k, op, 1),
            [query * self.count + n for n in range(self.count)],
        )
        peaks = [self.peaks.load(place) for place in places]
        shift, _ = softmax.advance(_ONLY, reduce(_higher, peaks))
        result = k.constant(0, DType.FLOAT32)
        for place, peak in zip(places, peaks):
            fade = (peak - shift).apply("exp")
            softmax.totals[_ONLY] += self.totals.load(place) * fade
            result += self.results.load(place * self.line + column) * softmax.usable(fade)
        return softmax, result


def _higher(peak: Value, score: Value) -> Value:
    """A NaN need not become the peak: its weight makes the total a NaN."""
    return (score > peak).select(score, peak)


class _Group:
    """The code of one work-group. A team of its work-items takes one key at a time."""

    def __init__(
        self, split: OneQuery, k: RegionKernel, op: graph.AttentionOp, kept: Runs | None
    ) -> None:
        self.split, self.k, self.op, self.kept = split, k, op, kept
        *batch, heads = (1, *op.spec.shape[:-2])
        grid = *batch, split.runs, heads // split.heads
        (*self.batch, self.run, self.group), self.item = k.grid(grid, split.threads)
        self.team_size = power_of_two_above(ceil_div(max(_depths(op)), WIDTH))
        self.warps_of_a_head = split.threads // WARP // split.heads
        self.teams = self.warps_of_a_head * WARP // self.team_size
        shape = ceil_div(split.threads, self.teams * self.team_size), self.teams, self.team_size
        head, self.team, self.member = unflatten(self.item, shape)
        self.head = head.at_most(split.heads - 1)  # warps that are left over repeat the last
        self.column = self.member * WIDTH + lanes(WIDTH)
        self.in_flight = BYTES_IN_FLIGHT // (WIDTH * op.spec.dtype.itemsize)
        self.steps = ceil_div(_keys(op), split.runs * self.teams * self.in_flight)

    def emit(self) -> None:
        k, op = self.k, self.op
        query, softmax = self._load(op.query, Index()), OnlineSoftmax(k, op, 1)
        result = k.tile("result", k.constant(0, DType.FLOAT32).splat(WIDTH))
        with k.loop(self.steps, "step") as step:
            self._attend(query, result, softmax, self._rows(step))
        partials = self._share(softmax, self._merge_in_warp(softmax, result.value))
        k.barrier()
        self._finish(partials)

    def _attend(
        self, query: Value, result: Tile, softmax: OnlineSoftmax, rows: list[Index]
    ) -> None:
        k, op = self.k, self.op
        keys, values = ([self._load(x, row) for row in rows] for x in (op.key, op.value))
        products = k.join([(query * key).combine_lanes("add") for key in keys])
        for distance in _doublings(1, self.team_size):
            products += shuffled(products, distance)
        scores = list[Value]()
        for lane, row in enumerate(rows):
            at, inside = self._at(self.head, Index(), row), Mask.below(row, _keys(op))
            scores.append(masked_score(k, op, products.extract(lane), at, inside))
        shift, fade = softmax.advance(_ONLY, reduce(_higher, scores, softmax.peaks[_ONLY]))
        weights, total = softmax.weigh(_ONLY, k.join(scores), shift), result.value * fade
        for lane, value in enumerate(values):
            total = value.apply("mad", weights.extract(lane), total)
        result.assign(total)

    def _merge_in_warp(self, softmax: OnlineSoftmax, result: Value) -> Value:
        peak, distances = softmax.peaks[_ONLY], _doublings(self.team_size, WARP)
        for distance in distances:
            peak = _higher(peak, shuffled(peak, distance))
        result *= softmax.advance(_ONLY, peak)[1]
        for distance in distances:
            softmax.totals[_ONLY] += shuffled(softmax.totals[_ONLY], distance)
            result += shuffled(result, distance)
        return result

    def _share(self, softmax: OnlineSoftmax, result: Value) -> _Partials:
        line, warps = self.team_size * WIDTH, self.split.threads // WARP
        peaks, totals, results = (
            Memory.allocate(self.k, name, "local", warps * size, DType.FLOAT32)
            for name, size in (("peaks", 1), ("totals", 1), ("results", line))
        )
        partials = _Partials(peaks, totals, results, self.warps_of_a_head, line)
        warp, lane = divmod(self.item, WARP)
        partials.store(warp, self.member * WIDTH, softmax, result, Mask.below(lane, self.team_size))
        return partials

    def _finish(self, partials: _Partials) -> None:
        k, split, depth = self.k, self.split, self.op.spec.shape[-1]
        with k.loop(ceil_div(split.heads * depth, split.threads), "column") as number:
            head, column = divmod(number * split.threads + self.item, depth)
            with k.when(Mask.below(head, split.heads)):
                softmax, value = partials.merged(k, self.op, head, column)
                at = self._at(head, Index(), column)
                if self.kept is None:
                    k.store(at, value * softmax.scale(softmax.totals[_ONLY]))
                else:
                    place = flatten((*at[:-1], self.run), self.kept.peaks.spec.shape)
                    _Partials.of(k, self.kept).store(place, column, softmax, value, ALWAYS)

    def _rows(self, step: Index) -> list[Index]:
        """The runs take turns, so that all have as many keys at any length."""
        first = step * self.in_flight * self.split.runs + self.run
        return [
            (first + n * self.split.runs) * self.teams + self.team for n in range(self.in_flight)
        ]

    def _at(self, head: Index, row: Index, column: Index) -> Coordinates:
        at = *self.batch, self.group * self.split.heads + head, row, column
        return at[-self.op.spec.rank :]

    def _load(self, tensor: SSAValue, row: Index) -> Value:
        *_, rows, columns = graph.shape_of(tensor)
        inside = Mask.below(row, rows) & Mask.below(self.column, columns)
        return self.k.load(tensor, self._at(self.head, row, self.column), inside, 0).splat(WIDTH)


def _doublings(first: int, end: int) -> list[int]:
    return [first << n for n in range((end // first).bit_length() - 1)]


def _combine(k: RegionKernel, device: DeviceDescription, op: graph.AttentionOp, kept: Runs) -> None:
    with each_position(k, device, op.spec.shape) as (*at, column):
        query = flatten(at, op.spec.shape[:-1])
        softmax, value = _Partials.of(k, kept).merged(k, op, query, column)
        k.store((*at, column), value * softmax.scale(softmax.totals[_ONLY]))
