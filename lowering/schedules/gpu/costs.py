"""Models of the cycles that tiled kernels take. Their constants were fitted on an H100."""

import math
from dataclasses import dataclass

from ....dialects.kernel import CHUNK_BYTES, WARP
from ....support.device import DeviceDescription
from ..base import ceil_div
from .sums import PlainSums, RowSums, Sums, WarpSums, WideSums
from .tilings import Sizes, Tiling

NVIDIA_REGISTERS, NVIDIA_REGISTER_FILE = 255, 65536
MEMORY_LATENCY = 860
BARRIER = 80
START = 4700
"""From a work-group's launch to its first step, and from its last step to its end."""
SECOND_KERNEL = 17000


@dataclass(frozen=True)
class _Speed:
    products: float
    """Multiply-adds in a cycle of one compute unit."""
    row_reads: float
    column_reads: float
    """Cycles of local memory for each row or column of a team, at one value of k."""
    registers: float
    """For each sum, with the operands that feed it."""
    attention: float
    """Like `products`, with a softmax between them."""


_SPEEDS: dict[type[Sums], _Speed] = {
    PlainSums: _Speed(103, 1 / 13.5, 1 / 6.8, 1.5, 93),
    WarpSums: _Speed(1320, 1 / 116, 1 / 116, 1.5, 470),
    RowSums: _Speed(512, 1 / 64, 1 / 64, 2, 200),  # estimates, which were never timed
    WideSums: _Speed(2300, 1 / 59, 1 / 59, 1.1, 900),
}


def contraction_cycles(
    unit: type[Sums],
    tile: Tiling,
    sizes: Sizes,
    device: DeviceDescription,
    most_together: int | None = None,
) -> float:
    """A compute unit is bound by the work of all its groups, or by the waits of each in turn."""
    speed, size = _SPEEDS[unit], unit.staged_dtype(sizes.dtype).itemsize
    threads, steps, ahead = tile.threads(unit), tile.steps(sizes), tile.ahead(unit, sizes)
    tiles = sizes.batch * ceil_div(sizes.m, tile.rows) * ceil_div(sizes.n, tile.columns)
    groups = ceil_div(tile.parts * tiles, device.compute_units)
    sums, local_bytes = tile.team_rows * tile.team_columns, tile.local_bytes(unit, sizes)
    together = min(groups, most_together or _resident(unit, threads, sums, local_bytes, device))

    bytes_factor = size / (4 if unit is PlainSums else 2)
    length, area = tile.depth * tile.slices, tile.rows * tile.columns
    products = area * length / speed.products * bytes_factor
    column_reads = tile.team_columns * (tile.team_rows / unit.ROWS if unit is WideSums else 1)
    reads = tile.team_rows * speed.row_reads + column_reads * speed.column_reads
    reads *= threads // unit.TEAM * tile.depth * min(bytes_factor, 1)
    rhs_lines = tile.depth * ceil_div(tile.columns, WARP) if unit is PlainSums else tile.columns
    lines = (tile.rows + rhs_lines) * tile.slices
    chunks = (tile.rows + tile.columns) * length * size / CHUNK_BYTES
    products += chunks / 16 if unit is PlainSums else 0  # copies compete for the same issue slots
    # The three overlap, but not fully, and less so among few work-items.
    step = math.cbrt(products**3 + reads**3 + lines**3) * (1 + 36 / (together * threads))
    has_short_stores = unit is WideSums and tile.team_columns % 32 != 0
    stores = (0.45 if has_short_stores else 0.35) * area * tile.slices
    work = groups * (steps * step + stores) + 1.8 * together * ahead * lines

    wait = math.hypot(
        BARRIER + 3 * chunks / threads, MEMORY_LATENCY / ahead if ahead < steps else 0
    )
    waits = ceil_div(groups, together) * (steps * wait + START)
    combining = SECOND_KERNEL + 0.12 * groups * area if tile.parts > 1 else 0
    return math.hypot(work, waits) + combining


@dataclass(frozen=True)
class AttentionShape:
    """Of one work-group, and how many of them there are."""

    groups: int
    teams: int
    team_rows: int
    keys: int
    steps: int
    depth: int
    width: int
    local_bytes: int
    is_ragged: bool
    """Whether keys end within a line of local memory, which makes their fetch slower."""


def attention_cycles(unit: type[Sums], shape: AttentionShape, device: DeviceDescription) -> float:
    threads, rows = shape.teams * unit.TEAM, shape.teams * shape.team_rows
    groups, sums = ceil_div(shape.groups, device.compute_units), shape.keys + shape.width
    resident = _resident(unit, threads, shape.team_rows * sums, shape.local_bytes, device)

    elements = shape.keys * (shape.depth + shape.width)
    reads = shape.teams * elements * _SPEEDS[unit].column_reads / 2.5
    step = (
        rows * (elements / _SPEEDS[unit].attention + 0.04 * shape.width) + reads + 1.5 * shape.keys
    )
    if shape.is_ragged:
        step += 0.1 * elements / shape.teams
    alone = shape.steps * (2 * BARRIER + 0.7 * step * max(1, 4 * WARP / threads)) + START
    # A group's teams keep in step, so only another group can multiply during their softmax.
    together = groups * shape.steps * step * (1 + 0.3 / min(resident, groups))
    return math.hypot(together, ceil_div(groups, resident) * alone)


def _resident(
    unit: type[Sums], threads: int, team_sums: int, local_bytes: int, device: DeviceDescription
) -> int:
    """How many work-groups a compute unit holds. A portable limit is usually half of a unit's."""
    wanted = round(team_sums / unit.TEAM * _SPEEDS[unit].registers) + 36
    registers = min(wanted, device.registers or NVIDIA_REGISTERS) * threads
    local_memory = device.local_memory * (1 if "shuffle" in device.features else 2)
    by_registers = (device.register_file or NVIDIA_REGISTER_FILE) // registers
    return max(1, min(local_memory // (local_bytes + 1024), by_registers))
