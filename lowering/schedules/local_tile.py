"""The contraction for any GPU: a work-group multiplies tiles that it stages in local memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from ...dialects import graph
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ..codegen.builder import Tile
from ..codegen.coordinates import Mask, flatten, unflatten
from ..codegen.index import Index, lanes
from ..codegen.memory import Memory
from ..codegen.region_kernel import RegionKernel
from ..codegen.values import Value
from ..region import Region
from .base import Launches, PackingSchedule, ceil_div, power_of_two_above
from .contraction import Contraction, contraction_of, is_float_contraction

WIDTH = 4
PANEL_COLUMNS = 128
SKEW = 4
"""Extra elements in each row of a staged tile, so that a column spreads over the memory banks."""


@dataclass(frozen=True)
class LocalTile(PackingSchedule):
    """A work-group computes `rows` × `columns`, and each work-item `item_rows` × `item_columns`.

    While one slab of `depth` values of k is multiplied, the next is on its way through registers
    into the other half of local memory.
    """

    name = "local_tile"
    rows: int
    columns: int
    depth: int
    item_rows: int
    item_columns: int

    @property
    def threads(self) -> int:
        return self.rows // self.item_rows * (self.columns // self.item_columns)

    @property
    def local_bytes(self) -> int:
        return 2 * 4 * self.depth * (self.rows + self.columns + 2 * SKEW)

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_float_contraction(region)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        problem = contraction_of(region.anchor)
        fitting = [
            tile
            for tile in (cls(*sizes) for sizes in CANDIDATES)
            if tile.threads <= device.max_group_size and tile.local_bytes <= device.local_memory
        ]
        return min(fitting, key=lambda tile: tile._cost(problem, device), default=None)

    def _cost(self, problem: Contraction, device: DeviceDescription) -> float:
        """Issue slots on the busiest compute unit, for each value of k."""
        groups = problem.batch * ceil_div(problem.m, self.rows) * ceil_div(problem.n, self.columns)
        in_item = self.item_rows * self.item_columns + 2 * (self.item_rows + self.item_columns)
        in_item += 12 * (self.rows + self.columns) / self.threads
        threads = ceil_div(groups, device.compute_units) * self.threads
        return max(threads, 192 + threads / 2) * in_item  # few threads cannot hide latency

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        problem = contraction_of(region.anchor)
        return problem.as_panels(weights, self.panel_columns(problem))

    def panel_columns(self, problem: Contraction) -> int:
        """The same for most tiles, so that programs for other input shapes share packed weights."""
        return math.lcm(self.columns, min(PANEL_COLUMNS, power_of_two_above(problem.n)))

    def emit(self, launches: Launches) -> None:
        sizes = self.depth, self.item_rows, self.item_columns
        self.require(all(n % WIDTH == 0 for n in sizes), "depth and items should be multiples of 4")
        divides = self.rows % self.item_rows == self.columns % self.item_columns == 0
        self.require(divides, "a work-item's tile should divide the work-group's")
        with launches.kernel() as k:
            _Group(self, k, contraction_of(launches.region.anchor)).emit()


CANDIDATES = [
    (128, 128, 8, 8, 8),
    (128, 64, 16, 8, 8),
    (64, 64, 16, 8, 4),
    (64, 64, 16, 4, 4),
    (128, 32, 16, 4, 4),
    (32, 32, 16, 4, 4),
    (64, 16, 16, 4, 4),
    (16, 32, 16, 4, 4),
]


class _Slabs:
    """One operand's way from global memory to registers. It is staged with k as the slow axis."""

    def __init__(
        self,
        k: RegionKernel,
        item: Index,
        name: str,
        shape: tuple[int, int],
        along_k: bool,
        width: int,
        read: Callable[[Index, Index], Value],
    ) -> None:
        """`read(k, position)` gives the operand, with `width` lanes along k or along the other."""
        self.k, self.item, self.along_k, self.width, self.read = k, item, along_k, width, read
        self.depth, self.size = shape
        self.shape = 2, self.depth, self.size + SKEW
        self.local = Memory.allocate(
            k, name, "local", 2 * self.depth * self.shape[2], DType.FLOAT32
        )
        self.vectors = self.depth * self.size // width
        zeros = k.constant(0, DType.FLOAT32).splat(width)
        self.in_flight = k.tile(f"next_{name}", zeros, ceil_div(self.vectors, k.group_size))

    def fetch(self, slab: Index) -> None:
        with self.k.loop(self.in_flight.shape[0], unroll=True) as turn:
            depth, position, has_work = self._share(turn, lanes(self.width))
            with self.k.when(has_work):
                self.in_flight[turn] = self.read(slab * self.depth + depth, position)

    def stash(self, half: Index) -> None:
        with self.k.loop(self.in_flight.shape[0], unroll=True) as turn:
            value = self.in_flight[turn]
            parts = [
                (Index(lane), value.extract(lane)) for lane in range(self.width * self.along_k)
            ]
            for lane, part in parts or [(lanes(self.width), value)]:
                depth, position, has_work = self._share(turn, lane)
                self.local.store(flatten((half, depth, position), self.shape), part, has_work)

    def fragment(self, half: Index, depth: Index, start: Index) -> Value:
        return self.local.load(flatten((half, depth, start + lanes(WIDTH)), self.shape))

    def _share(self, turn: Index, lane: Index) -> tuple[Index, Index, Mask]:
        vector = turn * self.k.group_size + self.item
        slow, fast = divmod(vector, (self.depth if self.along_k else self.size) // self.width)
        fast = fast * self.width + lane
        return *((fast, slow) if self.along_k else (slow, fast)), Mask.below(vector, self.vectors)


class _Group:
    """The code of one work-group."""

    def __init__(self, tile: LocalTile, k: RegionKernel, problem: Contraction) -> None:
        self.tile, self.k, self.problem = tile, k, problem
        grid = problem.batch, ceil_div(problem.m, tile.rows), ceil_div(problem.n, tile.columns)
        (self.batch, band, self.panel), self.item = k.grid(grid, tile.threads)
        self.first_row, self.first_column = band * tile.rows, self.panel * tile.columns

        # Items lie in patches of 4 × 8, so that those that run together read few distinct values.
        self.down, self.across = tile.rows // tile.item_rows, tile.columns // tile.item_columns
        tall, wide = (4, 8) if self.down % 4 == self.across % 8 == 0 else (1, 1)
        y, x, dy, dx = unflatten(self.item, (self.down // tall, self.across // wide, tall, wide))
        self.y, self.x = y * tall + dy, x * wide + dx

    def emit(self) -> None:
        tile, k, problem = self.tile, self.k, self.problem
        lhs, rhs = self._lhs_slabs(), self._rhs_slabs()
        zeros = k.constant(0, DType.FLOAT32).splat(WIDTH)
        sums = k.tile("sum", zeros, tile.item_rows, tile.item_columns // WIDTH)
        slabs = ceil_div(problem.k, tile.depth)

        for operand in lhs, rhs:
            operand.fetch(Index())
            operand.stash(Index())
        with k.loop(slabs, "slab") as slab:
            k.barrier()
            for operand in (lhs, rhs) if slabs > 1 else ():
                operand.fetch((slab + 1).at_most(slabs - 1))
            with k.loop(tile.depth, "k", unroll=True) as depth:
                self._multiply(sums, lhs, rhs, slab % 2, depth)
            for operand in (lhs, rhs) if slabs > 1 else ():
                operand.stash((slab + 1) % 2)

        with k.loops(sums.shape, unroll=True) as (row, vector):
            m = self.first_row + self._row(row // WIDTH) + row % WIDTH
            n = self.first_column + self._column(vector) + lanes(WIDTH)
            inside = Mask.below(m, problem.m) & Mask.below(n, problem.n)
            k.store(problem.result_at(self.batch, m, n), sums[row, vector], inside)

    def _row(self, block: Index) -> Index:
        return (block * self.down + self.y) * WIDTH

    def _column(self, vector: Index) -> Index:
        return (vector * self.across + self.x) * WIDTH

    def _multiply(self, sums: Tile, lhs: _Slabs, rhs: _Slabs, half: Index, depth: Index) -> None:
        k, (rows, vectors) = self.k, sums.shape
        right = k.tile("right", k.constant(0, DType.FLOAT32).splat(WIDTH), vectors)
        with k.loop(vectors, unroll=True) as vector:
            right[vector] = rhs.fragment(half, depth, self._column(vector))
        with k.loop(rows // WIDTH, unroll=True) as block:
            left = lhs.fragment(half, depth, self._row(block))
            for lane in range(WIDTH):
                with k.loop(vectors, unroll=True) as vector:
                    at = block * WIDTH + lane, vector
                    sums[at] = left.extract(lane).apply("mad", right[vector], sums[at])

    def _lhs_slabs(self) -> _Slabs:
        tile, k, problem = self.tile, self.k, self.problem

        def read(depth: Index, row: Index) -> Value:
            m = (self.first_row + row).at_most(problem.m - 1)
            at, inside = problem.lhs_at(self.batch, m, depth)
            return k.load(problem.lhs, at, inside & Mask.below(depth, problem.k), fill=0)

        width = WIDTH if problem.run % WIDTH == 0 else 1
        return _Slabs(k, self.item, "lhs", (tile.depth, tile.rows), True, width, read)

    def _rhs_slabs(self) -> _Slabs:
        tile, k, problem = self.tile, self.k, self.problem

        def read(depth: Index, column: Index) -> Value:
            inside, n = Mask.below(depth, problem.k), self.first_column + column
            if not tile.packed:
                at = problem.rhs_at(self.batch, depth, n)
                return k.load(problem.rhs, at, inside & Mask.below(n, problem.n), fill=0)
            columns = tile.panel_columns(problem)
            panel, part = divmod(self.panel, columns // tile.columns)
            at = self.batch, panel, depth, part * tile.columns + column
            address = flatten(at, problem.panels_shape(columns))
            value = problem.packed_panels(k, columns).load(address, inside)
            return value if inside.always else k.condition(inside).select(value, 0)

        along_k = not tile.packed and not problem.rhs_runs_along_n()
        length = problem.run if along_k else problem.n
        width = WIDTH if tile.packed or length % WIDTH == 0 else 1
        return _Slabs(k, self.item, "rhs", (tile.depth, tile.columns), along_k, width, read)
