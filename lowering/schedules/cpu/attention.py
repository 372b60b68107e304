"""Attention on a CPU.

    for each head, and each band of queries:        # a work-item takes `bands` of them
        for each step of `keys` keys that the band sees:
            scores = keys · queriesᵀ                # a lane for each query
            weights = exp(mask(scores) - peaks), with the peaks raised if they must be
            result = result * fades + weightsᵀ · values
        store(epilogue(result / totals))

The scores never leave the cache. With lanes along the queries, the softmax never combines lanes.
"""

import math
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, cast

from xdsl.ir import SSAValue

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, highest, typical
from ...codegen.coordinates import Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.key_ranges import KeyRanges, is_ranged
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...codegen.softmax import OnlineSoftmax, masked, scaled
from ...region import Region
from ..attention_runs import is_float32_with_fixed_heads
from ..base import Launches, Schedule, ceil_div, one_if_at_most
from .attention_base import CpuAttention
from .split_attention import SplitAttention, has_a_query_or_many
from .sums import CACHE_LINE_BYTES, Matrix, Sums, TileShape, best_shape

MOST_KEYS = 256
LONGEST_HEAD = 256


@dataclass(frozen=True)
class RegisterAttention(TileShape, CpuAttention):
    """A work-item takes `bands` times `columns` queries, and goes through `keys` keys at a time.

    Lanes run along the queries, so that the softmax never has to combine them. With `one_query`,
    a run that has only one gets the kernels of `split_attention` instead.
    """

    name = "register_attention"
    keys: int
    bands: int
    one_query: int = 0

    @staticmethod
    def suits(op: graph.AttentionOp, device: DeviceDescription) -> bool:
        *_, queries, width = op.spec.shape
        return (
            device.kind == "cpu"
            and is_float32_with_fixed_heads(op)
            and 2 * typical(queries) >= device.vector_width
            and max(width, graph.shape_of(op.key)[-1]) <= LONGEST_HEAD
        )

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        op = cast(graph.AttentionOp, region.anchor)
        if not cls.suits(op, device):
            return None
        (*batch, queries, _), length = op.spec.typical.shape, graph.shape_of(op.key)[-2]
        is_open = isinstance(length, Dim)
        keys = min(highest(length), MOST_KEYS)
        keys = keys if is_open else ceil_div(length, ceil_div(length, MOST_KEYS))
        # Narrow bands waste less on the short texts that an open length will also bring.
        most_vectors = 2 if is_open and length == op.spec.shape[-2] else 4
        shape = best_shape(keys, queries, device, most_vectors)
        count = ceil_div(queries, shape.columns)

        def longest_core(bands: int) -> float:
            items = math.prod(batch) * ceil_div(count, bands)
            return ceil_div(items, device.compute_units) * (bands + 0.2)

        is_kept = keys >= typical(length)
        bands = min(range(1, count + 1), key=longest_core) if is_kept else 1
        one_query = has_a_query_or_many(op) and SplitAttention.suits(op, device)
        return cls(**vars(shape), keys=keys + -keys % shape.rows, bands=bands, one_query=one_query)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        half = self.rows * ceil_div(self.keys, 2 * self.rows)
        return [replace(self, bands=1), replace(self, keys=half, bands=1)]

    def emit(self, launches: Launches) -> None:
        self.require(self.keys % self.rows == 0, "keys should be a multiple of rows")
        op, device = cast(graph.AttentionOp, launches.region.anchor), launches.device
        split = SplitAttention.propose(launches.region, device) if self.one_query else None
        is_one = one_if_at_most(op.spec.shape[-2], 1) if split and has_a_query_or_many(op) else 0
        with launches.kernel(only_if=1 - is_one) as k:
            _Item(self, k, op, device).emit()
        if split and is_one != 0:
            split.emit(launches, only_if=is_one)


class _Item:
    """The code of one work-item."""

    def __init__(
        self,
        tile: RegisterAttention,
        k: RegionKernel,
        op: graph.AttentionOp,
        device: DeviceDescription,
    ) -> None:
        self.tile, self.k, self.op = tile, k, op
        *batch, self.query_count, self.width = op.spec.shape
        self.key_count, self.depth = graph.shape_of(op.key)[-2:]
        self.steps, count = (
            ceil_div(self.key_count, tile.keys),
            ceil_div(self.query_count, tile.columns),
        )
        (*self.batch, chunk), _ = k.grid([*batch, ceil_div(count, tile.bands)])
        self.first_band = chunk * tile.bands
        self.bands = (count - self.first_band).at_most(tile.bands)

        self.second = best_shape(tile.columns, self.width, device, most_vectors=4)
        """The tile of the product of weights and values."""
        self.length = self.width + -self.width % self.second.columns
        self.queries = self._matrix("queries", self.depth + -self.depth % tile.width, tile.columns)
        self.keys = self._matrix("keys", tile.keys, self.depth + -self.depth % tile.width)
        self.values = self._matrix("values", tile.keys, self.length)
        self.scores = self._matrix("scores", tile.keys, tile.columns)
        self.results = self._matrix("results", tile.columns + self.second.rows, self.length)
        self.factors = self._matrix("factors", 1, tile.columns)

    def emit(self) -> None:
        tile, k = self.tile, self.k
        if self.steps == 1:
            self._copy_keys(Index())
        with k.loop(self.bands, "band") as band:
            first = (self.first_band + band) * tile.columns
            self._copy_queries(first)
            softmax = OnlineSoftmax(k, self.op, tile.vectors, tile.width)
            ranges = KeyRanges.of(k, self.op, (*self.batch,), first, tile.columns)
            first_step, steps = ranges.steps(k, tile.keys, self.steps)
            with k.loop(steps, "step") as turn:
                first_key = k.below(first_step + turn, self.steps) * tile.keys
                if self.steps != 1:
                    # An open length may still take one step, whose keys then serve every band.
                    with k.when(Mask.of((self.steps - 1) * tile.bands - band)):
                        self._copy_keys(first_key)
                self._score(first_key, ranges.end)
                count = (ranges.end - first_key).at_most(tile.keys)
                self._weigh(softmax, ranges, first, first_key, count)
                self._add_values(turn, count)
            self._finish(softmax, first)

    def _copy_queries(self, first: Index) -> None:
        tile, k = self.tile, self.k
        with k.loops([tile.columns, ceil_div(self.depth, tile.width)]) as (row, vector):
            depth = vector * tile.width + lanes(tile.width)
            at = *self.batch, (first + row).at_most(self.query_count - 1), depth
            value = k.load(self.op.query, at, Mask.below(depth, self.depth)).splat(tile.width)
            for lane in range(tile.width):
                address = self.queries.address(vector * tile.width + lane, row)
                self.queries.memory.store(address, value.extract(lane))

    def _copy_keys(self, first: Index) -> None:
        self._copy(self.op.key, first, self.keys, self.tile.width)
        self._copy(self.op.value, first, self.values, self.second.width)

    def _copy(self, tensor: SSAValue, first: Index, target: Matrix, width: int) -> None:
        k, length = self.k, target.memory.size // self.tile.keys
        rows = self._key_tiles(first, Index(self.key_count)) * self.tile.rows
        with k.loop(rows) as row, k.loop(length // width) as vector:
            column = vector * width + lanes(width)
            inside = Mask.below(first + row, self.key_count)
            inside &= Mask.below(column, graph.shape_of(tensor)[-1])
            value = k.load(tensor, (*self.batch, first + row, column), inside, fill=0)
            target.memory.store(target.address(row, column), value)

    def _key_tiles(self, first_key: Index, end: Index) -> Index:
        """How many a step has. An open length or a mask may leave most of them out."""
        most, rows = self.tile.keys // self.tile.rows, self.tile.rows
        if not end.terms and not isinstance(end.constant, Dim):
            return Index(most)
        return ((end + rows - 1) // rows - first_key // rows).at_most(most)

    def _score(self, first_key: Index, end: Index) -> None:
        with self.k.loop(self._key_tiles(first_key, end), "tile") as number:
            sums, first = Sums(self.k, self.tile), number * self.tile.rows
            sums.add_product(self.keys.moved(first), self.queries, self.depth)
            sums.store(self.scores.moved(first))

    def _weigh(
        self,
        softmax: OnlineSoftmax,
        ranges: KeyRanges,
        first_query: Index,
        first_key: Index,
        count: Index,
    ) -> None:
        """Turns the scores into weights, and notes how earlier ones fade."""
        tile, k, scores = self.tile, self.k, self.scores
        peaks = k.tile("peak", k.constant(0, DType.FLOAT32).splat(tile.width), tile.vectors)
        with self._each_vector() as (vector, _):
            peaks[vector] = softmax.peaks[vector]
        with k.loop(count, "key") as key, self._each_vector() as (vector, column):
            query, address = first_query + column, scores.address(key, column)
            at, exists = (*self.batch, query, first_key + key), Mask.below(query, self.query_count)
            score = scaled(self.op, scores.memory.load(address))
            if is_ranged(self.op):
                kept = k.tile("score", score)
                with k.unless(ranges.are_clear(first_key + key, 1)):
                    kept.assign(masked(k, self.op, score, at, Mask(), exists))
                score = kept.value
            else:
                score = masked(k, self.op, score, at, Mask(), exists)
            scores.memory.store(address, score)
            # A NaN need not become the peak: its weight makes the total a NaN.
            peaks[vector] = (score > peaks[vector]).select(score, peaks[vector])
        with self._each_vector() as (vector, column):
            peaks[vector], fade = softmax.advance(vector, peaks[vector])
            self.factors.memory.store(column, fade)
        with k.loop(count, "key") as key:
            self._fetch_next_head(first_query // tile.columns, key)
            with self._each_vector() as (vector, column):
                address = scores.address(key, column)
                weights = softmax.weigh(vector, scores.memory.load(address), peaks[vector])
                scores.memory.store(address, weights)

    def _fetch_next_head(self, band: Index, row: Index) -> None:
        """A head's rows lie far apart, so the processor would not fetch them by itself."""
        op, (*batch, _, _) = self.op, self.op.spec.shape
        following = unflatten(flatten(self.batch, batch) + 1, batch)
        step = CACHE_LINE_BYTES // op.spec.dtype.itemsize
        tensors = (op.query, op.key, op.value) if typical(self.steps) == 1 else ()
        for number, tensor in enumerate(tensors):
            turn = band % self.tile.bands - number % self.tile.bands
            with self.k.when(Mask.within(turn, 1)):
                for column in range(0, graph.shape_of(tensor)[-1], step):
                    self.k.prefetch_loaded(tensor, (*following, row, Index(column)))

    def _add_values(self, step: Index, count: Index) -> None:
        tile, k, shape, results = self.tile, self.k, self.second, self.results
        if self.steps != 1:
            with k.when(Mask.of(step - 1)), self._each_result() as (row, column):
                value = results.memory.load(results.address(row, column))
                results.memory.store(
                    results.address(row, column), value * self.factors.memory.load(row)
                )
        tiles = self.length // shape.columns, ceil_div(tile.columns, shape.rows)
        with k.loops(tiles) as (panel, number):
            sums, first, left = Sums(k, shape), number * shape.rows, panel * shape.columns

            def weight(row: Index, key: Index) -> Index:
                return self.scores.address(key, (first + row).at_most(tile.columns - 1))

            sums.resume(results.moved(first, left), Mask.of(step - 1))
            sums.add_product(Matrix(self.scores.memory, weight), self.values.moved(0, left), count)
            sums.store(results.moved(first, left))

    def _finish(self, softmax: OnlineSoftmax, first: Index) -> None:
        with self._each_vector() as (vector, column):
            self.factors.memory.store(column, softmax.scale(softmax.totals[vector]))
        with self._each_result() as (row, column):
            value = self.results.memory.load(self.results.address(row, column))
            inside = Mask.below(first + row, self.query_count) & Mask.below(column, self.width)
            value *= self.factors.memory.load(row)
            self.k.store((*self.batch, first + row, column), value, inside)

    @contextmanager
    def _each_vector(self) -> Generator[tuple[Index, Index]]:
        with self.k.loop(self.tile.vectors, unroll=True) as vector:
            yield vector, vector * self.tile.width + lanes(self.tile.width)

    @contextmanager
    def _each_result(self) -> Generator[tuple[Index, Index]]:
        width = self.second.width
        with self.k.loops([self.tile.columns, ceil_div(self.width, width)]) as (row, vector):
            yield row, vector * width + lanes(width)

    def _matrix(self, name: str, rows: int, columns: int) -> Matrix:
        memory = Memory.allocate(self.k, name, "private", rows * columns, DType.FLOAT32)
        return Matrix(memory, lambda row, column: row * columns + column)
