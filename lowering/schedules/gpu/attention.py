"""Attention in one kernel: scores stay in registers, and the softmax is taken as they come."""

import math
from dataclasses import dataclass
from itertools import product
from typing import ClassVar, Self, cast

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.kernel import LINE_BYTES
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import highest, typical
from ...codegen.coordinates import Coordinates, Mask, unflatten
from ...codegen.index import Index
from ...codegen.region_kernel import RegionKernel
from ...codegen.softmax import OnlineSoftmax, masked_score
from ...region import Region
from ..base import Launches, Schedule, ceil_div
from .costs import AttentionShape, attention_cycles
from .feeds import Feed
from .pipeline import Pipeline
from .slabs import Layout, Slab, allocate
from .sums import PlainSums, Sums, WarpSums, WideSums

MOST_SUMS = 128
"""Of the result, in the registers of one work-item."""


@dataclass(frozen=True)
class TiledAttention(Schedule):
    """Each of a work-group's `teams` takes `rows` queries through the keys, `keys` at a step."""

    SUMS: ClassVar[type[Sums]]
    rows: int
    teams: int
    keys: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        op = region.anchor
        return (
            isinstance(op, graph.AttentionOp) and op.has_fixed_heads and cls._takes(op.spec.dtype)
        )

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        ranked = attention_schedules(cast(graph.AttentionOp, region.anchor), device)
        return next((best for best in ranked[:1] if type(best) is cls), None)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [*attention_schedules(cast(graph.AttentionOp, region.anchor), device)]

    def emit(self, launches: Launches) -> None:
        op = cast(graph.AttentionOp, launches.region.anchor)
        device, unit = launches.device, self.SUMS
        self.require(unit.FEATURE in (None, *device.features), f"the device lacks {unit.FEATURE}")
        divides = self.rows % unit.ROWS == self.keys % 16 == 0
        self.require(divides, f"rows should be a multiple of {unit.ROWS}, and keys of 16")
        self.require(self.fits(op, device), "it exceeds the device's limits")
        with launches.kernel() as k:
            _Group(self, k, device, op).emit()

    def layouts(self, op: graph.AttentionOp) -> list[Layout]:
        """Of the queries, keys, values and weights."""
        unit, dtype, rows = self.SUMS, op.spec.dtype, self.rows * self.teams
        *_, count, depth = graph.shape_of(op.key)
        depth, width = (n + -n % 16 for n in (depth, op.spec.shape[-1]))
        longest = LINE_BYTES[-1] // unit.staged_dtype(dtype).itemsize
        stages = 1 + (highest(count) > self.keys)
        return [
            unit.lhs_layout(rows, depth, dtype, math.gcd(depth, longest), 1),
            unit.rhs_layout(self.keys, depth, dtype, math.gcd(depth, longest), stages),
            unit.wide_layout(self.keys, width, dtype, width, stages),
            unit.lhs_layout(rows, self.keys, dtype, math.gcd(self.keys, longest), 1),
        ]

    def fits(self, op: graph.AttentionOp, device: DeviceDescription) -> bool:
        unit, layouts = self.SUMS, self.layouts(op)
        threads, width = self.teams * unit.TEAM, layouts[2].length
        local_bytes = sum(layout.nbytes for layout in layouts) + 4 * threads
        return (
            threads <= device.max_group_size
            and local_bytes <= device.local_memory
            and self.rows * width <= MOST_SUMS * unit.TEAM
            and width <= 256
        )

    def cost(self, op: graph.AttentionOp, device: DeviceDescription) -> float:
        (*batch, queries, _), layouts = op.spec.typical.shape, self.layouts(op)
        shape = AttentionShape(
            groups=math.prod(batch) * ceil_div(queries, self.rows * self.teams),
            teams=self.teams,
            team_rows=self.rows,
            keys=self.keys,
            steps=ceil_div(typical(graph.shape_of(op.key)[-2]), self.keys),
            depth=layouts[0].length,
            width=layouts[2].length,
            local_bytes=sum(layout.nbytes for layout in layouts),
        )
        return attention_cycles(self.SUMS, shape, device)

    @classmethod
    def _takes(cls, dtype: DType) -> bool:
        return dtype.is_half or (dtype is DType.FLOAT32 and cls.SUMS is PlainSums)


@dataclass(frozen=True)
class LocalAttention(TiledAttention):
    """Fused attention for any GPU."""

    name = "local_attention"
    SUMS = PlainSums


@dataclass(frozen=True)
class MmaAttention(TiledAttention):
    """The same on tensor cores, with `mma.sync`."""

    name = "mma_attention"
    SUMS = WarpSums


@dataclass(frozen=True)
class WgmmaAttention(TiledAttention):
    """The same on Hopper's tensor cores, with `wgmma`."""

    name = "wgmma_attention"
    SUMS = WideSums


def attention_schedules(op: graph.AttentionOp, device: DeviceDescription) -> list[TiledAttention]:
    """Those that fit a GPU, the best first."""
    if device.kind != "gpu" or op.spec.dtype.widened is not DType.FLOAT32 or not op.has_fixed_heads:
        return []
    matrix_kinds = [MmaAttention, WgmmaAttention] if op.spec.dtype.is_half else []
    kinds = [kind for kind in matrix_kinds if kind.SUMS.FEATURE in device.features]
    found = [
        kind(kind.SUMS.ROWS * bands, teams, keys)
        for kind in kinds or [LocalAttention]
        for bands, teams, keys in product((1, 2, 4), (1, 2, 4, 8), (16, 32, 64, 128))
        if teams * kind.SUMS.TEAM <= 256
        and kind.SUMS.ROWS * bands * (keys + op.spec.shape[-1]) <= 160 * kind.SUMS.TEAM
    ]
    fitting = (schedule for schedule in found if schedule.fits(op, device))
    return sorted(fitting, key=lambda schedule: schedule.cost(op, device))


class _Group:
    """The code of one work-group."""

    def __init__(
        self,
        tile: TiledAttention,
        k: RegionKernel,
        device: DeviceDescription,
        op: graph.AttentionOp,
    ) -> None:
        self.tile, self.k, self.device, self.op = tile, k, device, op
        *batch, self.queries, self.width = op.spec.shape
        self.key_count, rows = graph.shape_of(op.key)[-2], tile.rows * tile.teams
        grid = *batch, ceil_div(self.queries, rows)
        (*self.batch, band), self.item = k.grid(grid, tile.teams * tile.SUMS.TEAM)
        team, self.member = unflatten(self.item, (tile.teams, tile.SUMS.TEAM))
        self.first_row, self.team_row = band * rows, team * tile.rows
        self.steps = ceil_div(self.key_count, tile.keys)

    def emit(self) -> None:
        tile, k, op, unit = self.tile, self.k, self.op, self.tile.SUMS
        queries, keys, values, weights = allocate(k, tile.layouts(op), unit.FEATURE is not None)
        first = self._feed(queries, op.query, self.first_row, 1)
        first.fetch(Index())
        first.stash(Index())
        feeds = [
            self._feed(slab, x, Index(), self.steps)
            for slab, x in ((keys, op.key), (values, op.value))
        ]
        pipeline = Pipeline(k, self.device, feeds, self.steps, 1, unit.IS_BACKGROUND)
        queries, weights = queries.moved(self.team_row, 0), weights.moved(self.team_row, 0)

        result = unit(k, self.member, tile.rows, values.layout.length, DType.FLOAT32)
        softmax = OnlineSoftmax(k, op, result.shape[0])
        with pipeline.loop() as step:
            pipeline.fetch_ahead(step)
            scores = unit(k, self.member, tile.rows, tile.keys, DType.FLOAT32)
            for depth in range(0, queries.layout.length, queries.layout.line):
                scores.add_product(queries.moved(0, depth), keys.stage(step).moved(0, depth), False)
            scores.wait()
            with k.loop(result.shape[0], unroll=True) as i:
                self._weigh(softmax, scores, result, weights, step, i)
            pipeline.barrier()
            for key in range(0, tile.keys, weights.layout.line):
                result.add_product(weights.moved(0, key), values.stage(step).moved(key, 0), True)
            result.wait()

        with k.loop(result.shape[0], unroll=True) as i:
            scale = softmax.scale(result.across_row("add", softmax.totals[i]))
            with k.loop(result.shape[1], unroll=True) as j:
                row, column = self._row(result, i), result.column(j, unit.RUN)
                inside = Mask.below(row, self.queries) & Mask.below(column, self.width)
                k.store((*self.batch, row, column), result[i, j] * scale, inside)

    def _weigh(
        self,
        softmax: OnlineSoftmax,
        scores: Sums,
        result: Sums,
        weights: Slab,
        step: Index,
        i: Index,
    ) -> None:
        """Turns a row of scores into weights, and brings the result so far to their scale."""
        k, run = self.k, scores.RUN
        row = self._row(scores, i).at_most(self.queries - 1)
        peak = k.tile("peak", softmax.peaks[i])
        with k.loop(scores.shape[1], unroll=True) as j:
            key = step * self.tile.keys + scores.column(j, run)
            at, inside = (*self.batch, row, key), Mask.below(key, self.key_count)
            scores[i, j] = score = masked_score(k, self.op, scores[i, j], at, inside)
            peak.assign(peak.value.combine("max", score.combine_lanes("max")))
        shift, fade = softmax.advance(i, scores.across_row("max", peak.value))
        with k.loop(scores.shape[1], unroll=True) as j:
            address = weights.address(scores.row(i), scores.column(j, run))
            weights.memory.store(address, softmax.weigh(i, scores[i, j], shift))
        with k.loop(result.shape[1], unroll=True) as j:
            result[i, j] = result[i, j] * fade

    def _row(self, sums: Sums, i: Index) -> Index:
        return self.first_row + self.team_row + sums.row(i)

    def _feed(self, slab: Slab, tensor: SSAValue, first: Index, steps: int) -> Feed:
        *_, rows, columns = graph.shape_of(tensor)

        def locate(step: Index, row: Index, column: Index) -> tuple[Coordinates, Mask]:
            row += first + step * slab.layout.height
            return (*self.batch, row, column), Mask.below(row, rows) & Mask.below(column, columns)

        return Feed(self.k, self.device, self.item, slab, tensor, steps, locate)
