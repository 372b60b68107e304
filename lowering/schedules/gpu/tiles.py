"""Dots and convolutions on a GPU, as an implicit GEMM.

    for each tile of `rows` × `columns` results:    # a work-group each
        for each step of `depth` values of k:
            start copying a later step's operands into a free stage of local memory
            wait for this step's
            each team: sums += left[its rows] · right[its columns]
        store(epilogue(sums))                       # or with split-K, a partial sum

An element is fetched once for a whole work-group, and the copies overlap the products.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self

from ....dialects import graph
from ....dialects.host import target_device
from ....dialects.kernel import CHUNK_BYTES, LINE_BYTES
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, is_open, maximum, minimum, typical_shape
from ...codegen.coordinates import Coordinates, Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel, Slot
from ...codegen.values import Value
from ...region import Region
from ...resident import SCHEDULER_BYTES, await_inputs, required_group_size
from ..base import Launches, PackingSchedule, Schedule, ceil_div, divisors
from ..contraction import Contraction, contraction_of, is_tiled_contraction, packed_argument
from ..spread import each_vector, fitting_width
from .costs import contraction_cycles
from .feeds import Feed
from .pipeline import Pipeline
from .staged_tiles import allocate
from .sums import PlainSums, RowSums, Sums, WarpSums, WideSums
from .tilings import Sizes, Tiling, possible_tilings

MOST_RANKED = 64
BANDS_TOGETHER = 8
"""Work-groups that run at the same time then share both operands through the cache."""


@dataclass(frozen=True)
class Tiled(Tiling, PackingSchedule):
    SUMS: ClassVar[type[Sums]]

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_tiled_contraction(region)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        return next((best for best in _ranked(region, device)[:1] if type(best) is cls), None)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [*_ranked(region, device)]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return packed_weights(region, weights, _sizes(region, True).is_wide(self.SUMS))

    def emit(self, launches: Launches) -> None:
        problem, device = contraction_of(launches.region.anchor), launches.device
        self._check(_sizes(launches.region, bool(self.packed)), device)
        shape = self.parts, problem.batch, problem.m, problem.n
        partials = launches.scratch(shape, problem.sum_dtype) if self.parts > 1 else None
        with launches.kernel() as k:
            _Group(self, k, device, problem, partials).emit()
        if partials is not None:
            with launches.kernel("combine_parts") as k:
                _combine(k, device, problem, partials)

    def _check(self, sizes: Sizes, device: DeviceDescription) -> None:
        unit, dtype = self.SUMS, self.SUMS.staged_dtype(sizes.dtype)
        self.require(unit.is_on(device), f"the device lacks {' or '.join(unit.FEATURES)}")
        self.require(unit in sizes.possible_units, f"it cannot take this {sizes.dtype} operand")
        lines = ", ".join(str(size // dtype.itemsize) for size in LINE_BYTES)
        self.require(self.depth * dtype.itemsize in LINE_BYTES, f"depth should be one of {lines}")
        divides = self.team_rows % unit.ROWS == self.team_columns % 16 == 0
        self.require(divides, f"a team's tile should be a multiple of {unit.ROWS} × 16")
        divides = self.rows % self.team_rows == self.columns % self.team_columns == 0
        self.require(divides, "a team's tile should divide the work-group's")
        self.require(not self.workers or self.slices == 1, "workers cannot have slices")
        self.require(self.ahead(unit, sizes) > 0, "there should be more stages")
        self.require(self.fits(unit, sizes, device), "it exceeds the device's limits")


@dataclass(frozen=True)
class LocalTile(Tiled):
    """Multiply-adds on tiles that are staged in local memory, for any GPU."""

    name = "local_tile"
    SUMS = PlainSums


@dataclass(frozen=True)
class MmaTile(Tiled):
    """The same on tensor cores, with `mma.sync`."""

    name = "mma_tile"
    SUMS = WarpSums


@dataclass(frozen=True)
class RowMmaTile(Tiled):
    """The same on the matrix units of AMD's and Intel's GPUs."""

    name = "row_mma_tile"
    SUMS = RowSums


@dataclass(frozen=True)
class WgmmaTile(Tiled):
    """The same on Hopper's tensor cores, with `wgmma`."""

    name = "wgmma_tile"
    SUMS = WideSums


def packed_weights(region: Region, weights: graph.Tensor, is_wide: bool) -> graph.Tensor:
    """The layout depends on no tile, so programs for other input shapes share the weights."""
    matrices = contraction_of(region.anchor).rhs_matrices(weights)
    matrices = matrices if is_wide else matrices.move_axis(1, 2)
    length = matrices.shape[2]
    return matrices.pad([(0, 0), (0, 0), (0, packed_length(length, weights.dtype) - length)])


def packs_wide(region: Region) -> bool:
    """Whether the tiles that the device gets have neighbouring weights along n."""
    sizes, device = _sizes(region, True), target_device(region.dispatch)
    return sizes.is_wide([unit for unit in sizes.possible_units if unit.is_on(device)][-1])


def packed_length(length: int, dtype: DType) -> int:
    """Padded to whole chunks."""
    return length + -length % (8 if dtype.is_float else CHUNK_BYTES)


def _ranked(region: Region, device: DeviceDescription) -> list[Tiled]:
    sizes = _sizes(region, region.has_constant_weights)
    return _best_tiles(sizes, device, required_group_size(region.dispatch))


@lru_cache(maxsize=256)
def _best_tiles(sizes: Sizes, device: DeviceDescription, worker_size: int) -> list[Tiled]:
    """With a `worker_size`, for a resident launch, whose workers take one tile at a time."""
    kinds = {kind.SUMS: kind for kind in (LocalTile, MmaTile, RowMmaTile, WgmmaTile)}
    found = possible_tilings(sizes, device)
    room = device.local_memory - SCHEDULER_BYTES
    joining = [
        (unit, tiling)
        for unit, tiling in found
        if tiling.threads(unit) == worker_size and tiling.local_bytes(unit, sizes) <= room
    ]
    found, most_together = (joining, 1) if joining else (found, None)
    found.sort(key=lambda each: contraction_cycles(*each, sizes, device, most_together))
    return [kinds[unit](**vars(tiling)) for unit, tiling in found[:MOST_RANKED]]


def _sizes(region: Region, is_packed: bool) -> Sizes:
    problem = contraction_of(region.anchor)
    rhs = "packed" if is_packed else "wide" if problem.rhs_runs_along_n() else "deep"
    dtype, tf32 = graph.dtype_of(problem.lhs), graph.allows_tf32(region.dispatch)
    batch, m, n, k = typical_shape((problem.batch, problem.m, problem.n, problem.k))
    return Sizes(batch, m, n, k, dtype, rhs, tf32, has_open_k=isinstance(problem.k, Dim))


class _Place(NamedTuple):
    """Of one tile."""

    part: Index
    batch: Index
    row: Index
    column: Index


class _Group:
    """The code of one work-group."""

    def __init__(
        self,
        tile: Tiled,
        k: RegionKernel,
        device: DeviceDescription,
        problem: Contraction,
        partials: Slot | None,
    ) -> None:
        self.tile, self.k, self.device, self.problem = tile, k, device, problem
        self.partials, self.sizes, unit = partials, _sizes(k.region, bool(tile.packed)), tile.SUMS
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


def _combine(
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
