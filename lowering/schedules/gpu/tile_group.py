"""The code of one work-group of a tiled contraction, whose loop nest is in `tiles`."""

import math
from typing import TYPE_CHECKING, NamedTuple

from ....dialects.kernel import CHUNK_BYTES
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import is_open, maximum, minimum
from ...codegen.coordinates import Coordinates, Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel, Slot
from ...codegen.values import Value
from ...resident import await_inputs, required_group_size
from ..base import ceil_div, divisors
from ..contraction import Contraction, packed_argument
from ..spread import each_vector, fitting_width
from .feeds import Feed
from .pipeline import Pipeline
from .staged_tiles import allocate
from .tilings import Sizes, packed_length

if TYPE_CHECKING:
    from .tiles import Tiled

BANDS_TOGETHER = 8
"""Work-groups that run at the same time then share both operands through the cache."""


class _Place(NamedTuple):
    """Of one tile."""

    part: Index
    batch: Index
    row: Index
    column: Index


class TileGroup:
    """The code of one work-group."""

    def __init__(
        self,
        tile: "Tiled",
        sizes: Sizes,
        k: RegionKernel,
        device: DeviceDescription,
        problem: Contraction,
        partials: Slot | None,
    ) -> None:
        self.tile, self.k, self.device, self.problem = tile, k, device, problem
        self.partials, self.sizes, unit = partials, sizes, tile.SUMS
        self.is_wide, self.ahead = self.sizes.is_wide(unit), tile.ahead(unit, self.sizes)
        # The first fetches are unconditional, so each needs a step that waits for it.
        self.steps = maximum(ceil_div(problem.k, tile.parts * tile.slices * tile.depth), self.ahead)

        bands, panels = ceil_div(problem.m, tile.rows), ceil_div(problem.n, tile.columns)
        is_broad = not is_open((bands, panels)) and panels > BANDS_TOGETHER
        together = max(divisors(bands, BANDS_TOGETHER)) if is_broad else 1
        self.grid = tile.parts, problem.batch, bands // together, panels, together
        self.tiles = math.prod(self.grid)
        groups = minimum(self.tiles, tile.workers) if tile.workers else self.tiles
        (self.group,), self.item = k.grid([groups], tile.threads(unit))

        teams = tile.slices, tile.rows // tile.team_rows, tile.columns // tile.team_columns
        self.slice, down, across, self.member = unflatten(self.item, (*teams, unit.TEAM))
        self.team_row, self.team_column = down * tile.team_rows, across * tile.team_columns
        self.run = unit.RUN
        """Neighbouring columns of the result that a work-item holds."""
        if not self.is_wide:
            most = CHUNK_BYTES // unit.staged_dtype(self.sizes.dtype).itemsize
            self.run = math.gcd(most, tile.team_columns // unit.ACROSS)
        self.shares_memory = unit.staged_dtype(self.sizes.dtype) is DType.FLOAT32
        shared = tile.slice_elements if self.shares_memory else 0
        layouts = tile.layouts(unit, self.sizes)
        self.lhs, self.rhs = allocate(k, layouts, bool(unit.FEATURES), shared)

    def emit(self) -> None:
        k, workers = self.k, self.tile.workers
        self._start()
        if not workers:
            self._multiply(self.group)
            self._finish()
            return
        with k.loop((self.tiles + workers - 1 - self.group) // workers, "turn") as turn:
            number = k.below(self.group + turn * workers, self.tiles)
            self._multiply(number)
            k.barrier()
            with k.when(Mask.below(number + workers, self.tiles)):
                self._pipeline(self._place(k.below(number + workers, self.tiles))).start()
            self._finish()

    def _start(self) -> None:
        """In a resident launch, weights are on their way while earlier kernels still run."""
        k, pipeline = self.k, self._pipeline(self._place(self.group))
        if self.tile.packed and required_group_size(k.region.dispatch) == k.group_size:
            inputs, weights = pipeline.feeds
            pipeline.start([weights], commits=False)
            await_inputs(k, self.item)
            pipeline.start([inputs])
        else:
            pipeline.start()

    def _place(self, number: Index) -> _Place:
        part, batch, band, panel, offset = unflatten(number, self.grid)
        row = (band * self.grid[-1] + offset) * self.tile.rows
        return _Place(part, batch, row, self._first_column(panel))

    def _first_column(self, panel: Index) -> Index:
        """A last panel that would stick out moves back, and stores some columns a second time.

        Otherwise each vector of the epilogue has a branch, and its loads wait for one another.
        """
        columns, n = self.tile.columns, self.problem.n
        if is_open([n]) or n < columns or (unit := math.gcd(n, columns)) % 16:
            return panel * columns
        return (panel * (columns // unit)).at_most((n - columns) // unit) * unit

    def _pipeline(self, place: _Place) -> Pipeline:
        feeds = self._lhs_feed(place), self._rhs_feed(place)
        in_background = self.tile.SUMS.IS_BACKGROUND
        return Pipeline(self.k, self.device, feeds, self.steps, self.ahead, in_background)

    def _multiply(self, number: Index) -> None:
        """For a tile whose pipeline has started."""
        tile, unit, self.place = self.tile, self.tile.SUMS, self._place(number)
        shape = tile.team_rows, tile.team_columns
        self.sums = sums = unit(self.k, self.member, *shape, self.problem.sum_dtype)
        depth, pipeline = self.slice * tile.depth, self._pipeline(self.place)
        corner = (depth, self.team_column) if self.is_wide else (self.team_column, depth)
        with pipeline.loop() as step:
            pipeline.fetch_ahead(step)
            left = self.lhs.stage(step).moved(self.team_row, depth)
            sums.add_product(left, self.rhs.stage(step).moved(*corner), self.is_wide)
            sums.wait(pending=1)
        sums.wait()

    def _finish(self) -> None:
        k, sums = self.k, self.sums
        vectors = sums.shape[0], sums.shape[1] * sums.RUN // self.run
        if self.tile.slices > 1:
            self._store_slices(vectors, self.lhs.memory if self.shares_memory else None)
            return
        with (
            k.loop(vectors[0], unroll=True) as i,
            k.when(self._has_row(i)),
            k.loop(vectors[1], unroll=True) as j,
        ):
            self._store(i, j, self._vector(i, j))

    def _vector(self, i: Index, j: Index) -> Value:
        count = self.run // self.sums.RUN
        return self.k.join([self.sums[i, j * count + n] for n in range(count)])

    def _store(self, i: Index, j: Index, value: Value) -> None:
        """For a row that exists. With one branch a row, its epilogue's loads can go together."""
        problem, m = self.problem, self._row(i)
        n = self.place.column + self.team_column + self.sums.column(j, self.run)
        if self.partials is None:
            self.k.store(problem.result_at(self.place.batch, m, n), value, Mask.below(n, problem.n))
        else:
            address = flatten((self.place.part, self.place.batch, m, n), self.partials.spec.shape)
            self.k.memory(self.partials).store(address, value, Mask.below(n, problem.n))

    def _store_slices(self, vectors: tuple[int, int], memory: Memory | None) -> None:
        """The slices exchange their sums, and each finishes its share of the vectors."""
        k, slices, count = self.k, self.tile.slices, vectors[0] * vectors[1]
        if memory is None:
            memory = Memory.allocate(
                k, "slices", "local", self.tile.slice_elements, self.problem.sum_dtype
            )
        else:
            k.barrier()
        shape = slices, count, k.group_size // slices, self.run

        def address(slice_: Index, vector: Index) -> Index:
            return flatten((slice_, vector, self.item % shape[2], lanes(self.run)), shape)

        with k.loops(vectors, unroll=True) as at:
            memory.store(address(self.slice, flatten(at, vectors)), self._vector(*at))
        k.barrier()
        with k.loop(ceil_div(count, slices), unroll=True) as turn:
            vector = turn * slices + self.slice
            with k.when(Mask.below(vector, count) & self._has_row(vector // vectors[1])):
                first, *rest = (memory.load(address(Index(n), vector)) for n in range(slices))
                self._store(*divmod(vector, vectors[1]), sum(rest, first))

    def _row(self, i: Index) -> Index:
        return self.place.row + self.team_row + self.sums.row(i)

    def _has_row(self, i: Index) -> Mask:
        return Mask.below(self._row(i), self.problem.m)

    def _depth(self, part: Index, step: Index, offset: Index) -> Index:
        return (part * self.steps + step) * self.tile.slices * self.tile.depth + offset

    def _dealt(self, line: Index) -> Index:
        """The column in a line. A work-item's short vectors of sums then join into longer ones."""
        short, sharers, run = self.tile.SUMS.RUN, self.tile.SUMS.ACROSS, self.run
        shape = self.tile.columns // (sharers * run), run // short, sharers, short
        block, piece, across, lane = unflatten(line, shape)
        return (block * sharers + across) * run + piece * short + lane

    def _lhs_feed(self, place: _Place) -> Feed:
        """Rows past the end are zeros. If they all read the last one, they would queue for it."""
        problem = self.problem

        def locate(step: Index, row: Index, offset: Index) -> tuple[Coordinates, Mask]:
            m, depth = place.row + row, self._depth(place.part, step, offset)
            at, inside = problem.lhs_at(place.batch, m, depth)
            return at, inside & Mask.below(m, problem.m) & Mask.below(depth, problem.k)

        return Feed(self.k, self.device, self.item, self.lhs, problem.lhs, self.steps, locate)

    def _rhs_feed(self, place: _Place) -> Feed:
        problem, is_wide = self.problem, self.is_wide
        tensor, depths, columns = problem.rhs, problem.k, problem.n
        if self.tile.packed:
            outer, inner = (depths, columns) if is_wide else (columns, depths)
            inner = packed_length(inner, self.sizes.dtype)
            tensor = packed_argument(self.k.region, tensor, (problem.batch, outer, inner))
            depths, columns = (outer, inner) if is_wide else (inner, outer)

        def locate(step: Index, row: Index, column: Index) -> tuple[Coordinates, Mask]:
            if is_wide:
                depth, n = self._depth(place.part, step, row), place.column + column
            else:
                depth, n = self._depth(place.part, step, column), place.column + self._dealt(row)
            packed = (place.batch, depth, n) if is_wide else (place.batch, n, depth)
            at = packed if self.tile.packed else problem.rhs_at(place.batch, depth, n)
            return at, Mask.below(depth, depths) & Mask.below(n, columns)

        return Feed(self.k, self.device, self.item, self.rhs, tensor, self.steps, locate)


def combine_parts(
    k: RegionKernel, device: DeviceDescription, problem: Contraction, partials: Slot
) -> None:
    parts, *shape = partials.spec.shape
    width = fitting_width(problem.n, device)
    with each_vector(k, device, shape, width) as (at, mask):
        total = k.tile("total", k.constant(0, problem.sum_dtype).splat(width))
        with k.loop(parts, "part", unroll=True) as part:
            address = flatten((part, *at), partials.spec.shape)
            total.assign(total.value + k.memory(partials).load(address, mask))
        k.store(problem.result_at(*at), total.value, mask)
