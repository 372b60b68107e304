"""Attention for one query on a GPU, which reads the keys and the values where they lie.

    for each group of `heads` heads that share their keys, and each of `runs` runs of those:
        for each key:                                # a few work-items take one, 8 columns each
            score[head] = query[head] · key
            result[head] += exp(score[head] - peak) · value
        merge the work-items' results through local memory
    for each head:  combine the runs                 # a second kernel, if there are several

Up to `short` keys, the second kernel would cost more than it saves. Each head then has a work-group
of its own, and those that share keys meet in the device's cache.
"""

import math
from dataclasses import dataclass
from typing import Self, cast

from xdsl.ir import Operation, SSAValue

from ....dialects import graph, host
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import highest, lowest, typical
from ...codegen.builder import Tile
from ...codegen.coordinates import Coordinates, Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory, shuffled
from ...codegen.region_kernel import RegionKernel
from ...codegen.softmax import OnlineSoftmax, masked_score
from ...codegen.values import Value
from ...describe_device import target_device
from ...region import Region
from ...resident import await_inputs, group_size
from ..attention_runs import Runs, is_float32_with_fixed_heads, share_keys, sharing_heads
from ..base import Launches, Schedule, ceil_div, one_if_at_most, power_of_two_above
from ..spread import each_position

WIDTH = 8
"""Columns of a key and of a value, in one work-item."""
KEYS_IN_FLIGHT = 4
STEPS_PREFETCHED = 4
MOST_SHARING = 4
MOST_RUNS = 32
SHORT_BYTES = 256 * 1024
"""Of a head's keys and values. One compute unit reads them in about the time of a kernel."""


@dataclass(frozen=True)
class OneQuery(Schedule):
    """Attention for one query on a GPU. Over `short` keys, `heads` share each of `runs` of them."""

    name = "one_query"
    threads: int
    heads: int = 1
    runs: int = 1
    short: int = 0

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.AttentionOp) and _has_one_query(region.anchor)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        if not is_one_query(op := cast(graph.AttentionOp, region.anchor)):
            return None
        threads, heads = group_size(op), sharing_heads(op, MOST_SHARING)
        groups = typical(math.prod(op.spec.shape[:-1])) // heads
        if (runs := min(device.compute_units // max(groups, 1), MOST_RUNS)) <= 1:
            return cls(threads, heads)
        short = SHORT_BYTES // (sum(_depths(op)) * op.spec.dtype.itemsize)
        return cls(threads) if highest(_keys(op)) <= short else cls(threads, heads, runs, short)

    def emit(self, launches: Launches) -> None:
        op, device = cast(graph.AttentionOp, launches.region.anchor), launches.device
        self.require(self.threads >= WARP, f"threads should be {WARP} or more")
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
        self.teams = split.threads // self.team_size
        self.team, self.member = divmod(self.item, self.team_size)
        self.column = self.member * WIDTH + lanes(WIDTH)
        self.steps = ceil_div(_keys(op), split.runs * self.teams * KEYS_IN_FLIGHT)

    def emit(self) -> None:
        k, op, heads = self.k, self.op, self.split.heads
        if host.is_resident(op):
            self._prefetch()
            await_inputs(k, self.item)
        zeros = k.constant(0, DType.FLOAT32).splat(WIDTH)
        queries, results = k.tile("query", zeros, heads), k.tile("result", zeros, heads)
        with k.loop(heads, "head", unroll=True) as head:
            queries[head] = self._load(op.query, head, Index())
        softmax = OnlineSoftmax(k, op, heads)
        with k.loop(self.steps, "step") as step:
            self._attend(queries, results, softmax, self._rows(step))
        shared = [
            Memory.allocate(k, name, "local", self.teams * size, DType.FLOAT32)
            for name, size in (("peaks", 1), ("totals", 1), ("results", self.team_size * WIDTH))
        ]
        with k.loop(heads, "head", unroll=True) as head:
            self._merge(results[head], softmax, head, *shared)

    def _prefetch(self) -> None:
        k, last = self.k, _keys(self.op) - 1
        with k.loop(Index.of(self.steps).at_most(STEPS_PREFETCHED), "ahead") as step:
            for row in self._rows(step):
                for tensor in self.op.key, self.op.value:
                    column = (self.member * WIDTH).at_most(graph.shape_of(tensor)[-1] - 1)
                    k.prefetch_loaded(tensor, self._at(Index(), row.at_most(last), column))

    def _attend(
        self, queries: Tile, results: Tile, softmax: OnlineSoftmax, rows: list[Index]
    ) -> None:
        k, op = self.k, self.op
        keys, values = ([self._load(x, Index(), row) for row in rows] for x in (op.key, op.value))
        with k.loop(self.split.heads, "head", unroll=True) as head:
            products = k.join([(queries[head] * key).combine_lanes("add") for key in keys])
            holders = self.team_size
            while holders := holders // 2:
                products += shuffled(products, holders)
            scores, peak = list[Value](), softmax.peaks[head]
            for lane, row in enumerate(rows):
                at, inside = self._at(head, Index(), row), Mask.below(row, _keys(op))
                scores.append(score := masked_score(k, op, products.extract(lane), at, inside))
                # A NaN need not become the peak: its weight makes the total a NaN.
                peak = (score > peak).select(score, peak)
            shift, fade = softmax.advance(head, peak)
            weights, result = softmax.weigh(head, k.join(scores), shift), results[head] * fade
            for lane, value in enumerate(values):
                result = value.apply("mad", weights.extract(lane), result)
            results[head] = result

    def _merge(
        self,
        result: Value,
        softmax: OnlineSoftmax,
        head: Index,
        peaks: Memory,
        totals: Memory,
        results: Memory,
    ) -> None:
        """Each team brings its result to the scale of the highest peak, and those are added up."""
        k, is_first, line = self.k, Mask.below(self.member, 1), self.team_size * WIDTH
        peaks.store(self.team, softmax.peaks[head], is_first)
        k.barrier()
        _, fade = softmax.advance(head, self._combined(peaks, "max"))
        totals.store(self.team, softmax.totals[head], is_first)
        results.store(self.team * line + self.column, result * fade)
        k.barrier()
        depth = self.op.spec.shape[-1]
        with k.loop(ceil_div(depth, self.split.threads), "column") as number:
            column = number * self.split.threads + self.item
            with k.when(Mask.below(column, depth)):
                value = k.tile("value", k.constant(0, DType.FLOAT32))
                with k.loop(self.teams, "team", unroll=self.teams <= 64) as team:
                    value.assign(value.value + results.load(team * line + column))
                at, total = self._at(head, Index(), column), self._combined(totals, "add")
                if self.kept is None:
                    k.store(at, value.value * softmax.scale(total))
                    return
                place = flatten((*at[:-1], self.run), self.kept.peaks.spec.shape)
                k.memory(self.kept.results).store(place * depth + column, value.value)
                k.memory(self.kept.peaks).store(place, softmax.peaks[head], Mask.below(column, 1))
                k.memory(self.kept.totals).store(place, total, Mask.below(column, 1))

    def _combined(self, memory: Memory, kind: graph.Combiner) -> Value:
        """Of all the teams."""
        k, width = self.k, min(self.teams, 4)
        total = k.tile("all", memory.load(lanes(width)))
        with k.loop(self.teams // width - 1, unroll=self.teams <= 64) as other:
            value = memory.load((other + 1) * width + lanes(width))
            total.assign(total.value.combine(kind, value))
        return total.value.combine_lanes(kind)

    def _rows(self, step: Index) -> list[Index]:
        """The runs take turns, so that all have as many keys at any length."""
        first = step * KEYS_IN_FLIGHT * self.split.runs + self.run
        return [
            (first + n * self.split.runs) * self.teams + self.team for n in range(KEYS_IN_FLIGHT)
        ]

    def _at(self, head: Index, row: Index, column: Index) -> Coordinates:
        at = *self.batch, self.group * self.split.heads + head, row, column
        return at[-self.op.spec.rank :]

    def _load(self, tensor: SSAValue, head: Index, row: Index) -> Value:
        *_, rows, columns = graph.shape_of(tensor)
        inside = Mask.below(row, rows) & Mask.below(self.column, columns)
        return self.k.load(tensor, self._at(head, row, self.column), inside, 0).splat(WIDTH)


def _combine(k: RegionKernel, device: DeviceDescription, op: graph.AttentionOp, kept: Runs) -> None:
    (*outer, runs, depth), only = kept.results.spec.shape, Index()
    with each_position(k, device, op.spec.shape) as (*at, column):
        softmax, first = OnlineSoftmax(k, op, 1), flatten(at, outer) * runs
        shift, _ = softmax.advance(only, kept.highest_peak(k, first, unroll=True))
        result = k.tile("result", k.constant(0, DType.FLOAT32))
        with k.loop(runs, "run", unroll=True) as run:
            fade = kept.fade(k, softmax, first + run, shift)
            part = k.memory(kept.results).load((first + run) * depth + column)
            result.assign(part.apply("mad", fade, result.value))
        k.store((*at, column), result.value * softmax.scale(softmax.totals[only]))
