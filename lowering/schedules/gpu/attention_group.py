"""The code of one work-group of tiled attention.

    queries = the group's rows                      # in local memory, as are keys and values
    for each step of keys that any of them sees:    # while the next is on its way
        scores = queries · keysᵀ                    # in registers
        apply the mask, unless it leaves this step alone
        weights = exp(scores - peaks), with the peaks raised if they must be
        result = result * fades + weights · values
    store(epilogue(result / totals))

With `overlap`, one step's second product runs on the tensor cores during the next one's softmax.
"""

import math
from typing import TYPE_CHECKING, cast

from xdsl.ir import SSAValue

from ....dialects import graph, kernel
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import is_open
from ...codegen.coordinates import Coordinates, Mask, unflatten
from ...codegen.half_functions import LOG2_E
from ...codegen.index import Index, lanes
from ...codegen.key_ranges import KeyRanges, is_ranged
from ...codegen.region_kernel import RegionKernel
from ...codegen.softmax import OnlineSoftmax, masked, scaled
from ...codegen.values import Value
from ..base import ceil_div, divisors
from .feeds import Feed
from .pipeline import Pipeline
from .staged_tiles import StagedTile, allocate
from .sums import Sums, WarpSums

if TYPE_CHECKING:
    from .attention import TiledAttention

HEADS_TOGETHER = 12
"""Their longest bands start first, so that short ones fill the end of the launch. The keys of many
more heads would not stay in the cache."""
SLACK = 4.0
"""How far a score may pass its row's peak before the peak is raised, and the result scaled."""


def _is_zero_or_infinite(mask: SSAValue) -> bool:
    match op := mask.owner:
        case graph.ViewOp() | graph.CastOp() | graph.RangedMaskOp():
            return _is_zero_or_infinite(op.operands[0])
        case graph.SelectOp():
            return _is_zero_or_infinite(op.on_true) and _is_zero_or_infinite(op.on_false)
        case _:
            return graph.splat_of(mask) in (0, -math.inf)


class _Softmax(OnlineSoftmax):
    """Where masking commutes with the scale, that waits until the exponent, and costs nothing."""

    def __init__(self, k: RegionKernel, op: graph.AttentionOp, rows: int) -> None:
        super().__init__(k, op, rows)
        self._is_fast = graph.allows_fast_math(op)
        if op.mask and graph.dtype_of(op.mask) is DType.BOOL:
            only_hides = op.masked_score == -math.inf
        else:
            only_hides = op.mask is None or _is_zero_or_infinite(op.mask)
        self.scales_late = self._is_fast and only_hides and op.scale > 0 and not op.softcap
        self.unit = op.scale if self.scales_late else 1.0

    def exp(self, difference: Value) -> Value:
        if self._is_fast:
            return (difference * (self.unit * LOG2_E)).apply("exp2")
        return super().exp(difference)

    def usable(self, weight: Value) -> Value:
        return weight if self._is_fast else super().usable(weight)

    def finished(self, result: Value, total: Value) -> Value:
        result *= self.scale(total)
        return total.is_nan().select(result.like(0), result) if self.zero_nan_rows else result


class AttentionGroup:
    def __init__(
        self,
        tile: "TiledAttention",
        k: RegionKernel,
        device: DeviceDescription,
        op: graph.AttentionOp,
    ) -> None:
        self.tile, self.k, self.device, self.op = tile, k, device, op
        unit, layouts = tile.SUMS, tile.layouts(op, device)
        self.key_count, self.columns = graph.shape_of(op.key)[-2], layouts[2].length
        self._place_group()
        self.team, self.member = unflatten(self.item, (tile.teams, unit.TEAM))
        self.team_row = self.team * tile.rows
        self.queries, self.keys, self.values, self.weights = allocate(
            k, layouts, bool(unit.FEATURES)
        )
        queries = self._feed(self.queries, op.query, self.first_row, Index(), steps=1)
        queries.fetch(Index())
        queries.stash(Index())

        self.ranges = KeyRanges.of(k, op, self.batch, self.first_row, tile.rows * tile.teams)
        self.result = unit(k, self.member, tile.rows, self.columns, DType.FLOAT32)
        self.softmax = _Softmax(k, op, self.result.shape[0])
        self.fades = k.tile("fade", k.constant(1, DType.FLOAT32), self.result.shape[0])
        self.held = None
        if tile.holds_weights:
            words = tile.rows * tile.keys // (2 * unit.TEAM * self.result.shape[0])
            self.held = k.tile("weights", k.constant(0, DType.UINT32), self.result.shape[0], words)

    def emit(self) -> None:
        pipeline, in_background = self._pipeline(), self.tile.SUMS.IS_BACKGROUND
        if self.tile.overlap and self.tile.can_overlap(self.op):
            self._overlap(pipeline)
        else:
            pipeline.start()
            with pipeline.loop() as step:
                if not in_background:
                    pipeline.fetch_ahead(step)
                self._score(scores := self._new_scores(), step)
                if in_background:
                    pipeline.fetch_ahead(step)
                scores.wait()
                self._weigh(scores, step)
                self._keep(scores)
                if self.held is None:
                    pipeline.barrier()
                self._add_values(step)
                self.result.wait()
        self._store()

    def _place_group(self) -> None:
        tile, (*batch, queries, width) = self.tile, self.op.spec.shape
        rows, heads = tile.rows * tile.teams, math.prod(batch)
        bands, is_uneven = ceil_div(queries, rows), is_ranged(self.op)
        together = max(divisors(heads, HEADS_TOGETHER)) if is_uneven and not is_open(batch) else 1
        grid = heads // together, bands, together, ceil_div(width, self.columns)
        (section, band, head, part), self.item = self.k.grid(grid, tile.teams * tile.SUMS.TEAM)
        self.batch = unflatten(section * together + head, batch)
        self.first_row = (bands - 1 - band if is_uneven else band) * rows
        self.first_column = part * self.columns

    def _pipeline(self) -> Pipeline:
        tile, k, op, steps = self.tile, self.k, self.op, ceil_div(self.key_count, self.tile.keys)
        feeds = [
            self._feed(self.keys, op.key, Index(), Index(), steps),
            self._feed(self.values, op.value, Index(), self.first_column, steps),
        ]
        first, count = self.ranges.steps(k, tile.keys, steps)
        ahead, in_background = tile.stages - 1, tile.SUMS.IS_BACKGROUND
        return Pipeline(k, self.device, feeds, steps, ahead, in_background, first, count)

    def _overlap(self, pipeline: Pipeline) -> None:
        """The keys are a step ahead of the values."""
        k, (keys, values), first = self.k, pipeline.feeds, pipeline.first

        def fetch_after(step: Index) -> None:
            with k.when(pipeline.exists(step + 1)):
                pipeline.bring([keys], pipeline.known(step + 1))
            pipeline.bring([values], step)
            pipeline.commit()

        pipeline.bring([keys], first)
        pipeline.commit()
        fetch_after(first)
        pipeline.await_copies(pending=1)
        scores = self._new_scores()
        self._score(scores, first)
        scores.wait()
        self._weigh(scores, first)
        with k.loop(pipeline.count - 1, "step") as turn:
            # At the end of the body, the driver would move this wait up, before the softmax.
            self.result.wait()
            self._keep(scores)
            pipeline.await_copies()
            self._score(scores, step := pipeline.known(first + turn + 1))
            self._add_values(first + turn)
            fetch_after(step)
            scores.wait(pending=1, others=True)
            self._weigh(scores, step)
        self.result.wait()
        self._keep(scores)
        pipeline.await_copies()
        self._add_values(first + pipeline.count - 1)
        self.result.wait()

    def _new_scores(self) -> Sums:
        return self.tile.SUMS(self.k, self.member, self.tile.rows, self.tile.keys, DType.FLOAT32)

    def _score(self, scores: Sums, step: Index) -> None:
        queries, keys = self.queries.moved(self.team_row, 0), self.keys.stage(step)
        scores.start_product(queries, keys)
        for depth in range(queries.layout.line, queries.layout.length, queries.layout.line):
            scores.add_product(queries.moved(0, depth), keys.moved(0, depth), False)

    def _weigh(self, scores: Sums, step: Index) -> None:
        """Turns scores into weights, and notes by what factor each row's result so far fades."""
        k, softmax, (rows, vectors) = self.k, self.softmax, scores.shape
        self._mask(scores, step * self.tile.keys)
        with k.loop(rows, unroll=True) as i:
            # A NaN need not become the peak: its weight makes the total a NaN.
            peaks = k.tile("peak", scores[i, Index()])
            with k.loop(vectors - 1, unroll=True) as j:
                peaks.assign(peaks.value.apply("fmax", scores[i, j + 1]))
            peak = peaks.value
            while peak.width > 1:
                half = peak.width // 2
                peak = peak.extract(0, half).apply("fmax", peak.extract(half, half))
            peak, old = scores.across_row("fmax", peak), softmax.peaks[i]
            shift, self.fades[i] = softmax.advance(
                i, (peak > old + SLACK / softmax.unit).select(peak, old)
            )
            with k.loop(vectors, unroll=True) as j:
                scores[i, j] = softmax.weigh(i, scores[i, j], shift)

    def _mask(self, scores: Sums, first_key: Index) -> None:
        k, op = self.k, self.op
        if not self.softmax.scales_late:
            with k.loops(scores.shape, unroll=True) as at:
                scores[at] = scaled(op, scores[at])
        are_clear = self.ranges.are_clear(first_key, self.tile.keys)
        if are_clear.always:
            return
        run, apart = scores.RUN, scores.ACROSS * scores.RUN
        with k.unless(are_clear):
            # From one variable, or the driver would keep each vector's offset in a register.
            own = (first_key + scores.column(Index(), run)) // run
            own = k.as_index(k.index(own), own.high + 1) * run
            with k.loops(scores.shape, unroll=True) as (i, j):
                row = self._row(scores, i).at_most(op.spec.shape[-2] - 1)
                key = own + j * apart + lanes(run)
                inside = Mask.below(key, self.key_count)
                scores[i, j] = masked(k, op, scores[i, j], (*self.batch, row, key), inside)

    def _keep(self, weights: Sums) -> None:
        """Readies the weights for the second product, and brings the result to their scale."""
        k, result, staged = self.k, self.result, self.weights.moved(self.team_row, 0)
        with k.loops(weights.shape, unroll=True) as (i, j):
            if self.held is None:
                address = staged.address(weights.row(i), weights.column(j, weights.RUN))
                staged.memory.store(address, weights[i, j])
            else:
                self.held[i, j] = k.value(kernel.PackOp(staged.layout.dtype, weights[i, j].ssa))
        with k.loop(result.shape[0], unroll=True) as i:
            fade = self.fades[i]
            with k.when(fade.compare("ne", 1)), k.loop(result.shape[1], unroll=True) as j:
                result[i, j] = result[i, j] * fade

    def _add_values(self, step: Index) -> None:
        weights, values = self.weights.moved(self.team_row, 0), self.values.stage(step)
        if self.held is not None:
            cast(WarpSums, self.result).add_held_product(self.held, weights, values)
            return
        for key in range(0, self.tile.keys, weights.layout.line):
            self.result.add_product(weights.moved(0, key), values.moved(key, 0), True)

    def _store(self) -> None:
        k, result, (*_, queries, width) = self.k, self.result, self.op.spec.shape
        with k.loop(result.shape[0], unroll=True) as i:
            total, row = result.across_row("add", self.softmax.totals[i]), self._row(result, i)
            with k.loop(result.stored_vectors, unroll=True) as j:
                offset, sums = result.to_store(i, j)
                column, value = self.first_column + offset, self.softmax.finished(sums, total)
                inside = Mask.below(row, queries) & Mask.below(column, width)
                k.store((*self.batch, row, column), value, inside)

    def _row(self, sums: Sums, i: Index) -> Index:
        return self.first_row + self.team_row + sums.row(i)

    def _feed(
        self,
        staged: StagedTile,
        tensor: SSAValue,
        first_row: Index,
        first_column: Index,
        steps: int,
    ) -> Feed:
        *_, rows, columns = graph.shape_of(tensor)

        def locate(step: Index, row: Index, column: Index) -> tuple[Coordinates, Mask]:
            row, column = first_row + step * staged.layout.height + row, first_column + column
            return (*self.batch, row, column), Mask.below(row, rows) & Mask.below(column, columns)

        return Feed(self.k, self.device, self.item, staged, tensor, steps, locate)
