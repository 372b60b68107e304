"""Dots and convolutions on a CPU.

    for each panel of `vectors * width` columns, and `tiles` tiles of `rows` rows:  # a work-item
        for each block of `depth` values of k:      # that much of the panel stays in the L1 cache
            for each tile:
                sums = what the last block left     # `rows * vectors` vector registers
                for k in the block:
                    sums += broadcast(left[rows, k]) * panel[k]
                after the last block: store(epilogue(sums))

This is the usual BLAS kernel, except that the left operand is read where it lies. A convolution
thus needs no im2col.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, Size, highest, is_multiple, lowest, maximum, typical
from ...codegen.coordinates import Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...region import Region
from ..base import Launches, PackingSchedule, Schedule, ceil_div, divisors, one_if_at_most
from ..contraction import Contraction, contraction_of, is_tiled_contraction
from .staging import Lhs, addressable_lhs, staged_panels
from .sums import CACHE_LINE_BYTES, Ahead, Matrix, Sums, TileShape, best_shape

BLOCK_BYTES = 32 * 1024
"""How much of a panel all the tiles of a work-item use, before they move on along k."""
ROWS_IN_AN_ITEM = 128
CACHED_BYTES = 256 * 1024
"""A result that is larger has left a core's cache before it is written again."""


@dataclass(frozen=True)
class RegisterTile(TileShape, PackingSchedule):
    """A work-item multiplies `tiles` tiles of `rows` rows by one panel of the right operand.

    It takes the panel in blocks of `depth`, so that a block stays in the cache for all its tiles,
    and fetches the next block meanwhile. Where k is open, the last block may be short.
    One instruction multiplies a `group` of values of k. With `one_row`, a run that has only one
    gets a kernel of its own.
    """

    name = "register_tile"
    tiles: int
    depth: int
    group: int = 1
    one_row: int = 0

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_tiled_contraction(region)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        if device.kind != "cpu":
            return None
        problem, group = contraction_of(region.anchor), _group(region, device)
        block_values, item_rows = BLOCK_BYTES * group // 4, ROWS_IN_AN_ITEM
        if problem.sum_dtype.is_integer and group == 2:
            # A product of shorts needs a register until it is added. Each item widens its blocks
            # itself, so it shares them among more rows, and keeps room for both forms.
            device = replace(device, vector_registers=device.vector_registers - 1)
            block_values, item_rows = block_values // 2, 2 * item_rows
        shape = best_shape(problem.m, problem.n, device)
        if _is_recurrent(region):  # its few rows need more columns, or each sum waits for the last
            shape = best_shape(problem.m, problem.n, device, most_vectors=4, shares_weights=False)
        panels = typical(problem.batch * ceil_div(problem.n, shape.columns))
        row_tiles = typical(ceil_div(problem.m, shape.rows))
        tiles = tiles_in_an_item(row_tiles, item_rows // shape.rows, panels, device)
        depth = _block_depth(problem, block_values // shape.columns, group)
        one_row = region.has_state and region.has_constant_weights and _may_have_one_row(problem)
        return cls(**vars(shape), tiles=tiles, depth=depth, group=group, one_row=one_row)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        problem = contraction_of(region.anchor)
        counts = {1, 2, ceil_div(self.tiles, 2), 2 * self.tiles} - {self.tiles}
        limits = (self.depth * n // 2 or 1 for n in (1, 4, 16))
        depths = {_block_depth(problem, limit, self.group) for limit in limits} - {self.depth}
        return [
            *(replace(self, tiles=tiles) for tiles in sorted(counts, reverse=True)),
            *(replace(self, depth=depth) for depth in sorted(depths)),
        ]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return contraction_of(region.anchor).as_panels(weights, self.columns, self.group)

    def reads_halves(self, region: Region) -> bool:
        """One row is as fast as the memory, and many rows gain nothing."""
        return region.has_state

    def emit(self, launches: Launches) -> None:
        problem = contraction_of(launches.region.anchor)
        is_ragged = isinstance(problem.k, Dim)
        self.require(is_ragged or problem.k % self.depth == 0, f"depth should divide {problem.k}")
        run = 1 if is_ragged else math.gcd(problem.run, self.depth)
        fits = self.packed and self.group in _groups(problem) and run % self.group == 0
        self.require(self.group == 1 or bool(fits), "these operands cannot be taken in groups")
        lhs = addressable_lhs(launches, problem, self.group)
        unpacks = not is_ragged and isinstance(
            problem.rhs.owner, graph.DequantizeOp | graph.UnpackOp
        )
        staged = (
            None
            if self.packed or unpacks
            else staged_panels(launches, problem, self.columns, self.width)
        )
        for tile, name, only_if in self._forms(launches.region, problem):
            with launches.kernel(name, only_if) as k:
                panels = k.memory(staged) if staged else None
                if self.packed:
                    panels = problem.packed_panels(k, self.columns, self.group)
                _Item(tile, k, problem, lhs, panels).emit()

    def _forms(self, region: Region, problem: Contraction) -> list[tuple[Self, str, Size]]:
        """Each with the name of its kernel, and where that is launched."""
        if not (self.one_row and _may_have_one_row(problem)):
            return [(self, region.title, 1)]
        is_one, row = one_if_at_most(problem.m, 1), replace(self, rows=1, tiles=1)
        return [(self, region.title, 1 - is_one), (row, f"{region.title}_row", is_one)]


class _Item:
    """The code of one work-item. Without `panels`, it computes each block by itself."""

    def __init__(
        self,
        tile: RegisterTile,
        k: RegionKernel,
        problem: Contraction,
        lhs: Lhs,
        panels: Memory | None,
    ) -> None:
        self.tile, self.k, self.problem, self.lhs, self.panels = tile, k, problem, lhs, panels
        self.row_tiles = ceil_div(problem.m, tile.rows)
        chunks, count = ceil_div(self.row_tiles, tile.tiles), ceil_div(problem.n, tile.columns)
        # Successive items share the larger operand's part, while the smaller one stays cached.
        if typical(graph.spec_of(problem.lhs).size) > typical(graph.spec_of(problem.rhs).size):
            (self.batch, chunk, self.panel), _ = k.grid([problem.batch, chunks, count])
        else:
            (self.batch, self.panel, chunk), _ = k.grid([problem.batch, count, chunks])
        self.first_tile = chunk * tile.tiles
        self.panel_start = (self.batch * count + self.panel) * problem.k * tile.columns

    def emit(self) -> None:
        tile, k = self.tile, self.k
        blocks = maximum(ceil_div(self.problem.k, tile.depth), 1)  # an empty sum is stored too
        shape = tile.tiles if highest(blocks) > 1 else 1, tile.rows, tile.columns
        memory = Memory.allocate(k, "sums", "private", math.prod(shape), self.problem.sum_dtype)
        count = (self.row_tiles - self.first_tile).at_most(tile.tiles)
        with k.loop(blocks, "block") as block:
            weights, is_last = self._weights(block), Mask.of(block + 1 - blocks)
            with k.loop(count, "tile") as number:
                kept = Matrix(memory, lambda row, column: flatten((number, row, column), shape))
                first_row = (self.first_tile + number) * tile.rows
                if typical(graph.spec_of(k.region.dispatch.results[0]).nbytes) > CACHED_BYTES:
                    with k.when(is_last):
                        self._fetch_epilogue(first_row)
                sums = Sums(k, tile, memory.dtype, tile.group)
                sums.resume(kept, Mask.of(block - 1))
                self._accumulate(sums, weights, block, number)
                sums.store(kept)
                with k.when(is_last):
                    self._finish(kept, first_row)

    def _weights(self, block: Index) -> Matrix:
        tile, k, problem = self.tile, self.k, self.problem
        stored = self.panels and self._stored(self.panels, block)
        if stored and tile.group == 2 and problem.sum_dtype.is_integer:
            return self._as_shorts(stored)
        # Many tiles share the widening of weights that were narrowed to be stored.
        is_narrowed = tile.packed and isinstance(problem.rhs.owner, graph.CastOp)
        if stored and not (is_narrowed and tile.tiles > 1):
            return stored
        memory = Memory.allocate(k, "weights", "private", tile.depth * tile.columns, DType.FLOAT32)
        with k.loop(tile.depth, "k") as depth, k.loop(tile.vectors, unroll=True) as vector:
            column = vector * tile.width + lanes(tile.width)
            if stored:
                value = stored.memory.load(stored.address(depth, column))
            else:
                n = self.panel * tile.columns + column
                at = problem.rhs_at(self.batch, block * tile.depth + depth, n)
                value = k.load(problem.rhs, at, Mask.below(n, problem.n), fill=0)
            memory.store(depth * tile.columns + column, value)
        return Matrix(memory, lambda at, n: at * tile.columns + n)

    def _as_shorts(self, block: Matrix) -> Matrix:
        """AVX2's products of bytes saturate. Those of shorts are exact, and nearly as fast."""
        tile, k, zero = self.tile, self.k, Index()
        size, width = tile.depth * tile.columns, min(2 * tile.width, 16)
        memory = Memory.allocate(k, "shorts", "private", size, DType.INT16, CACHE_LINE_BYTES)
        with k.loop(size // width, "vector") as vector:
            offset = vector * width + lanes(width)
            memory.store(offset, block.memory.load(block.address(zero, zero) + offset))
        return Matrix(memory, lambda at, n: at * tile.columns + n * tile.group)

    def _stored(self, panels: Memory, block: Index) -> Matrix:
        tile = self.tile
        start = self.panel_start + block * tile.depth * tile.columns
        return Matrix(panels, lambda at, n: start + at * tile.columns + n * tile.group)

    def _accumulate(self, sums: Sums, weights: Matrix, block: Index, number: Index) -> None:
        tile, k, problem = self.tile, self.k, self.problem
        run = problem.dense_run if is_multiple(tile.depth, problem.dense_run) else tile.depth
        length = (problem.k - block * run).at_most(run) if isinstance(problem.k, Dim) else run
        with k.loop(tile.depth // run, "run") as outer:

            def left(row: Index, depth: Index) -> Index:
                # Rows past the end repeat the last one, which costs less than a branch.
                m = ((self.first_tile + number) * tile.rows + row).at_most(problem.m - 1)
                depth += block * tile.depth + outer * run
                return self.lhs.offset(problem.lhs_at(self.batch, m, depth)[0])

            # The tiles that use a block each fetch their share of the next.
            share = ceil_div(tile.columns, tile.tiles)
            start = self.panel_start + (block + 1) * tile.depth * tile.columns
            start += (number * tile.depth + outer * run) * share
            uncached = None if _is_recurrent(k.region) else self.panels
            ahead = uncached and Ahead(uncached, start, share * tile.group)
            lhs = Matrix(k.memory(self.lhs.slot), left)
            sums.add_product(lhs, weights.moved(outer * run), length, ahead)

    def _fetch_epilogue(self, first_row: Index) -> None:
        tile, problem = self.tile, self.problem
        step = CACHE_LINE_BYTES // graph.dtype_of(self.k.region.dispatch.results[0]).itemsize
        with self.k.loop(tile.rows, "row") as row:
            for column in range(0, tile.columns, step):
                n = self.panel * tile.columns + column
                self.k.prefetch_stored(problem.result_at(self.batch, first_row + row, n))

    def _finish(self, kept: Matrix, first_row: Index) -> None:
        """From memory, the epilogue can be a loop: one copy of its code compiles much faster."""
        tile, problem = self.tile, self.problem
        # Whole half vectors cost less than masks.
        width = tile.width // 2 if problem.n % tile.width * 2 == tile.width else tile.width
        with self.k.loops([tile.rows, tile.columns // width]) as (row, vector):
            column = vector * width + lanes(width)
            m, n = first_row + row, self.panel * tile.columns + column
            inside = Mask.below(m, problem.m) & Mask.below(n, problem.n)
            value = kept.memory.load(kept.address(row, column))
            self.k.store(problem.result_at(self.batch, m, n), value, inside)


def tiles_in_an_item(row_tiles: int, most: int, panels: int, device: DeviceDescription) -> int:
    """The `most` that stay in the cache, unless fewer keep the cores more evenly busy."""

    def longest_core(tiles: int) -> float:
        return ceil_div(panels * ceil_div(row_tiles, tiles), device.compute_units) * (tiles + 0.5)

    return min(range(1, max(min(row_tiles, most), 1) + 1), key=longest_core)


def _is_recurrent(region: Region) -> bool:
    """Whether a loop uses its weights again and again, while they stay in the cache."""
    weights = graph.spec_of(contraction_of(region.anchor).rhs)
    is_looped = isinstance(region.dispatch.parent_op(), graph.WhileOp)
    return is_looped and typical(weights.nbytes) <= 2 * CACHED_BYTES


def _may_have_one_row(problem: Contraction) -> bool:
    return isinstance(problem.m, Dim) and lowest(problem.m) <= 1


def _groups(problem: Contraction) -> tuple[int, ...]:
    """How many of its values one instruction may multiply."""
    dtype = graph.dtype_of(problem.lhs)
    return (2,) if dtype is DType.BFLOAT16 else (4, 2) if dtype.itemsize == 1 else ()


def multiplies_bytes_as_shorts(device: DeviceDescription) -> bool:
    return "x86" in device.features and {"int8_dot", "avx_vnni"}.isdisjoint(device.features)


def _group(region: Region, device: DeviceDescription) -> int:
    problem = contraction_of(region.anchor)
    if problem.sum_dtype.is_integer:
        group = 2 if multiplies_bytes_as_shorts(device) else 4
    else:
        group = 2 if _groups(problem) and "bf16_dot" in device.features else 1
    return group if region.has_constant_weights and problem.run % group == 0 else 1


def _block_depth(problem: Contraction, limit: int, group: int) -> int:
    """Whole runs, or equal parts of one, so that addresses advance evenly within a block."""
    run = problem.dense_run
    if isinstance(run, Dim):
        return limit
    if run <= limit:
        return run * max(divisors(problem.k // run, limit // run))
    depth = group * max(divisors(run // group, limit // group), default=0)
    return depth if 4 * depth >= limit else run
