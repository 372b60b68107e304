"""Attention on a GPU, as in FlashAttention: its tiles, and how they are chosen.

`attention_group.py` has the loop nest. Scores stay in registers, so memory is linear in the length.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Self, cast

from ....dialects import graph
from ....dialects.kernel import LINE_BYTES
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import highest, typical
from ...codegen.key_ranges import is_ranged
from ...region import Region
from ...resident import required_group_size
from ..base import Launches, Schedule, ceil_div
from .attention_group import AttentionGroup
from .costs import AttentionShape, attention_cycles
from .staged_tiles import Layout
from .sums import PlainSums, Sums, WarpSums, WideSums

MOST_SUMS = 128
"""Of the result, in the registers of one work-item."""
MOST_FETCHED = 8
"""Values that a work-item holds on their way to local memory, where registers are limited."""
MANY_ROWS = 1536
"""Queries for each compute unit."""
REGISTERS_FOR_A_SUM = 4
"""With its operands, their addresses and what is fetched ahead, where registers are limited."""


@dataclass(frozen=True)
class TiledAttention(Schedule):
    """Each of a work-group's `teams` takes `rows` queries through the keys, `keys` at a step.

    Values that are too wide for the registers are shared out among groups, `columns` to each.
    `overlap` runs one step's second product during the next one's softmax, where that is possible.
    In local memory, heads are padded to a `multiple` of elements.
    """

    SUMS: ClassVar[type[Sums]]
    rows: int
    teams: int
    keys: int
    columns: int = 0
    stages: int = 2
    overlap: int = 0
    multiple: int = 16

    @property
    def holds_weights(self) -> bool:
        """Whether they go from one product to the next in registers."""
        return bool(self.SUMS.FEATURES) and self.keys.bit_count() == 1

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        return isinstance(op, graph.AttentionOp) and bool(attention_schedules(op, device))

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
        self.require(unit.is_on(device), f"the device lacks {' or '.join(unit.FEATURES)}")
        divides = self.rows % unit.ROWS == self.keys % 16 == 0
        self.require(divides, f"rows should be a multiple of {unit.ROWS}, and keys of 16")
        self.require(self.columns % 16 == 0, "columns should be a multiple of 16")
        self.require(self.multiple in (16, 32), "multiple should be 16 or 32")
        self.require(self.stages <= 2, "there should be one stage or two")
        self.require(self.fits(op, device), "it exceeds the device's limits")
        with launches.kernel() as k:
            AttentionGroup(self, k, device, op).emit()

    def can_overlap(self, op: graph.AttentionOp) -> bool:
        has_steps = self.stages == 2 and highest(graph.shape_of(op.key)[-2]) > self.keys
        return self.SUMS.IS_BACKGROUND and self.holds_weights and has_steps

    def layouts(self, op: graph.AttentionOp, device: DeviceDescription) -> list[Layout]:
        """Of the queries, keys, values and weights."""
        unit, dtype, rows = self.SUMS, op.spec.dtype, self.rows * self.teams
        *_, count, depth = graph.shape_of(op.key)
        depth, width = (n + -n % self.multiple for n in (depth, self.columns or op.spec.shape[-1]))
        longest = LINE_BYTES[-1] // unit.staged_dtype(dtype).itemsize
        stages = self.stages if highest(count) > self.keys else 1
        if self.holds_weights:  # which pass through local memory only in the portable spelling
            weights = Layout(
                rows if "ptx" not in device.features else 0, self.keys, self.keys, dtype, 0
            )
        else:
            weights = unit.lhs_layout(rows, self.keys, dtype, math.gcd(self.keys, longest), 1)
        return [
            unit.lhs_layout(rows, depth, dtype, math.gcd(depth, longest), 1),
            unit.rhs_layout(self.keys, depth, dtype, math.gcd(depth, longest), stages),
            unit.wide_layout(self.keys, width, dtype, width, stages),
            weights,
        ]

    def fits(self, op: graph.AttentionOp, device: DeviceDescription) -> bool:
        unit, layouts = self.SUMS, self.layouts(op, device)
        threads, width = self.teams * unit.TEAM, layouts[2].length
        local_bytes = sum(layout.nbytes for layout in layouts) + 4 * threads
        return (
            threads <= device.max_group_size
            and local_bytes <= device.local_memory
            and self.rows * width <= MOST_SUMS * unit.TEAM
            and width <= 256
        )

    def cost(self, op: graph.AttentionOp, device: DeviceDescription) -> float:
        (*batch, queries, width), layouts = op.spec.typical.shape, self.layouts(op, device)
        bands, parts = ceil_div(queries, self.rows * self.teams), ceil_div(width, layouts[2].length)
        keys = typical(graph.shape_of(op.key)[-2])
        if is_ranged(op):  # as if it were causal
            keys = min(keys, (keys + max(self.rows * self.teams, self.keys)) // 2)
        shape = AttentionShape(
            groups=math.prod(batch) * bands * parts,
            teams=self.teams,
            team_rows=self.rows,
            keys=self.keys,
            steps=ceil_div(keys, self.keys),
            depth=layouts[0].length,
            width=layouts[2].length,
            local_bytes=sum(layout.nbytes for layout in layouts),
            is_ragged=graph.shape_of(op.key)[-1] % 32 != 0,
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
    kinds = [kind for kind in matrix_kinds if kind.SUMS.is_on(device)]
    *rows, width = op.spec.typical.shape
    # For wide heads the largest tiles are the fastest, but leave units idle in a short launch.
    is_large = width > 64 and math.prod(rows) >= MANY_ROWS * device.compute_units
    has_room = is_large and WgmmaAttention in kinds
    most_sums = device.registers // REGISTERS_FOR_A_SUM or (192 if has_room else 160)
    narrower = [columns for columns in (256, 128, 64, 32, 16) if columns < width]
    # Each further part computes the scores again, and one stage leaves the fetches exposed.
    for columns, stages in product([0, *narrower], (2, 1)):
        found = [
            kind(kind.SUMS.ROWS * bands, teams, keys, columns, stages)
            for kind in kinds or [LocalAttention]
            for bands, teams, keys in product((1, 2, 4), (1, 2, 3, 4, 8), (16, 32, 64, 128))
            if teams * kind.SUMS.TEAM <= (384 if kind is WgmmaAttention else 256)
            and kind.SUMS.ROWS * bands * (keys + (columns or width)) <= most_sums * kind.SUMS.TEAM
        ]
        if device.registers:
            most = MOST_FETCHED * PlainSums.TEAM
            found = [each for each in found if each.keys * (columns or width) <= most * each.teams]
        if any(n > 32 and 0 < n % 32 <= 16 for n in (graph.shape_of(op.key)[-1], width)):
            # Longer lines of local memory gain more than their further products cost.
            found = [replace(x, multiple=32) if x.SUMS is WideSums else x for x in found]
        found += [replace(each, overlap=1) for each in found if each.can_overlap(op)]
        if fitting := [schedule for schedule in found if schedule.fits(op, device)]:
            threads = required_group_size(op)
            joining = [each for each in fitting if each.teams * each.SUMS.TEAM == threads]
            return sorted(joining or fitting, key=lambda schedule: schedule.cost(op, device))
    return []
