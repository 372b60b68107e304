"""The contraction for CPUs: a tile of vector registers accumulates along k."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from ...dialects import graph
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ..codegen.builder import Tile
from ..codegen.coordinates import Mask, flatten
from ..codegen.index import Index, lanes
from ..codegen.memory import Memory
from ..codegen.region_kernel import RegionKernel
from ..region import Region
from .base import Launches, PackingSchedule, Schedule, ceil_div, divisors, power_of_two_above
from .contraction import Contraction, contraction_of, is_float_contraction
from .staging import Lhs, addressable_lhs, staged_panels

BLOCK_BYTES = 32 * 1024
"""How much of a panel all the tiles of a work-item use, before they move on along k."""
ROWS_IN_AN_ITEM = 128
CACHE_LINE = 16
MANY_ROWS = 840
"""A multiple of every tile's rows."""


@dataclass(frozen=True)
class RegisterTile(PackingSchedule):
    """A work-item multiplies `tiles` tiles of `rows` rows by one panel of the right operand.

    It takes the panel in blocks of `depth`, so that a block stays in the cache for all its tiles,
    and fetches the next block meanwhile.
    """

    name = "register_tile"
    width: int
    vectors: int
    rows: int
    tiles: int
    depth: int

    @property
    def columns(self) -> int:
        return self.vectors * self.width

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_float_contraction(region)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        if device.kind != "cpu":
            return None
        problem = contraction_of(region.anchor)
        width = min(device.vector_width, power_of_two_above(problem.n))
        rows, vectors = _best_tile(problem, width, device.vector_registers)
        panels = problem.batch * ceil_div(problem.n, vectors * width)
        tiles = _tiles_in_an_item(ceil_div(problem.m, rows), rows, panels, device.compute_units)
        depth = _block_depth(problem, BLOCK_BYTES // (4 * vectors * width))
        return cls(width, vectors, rows, tiles, depth)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        problem = contraction_of(region.anchor)
        counts = {1, 2, ceil_div(self.tiles, 2), 2 * self.tiles} - {self.tiles}
        depths = {_block_depth(problem, self.depth * n // 2 or 1) for n in (1, 4, 16)} - {
            self.depth
        }
        return [
            *(replace(self, tiles=tiles) for tiles in sorted(counts, reverse=True)),
            *(replace(self, depth=depth) for depth in sorted(depths)),
        ]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return contraction_of(region.anchor).as_panels(weights, self.columns)

    def emit(self, launches: Launches) -> None:
        problem = contraction_of(launches.region.anchor)
        self.require(problem.k % self.depth == 0, f"depth should divide {problem.k}")
        lhs = addressable_lhs(launches, problem)
        staged = None if self.packed else staged_panels(launches, problem, self.columns, self.width)
        with launches.kernel() as k:
            panels = k.memory(staged) if staged else problem.packed_panels(k, self.columns)
            _Item(self, k, problem, lhs, panels).emit()


class _Item:
    """The code of one work-item."""

    def __init__(
        self, tile: RegisterTile, k: RegionKernel, problem: Contraction, lhs: Lhs, panels: Memory
    ) -> None:
        self.tile, self.k, self.problem, self.lhs, self.panels = tile, k, problem, lhs, panels
        self.blocks = problem.k // tile.depth
        self.fetched = ceil_div(tile.columns, tile.tiles)
        self.row_tiles = ceil_div(problem.m, tile.rows)
        chunks, panel_count = (
            ceil_div(self.row_tiles, tile.tiles),
            ceil_div(problem.n, tile.columns),
        )
        # Successive items share the larger operand's part, while the smaller one stays cached.
        if graph.spec_of(problem.lhs).size > graph.spec_of(problem.rhs).size:
            (self.batch, chunk, self.panel), _ = k.grid([problem.batch, chunks, panel_count])
        else:
            (self.batch, self.panel, chunk), _ = k.grid([problem.batch, panel_count, chunks])
        self.first_tile = chunk * tile.tiles

    def emit(self) -> None:
        tile, k = self.tile, self.k
        kept = tile.tiles if self.blocks > 1 else 1
        sums = Memory.allocate(k, "sums", "private", kept * tile.rows * tile.columns, DType.FLOAT32)
        count = (self.row_tiles - self.first_tile).at_most(tile.tiles)
        with k.loop(self.blocks, "block") as block, k.loop(count, "tile") as number:

            def place(row: Index, vector: Index) -> Index:
                at = number % kept, row, vector * tile.width + lanes(tile.width)
                return flatten(at, (kept, tile.rows, tile.columns))

            zeros = k.constant(0, DType.FLOAT32).splat(tile.width)
            registers = k.tile("sum", zeros, tile.rows, tile.vectors)
            if self.blocks > 1:
                with k.when(Mask.of(block - 1)), k.loops(registers.shape, unroll=True) as at:
                    registers[at] = sums.load(place(*at))
            self._accumulate(registers, block, number)
            with k.loops(registers.shape, unroll=True) as at:
                sums.store(place(*at), registers[at])

            # From memory, the epilogue can be a loop: one copy of its code compiles much faster.
            with (
                k.when(Mask.of(block + 1 - self.blocks)),
                k.loops(registers.shape) as (row, vector),
            ):
                m = (self.first_tile + number) * tile.rows + row
                n = self.panel * tile.columns + vector * tile.width + lanes(tile.width)
                inside = Mask.below(m, self.problem.m) & Mask.below(n, self.problem.n)
                k.store(
                    self.problem.result_at(self.batch, m, n), sums.load(place(row, vector)), inside
                )

    def _accumulate(self, registers: Tile, block: Index, number: Index) -> None:
        tile, k, problem = self.tile, self.k, self.problem
        run = problem.dense_run if tile.depth % problem.dense_run == 0 else tile.depth
        weights = k.tile("weights", k.constant(0, DType.FLOAT32).splat(tile.width), tile.vectors)

        def address(row: int, depth: Index) -> Index:
            # Rows past the end repeat the last one, which costs less than a branch.
            m = ((self.first_tile + number) * tile.rows + row).at_most(problem.m - 1)
            return self.lhs.offset(problem.lhs_at(self.batch, m, depth)[0])

        with k.loop(tile.depth // run, "run") as outer:
            first = block * tile.depth + outer * run
            rows = [k.memory(self.lhs.slot).near(address(row, first)) for row in range(tile.rows)]
            panel = self.panels.near(self._in_panel(first, Index()))
            ahead = self.panels.near(self._ahead(block, number, outer * run))
            with k.loop(run, "k") as inner:
                with k.loop(tile.vectors, "vector", unroll=True) as vector:
                    column = vector * tile.width + lanes(tile.width)
                    weights[vector] = panel.load(self._in_panel(first + inner, column))
                for line in range(0, self.fetched if tile.tiles > 1 else 0, CACHE_LINE):
                    ahead.prefetch(self._ahead(block, number, outer * run + inner) + line)
                for row, pointer in enumerate(rows):
                    value = pointer.load(address(row, first + inner))
                    with k.loop(tile.vectors, "vector", unroll=True) as vector:
                        at = Index(row), vector
                        registers[at] = value.apply("mad", weights[vector], registers[at])

    def _in_panel(self, depth: Index, column: Index) -> Index:
        start = flatten((self.batch, self.panel), self.problem.panels_shape(self.tile.columns)[:2])
        return (start * self.problem.k + depth) * self.tile.columns + column

    def _ahead(self, block: Index, number: Index, step: Index) -> Index:
        """The tiles that use a block each fetch their share of the next, a little at every step."""
        following = self._in_panel((block + 1) * self.tile.depth, Index())
        return following + (number * self.tile.depth + step) * self.fetched


def _best_tile(problem: Contraction, width: int, registers: int) -> tuple[int, int]:
    """The rows and vectors that take the fewest cycles, on a core with two FMA and load units."""

    def best(m: int, choices: Iterable[int]) -> tuple[int, int]:
        def cycles(tile: tuple[int, int]) -> float:
            rows, vectors = tile
            step = max(rows * vectors, rows + vectors, 8) + 0.25 * (rows + vectors) + 1
            return ceil_div(m, rows) * ceil_div(problem.n, vectors * width) * step

        tiles = [(rows, vectors) for vectors in choices for rows in range(1, 9)]
        return min((t for t in tiles if (t[0] + 1) * t[1] + 2 <= registers), key=cycles)

    # The columns never depend on m, so that programs for other input shapes share packed weights.
    _, vectors = best(MANY_ROWS, range(1, 9))
    return best(problem.m, [vectors])


def _tiles_in_an_item(row_tiles: int, rows: int, panels: int, cores: int) -> int:
    """As many as stay in the cache, unless fewer keep the cores more evenly busy."""

    def longest_core(tiles: int) -> float:
        return ceil_div(panels * ceil_div(row_tiles, tiles), cores) * (tiles + 0.5)

    return min(range(1, min(row_tiles, ROWS_IN_AN_ITEM // rows) + 1), key=longest_core)


def _block_depth(problem: Contraction, limit: int) -> int:
    """Whole runs, or equal parts of one, so that addresses advance evenly within a block."""
    run = problem.dense_run
    if run <= limit:
        return run * max(divisors(problem.k // run, limit // run))
    depth = max(divisors(run, limit))
    return depth if 4 * depth >= limit else run
