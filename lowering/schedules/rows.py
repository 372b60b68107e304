"""Softmax and the norms.

    for each row:                                   # a team each
        x = the row                                 # kept in registers, if it is short enough
        x -= max(x) or mean(x)
        scale = 1 / sum(exp(x)), or rsqrt(mean(x * x) + epsilon)
        store(epilogue(x * scale))                  # for a softmax, exp(x) * scale

One kernel makes all the passes, so a row comes from memory once.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph, host
from ...dialects.kernel import WARP
from ...support.device import DeviceDescription
from ...support.sizes import Dim, highest, typical_shape
from ..codegen.builder import Tile
from ..codegen.coordinates import Coordinates, Mask, interleave, unflatten
from ..codegen.index import Index
from ..codegen.memory import Memory
from ..codegen.region_kernel import RegionKernel
from ..codegen.values import Value
from ..region import Region, no_lowering
from .base import Launches, Schedule, ceil_div
from .spread import fitting_width
from .team import GROUP_SIZE, Team, team_sizes

Function = Callable[[Value], Value]

MOST_HELD = 64
"""Elements in the registers of a GPU's work-item."""
LONGEST_HELD_ROW = MOST_HELD * GROUP_SIZE
FEWEST_THREADS = 4
"""For a short row on a GPU. Fewer would fill only a part of each cache sector at a step."""
LONGEST_COPY = 8192
"""Elements in the private memory of a CPU's work-item."""


@dataclass(frozen=True)
class Rows(Schedule):
    """Softmax and the norms: a team of `threads` for each row, and `teams` in a work-group."""

    name = "rows"
    width: int
    threads: int
    teams: int

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        if not isinstance(op, graph.RowOp) or op.axis != op.spec.rank - 1:
            return False
        return not (isinstance(op, graph.SoftmaxOp) and _has_few_long_rows(op, device))

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.RowOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        shape = typical_shape(region.shape)
        length = shape[cast(graph.RowOp, region.anchor).axis]
        width, rows = fitting_width(length, device, region), math.prod(shape) // length
        fits_a_warp = WARP <= length // width <= WARP * MOST_HELD // width
        if "shuffle" in device.features and fits_a_warp and not host.is_resident(region.dispatch):
            return cls(width, WARP, min(4, ceil_div(rows, device.compute_units)))
        return cls(width, *team_sizes(region, device, rows, length // width, FEWEST_THREADS))

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        sizes = [(32, 1), (32, 2), (32, 8), (64, 2), (128, 1), (16, 8), (256, 1)]
        fitting = [(a, b) for a, b in sizes if a * b <= device.max_group_size]
        return [Rows(self.width, *each) for each in fitting if device.kind == "gpu"]

    def emit(self, launches: Launches) -> None:
        op = cast(graph.RowOp, launches.region.anchor)
        with launches.kernel() as k:
            row = _Row(self, k, launches.device, op)
            if not isinstance(op, graph.SoftmaxOp | graph.LayerNormOp | graph.RmsNormOp):
                raise no_lowering(op)
            if isinstance(op, graph.SoftmaxOp):
                peak = row.combine("max")
                scale = 1 / row.combine("add", change=lambda x: (x - peak).apply("exp"))
            else:
                # The mean comes first: one pass over x and x² cancels badly when the mean is large.
                mean = row.combine("add") / row.length if isinstance(op, graph.LayerNormOp) else 0
                variance = row.combine("add", lambda x: x * x, lambda x: x - mean) / row.length
                scale = (variance + op.epsilon).apply("rsqrt")
            row.store(scale)


def _has_few_long_rows(op: graph.RowOp, device: DeviceDescription) -> bool:
    """So that a work-group for each would leave most of a GPU idle."""
    *outer, length = op.spec.typical.shape
    is_few = 2 * math.prod(outer) < device.compute_units
    return device.kind == "gpu" and is_few and length > 4 * LONGEST_HELD_ROW


def _unchanged(x: Value) -> Value:
    return x


class _Row:
    """A team's row. One that is short enough is read once, and kept between the passes."""

    def __init__(
        self, rows: Rows, k: RegionKernel, device: DeviceDescription, op: graph.RowOp
    ) -> None:
        self.k, self.op, self.width, self.length = k, op, rows.width, op.spec.shape[op.axis]
        self._others = graph.without_axes(op.spec.shape, [op.axis])
        self._team = Team.launch(k, device, math.prod(self._others), rows.threads, rows.teams)
        self._exists = Mask.below(self._team.task, math.prod(self._others))
        self._change: Function = _unchanged
        self._is_filled, self._kept = False, cast(Tile | Memory | None, None)
        longest = highest(self.length)
        steps = ceil_div(longest, rows.threads * rows.width)
        is_fixed = not isinstance(self.length, Dim)
        if device.kind == "gpu" and is_fixed and steps * rows.width <= MOST_HELD:
            self._kept = k.tile("row", k.constant(0, op.spec.dtype).splat(rows.width), steps)
            self._team = dataclasses.replace(self._team, unroll=steps)
        elif device.kind == "cpu" and rows.threads == 1 and longest <= LONGEST_COPY:
            dtype = op.spec.dtype.widened
            self._kept = Memory.allocate(k, "row", "private", steps * rows.width, dtype)

    def combine(
        self, kind: graph.Combiner, term: Function = _unchanged, change: Function = _unchanged
    ) -> Value:
        """Combines a `term` of each element, after a `change` that lasts."""

        def element(position: Index, mask: Mask) -> Value:
            value = change(self._read(position, mask))
            if not self._is_filled or change is not _unchanged:
                self._keep(position, value)
            return term(value)

        total = self._team.reduce(kind, self.op.spec.dtype, self.length, element, self.width)
        self._is_filled, self._change = self._kept is not None, change
        return total

    def store(self, scale: Value) -> None:
        with self._team.share(self.length, self.width) as (position, mask):
            self.k.store(
                self._at(position), self._read(position, mask) * scale, mask & self._exists
            )

    def _at(self, position: Index) -> Coordinates:
        return interleave(unflatten(self._team.task, self._others), (position,), (self.op.axis,))

    def _read(self, position: Index, mask: Mask) -> Value:
        if self._kept is None or not self._is_filled:
            return self._change(self.k.load(self.op.input, self._at(position), mask & self._exists))
        if isinstance(self._kept, Tile):
            return self._kept[position // (self._team.size * self.width)]
        return self._kept.load(position)

    def _keep(self, position: Index, value: Value) -> None:
        if isinstance(self._kept, Tile):
            self._kept[position // (self._team.size * self.width)] = value
        elif self._kept is not None:
            self._kept.store(position, value)
