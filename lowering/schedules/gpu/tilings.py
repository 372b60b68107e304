"""The ways to cut a contraction into tiles on a GPU."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

from ....dialects.kernel import CHUNK_BYTES, LINE_BYTES, WARP
from ....support.device import BYTE_DOTS, DeviceDescription
from ....support.dtypes import DType
from ..base import ceil_div
from .staged_tiles import Layout
from .sums import PlainSums, RowSums, Sums, WarpSums, WideSums

MOST_THREADS = 256
OTHER_REGISTERS = 32
"""For counters, pointers and the like."""


@dataclass(frozen=True)
class Sizes:
    batch: int
    m: int
    n: int
    k: int
    dtype: DType
    rhs: Literal["packed", "wide", "deep"]
    """Whether the right operand is laid out to order, or has its neighbours along n or along k."""
    tf32: bool
    has_open_k: bool = False
    """The sizes are typical ones, so an open k may take any number of steps."""

    @property
    def possible_units(self) -> list[type[Sums]]:
        if self.dtype is not DType.FLOAT32:
            takes_rows = self.dtype.is_half and self.rhs != "wide"
            return [PlainSums, *([RowSums] if takes_rows else []), WarpSums, WideSums]
        return [PlainSums, WarpSums] if self.tf32 and self.rhs != "wide" else [PlainSums]

    def is_wide(self, unit: type[Sums]) -> bool:
        if self.dtype.is_integer:  # bytes are multiplied in words along k
            return False
        return unit is PlainSums if self.rhs == "packed" else self.rhs == "wide"


@dataclass(frozen=True)
class Tiling:
    """A work-group computes `rows` × `columns`, and each of its teams `team_rows` × `team_columns`.

    A team multiplies `depth` values of k at a step, while later steps fill other `stages` of
    local memory. For a small result, k is shared out: among `slices` of teams within a group, and
    among `parts` that a second kernel adds up. For a large one, so many `workers` take the tiles in
    turn, and each fetches the start of its next tile before it stores the last.
    """

    rows: int
    columns: int
    team_rows: int
    team_columns: int
    depth: int
    stages: int
    slices: int = 1
    parts: int = 1
    workers: int = 0

    def threads(self, unit: type[Sums]) -> int:
        teams = self.rows // self.team_rows * (self.columns // self.team_columns)
        return self.slices * teams * unit.TEAM

    def steps(self, sizes: Sizes) -> int:
        return ceil_div(sizes.k, self.parts * self.slices * self.depth)

    def ahead(self, unit: type[Sums], sizes: Sizes) -> int:
        """How many steps are fetched before their turn."""
        steps = self.steps(sizes)
        are_all_held = steps <= self.stages and not sizes.has_open_k
        return steps if are_all_held else self.stages - 1 - unit.IS_BACKGROUND

    @property
    def slice_elements(self) -> int:
        """The sums that the slices exchange."""
        return self.slices * self.rows * self.columns if self.slices > 1 else 0

    def layouts(self, unit: type[Sums], sizes: Sizes) -> tuple[Layout, Layout]:
        length = self.slices * self.depth
        stages = self.stages if sizes.has_open_k else min(self.stages, self.steps(sizes))
        lhs = unit.lhs_layout(self.rows, length, sizes.dtype, self.depth, stages)
        if sizes.is_wide(unit):
            return lhs, unit.wide_layout(
                length, self.columns, sizes.dtype, self.team_columns, stages
            )
        return lhs, unit.rhs_layout(self.columns, length, sizes.dtype, self.depth, stages)

    def local_bytes(self, unit: type[Sums], sizes: Sizes) -> int:
        lhs, rhs = self.layouts(unit, sizes)
        staged_tiles, exchanged = lhs.nbytes + rhs.nbytes, 4 * self.slice_elements
        return (
            max(staged_tiles, exchanged) if lhs.dtype is DType.FLOAT32 else staged_tiles + exchanged
        )

    def registers(self, unit: type[Sums], sizes: Sizes, device: DeviceDescription) -> int:
        """Of a work-item: an estimate, fitted to where AMD's and Intel's compilers spill."""
        sums = self.team_rows * self.team_columns // unit.TEAM
        staged = (self.rows + self.columns) * self.slices * self.depth
        fetched = staged * unit.staged_dtype(sizes.dtype).itemsize // 4 // self.threads(unit)
        operands = (self.team_rows + self.team_columns) // 2
        if unit is RowSums:  # all of a step's products are unrolled
            operands += operands * self.depth // 16
        elif sizes.dtype.is_integer:
            is_unpacked = set(BYTE_DOTS).isdisjoint(device.features)  # into a register each
            operands *= 4 if is_unpacked else self.depth // 8
        return sums + 2 * fetched + operands + OTHER_REGISTERS

    def fits(self, unit: type[Sums], sizes: Sizes, device: DeviceDescription) -> bool:
        has_threads = self.threads(unit) <= device.max_group_size
        return has_threads and self.local_bytes(unit, sizes) <= device.local_memory


def packed_length(length: int, dtype: DType) -> int:
    """Padded to whole chunks."""
    return length + -length % (8 if dtype.is_float else CHUNK_BYTES)


def possible_tilings(sizes: Sizes, device: DeviceDescription) -> list[tuple[type[Sums], Tiling]]:
    """On tensor cores, if any can be used."""
    units = [unit for unit in sizes.possible_units if unit.FEATURES and unit.is_on(device)]
    found = [(unit, t) for unit in units or [PlainSums] for t in _tilings(unit, sizes, device)]
    if not device.registers:
        return found
    needs = [tiling.registers(unit, sizes, device) for unit, tiling in found]
    most = max(device.registers, min(needs, default=0))
    return [each for each, need in zip(found, needs) if need <= most]


_TEAM_TILES: dict[type[Sums], list[tuple[int, int]]] = {
    PlainSums: [(64, 32), (32, 64), (32, 32), (16, 32), (32, 16), (16, 16), (8, 32), (8, 16)],
    WarpSums: [(64, 64), (64, 32), (32, 64), (32, 32), (16, 32), (32, 16), (16, 16)],
    RowSums: [(64, 32), (32, 64), (32, 32), (16, 32), (32, 16), (16, 16)],
    WideSums: [
        *product([64], (16, 32, 64, 96, 128, 144, 160, 192, 224, 256)),
        *product([128], (32, 64, 96, 128, 144)),
    ],
}


def _tilings(unit: type[Sums], sizes: Sizes, device: DeviceDescription) -> Iterator[Tiling]:
    """Those that fit the device, and are not far larger than the problem."""
    staged = unit.staged_dtype(sizes.dtype)
    depths = [line // staged.itemsize for line in LINE_BYTES]
    depths = [depth for depth in depths if depth < 2 * sizes.k] or depths[:1]
    if not device.registers:
        depths = depths[-2:]
    elif staged is not DType.FLOAT32:  # the longest lines of narrow elements always spill
        depths = depths[:2]
    counts = (2, 3, 4, 5, 6, 8) if "async_copy" in device.features else (2,)
    for (tall, wide), down, across in product(_TEAM_TILES[unit], (1, 2, 4), (1, 2, 4)):
        rows, columns = tall * down, wide * across
        if rows > max(2 * sizes.m - 1, unit.ROWS) or columns > max(2 * sizes.n - 1, 16):
            continue
        if unit is PlainSums and columns < WARP <= sizes.n // 2:  # it would read half cache lines
            continue
        groups = sizes.batch * ceil_div(sizes.m, rows) * ceil_div(sizes.n, columns)
        spare = device.compute_units // groups
        all_slices = (1, 2, 4, 8) if groups < 4 * device.compute_units else (1,)
        all_parts = {1, *(min(n, 64) for n in (spare, 2 * spare) if spare > 1)}
        for depth, slices, parts in product(depths, all_slices, sorted(all_parts)):
            steps = ceil_div(sizes.k, depth * slices * parts)
            is_idle = sizes.k <= max(steps * slices * (parts - 1), slices - 1) * depth
            if is_idle or down * across * slices * unit.TEAM > MOST_THREADS:
                continue
            for stages in sorted({n if sizes.has_open_k else min(n, steps) for n in counts}):
                tiling = Tiling(rows, columns, tall, wide, depth, stages, slices, parts)
                if tiling.ahead(unit, sizes) > 0 and tiling.fits(unit, sizes, device):
                    yield tiling
