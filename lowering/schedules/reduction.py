"""Parallel reductions over any axes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ..codegen.coordinates import Coordinates, Mask, flatten, interleave, unflatten
from ..codegen.index import Index, lanes
from ..codegen.region_kernel import RegionKernel
from ..codegen.values import Value
from ..region import Region
from .base import Launches, Schedule, ceil_div
from .spread import fitting_width
from .team import Team, team_sizes

LONGEST_CHAIN = 1024
"""Steps in one running sum. Longer ones lose accuracy, and leave the device idle."""
COLUMNS_IN_A_GROUP = 16


@dataclass(frozen=True)
class Reduction(Schedule):
    """Lanes run along the input's last axis, whether that is reduced or kept.

    With several `parts`, a first kernel reduces each part, and a second one combines them.
    """

    name = "reduction"
    width: int
    threads: int
    teams: int
    parts: int = 1

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.ReduceOp) and bool(region.anchor.axes)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        op = cast(graph.ReduceOp, region.anchor)
        shape, results = graph.shape_of(op.input), op.spec.size
        length = math.prod(shape) // results
        if _reduces_last_axis(op):
            width = fitting_width(length, device)
            steps = ceil_div(length, width)
            threads, teams = team_sizes(device, results, steps)
        else:
            width, steps = fitting_width(shape[-1], device), length
            threads, teams = team_sizes(device, results // width, steps)
            while teams < min(COLUMNS_IN_A_GROUP, shape[-1] // width) and threads > 1:
                threads, teams = threads // 2, teams * 2  # so that neighbours read neighbours
        chain = LONGEST_CHAIN if device.kind == "cpu" else LONGEST_CHAIN // 16
        return cls(width, threads, teams, ceil_div(steps, threads * chain))

    def emit(self, launches: Launches) -> None:
        op = cast(graph.ReduceOp, launches.region.anchor)
        spec, shape = op.spec, graph.shape_of(op.input)
        inner = [shape[axis] for axis in op.axes]
        length = math.prod(inner)
        each = min(length, ceil_div(length, self.parts * self.width) * self.width)
        partials = launches.scratch((*spec.shape, self.parts), spec.dtype.widened)
        neutral = graph.neutral_element(op.kind, spec.dtype)

        with launches.kernel() as k:

            def element(at: Coordinates, part: Index, position: Index, mask: Mask) -> Value:
                position = part * each + position
                source = interleave(at, unflatten(position, inner), op.axes)
                return k.load(op.input, source, mask & Mask.below(position, length), neutral)

            at, part, value, mask = self._reduce(k, op, self.parts, each, element)
            if self.parts == 1:
                k.store(at, value, mask)
                return
            k.memory(partials).store(flatten((*at, part), partials.spec.shape), value, mask)

        with launches.kernel("combine_parts") as k:

            def partial(at: Coordinates, _: Index, position: Index, mask: Mask) -> Value:
                return k.memory(partials).load(flatten((*at, position), partials.spec.shape), mask)

            at, _, value, mask = self._reduce(k, op, 1, self.parts, partial)
            k.store(at, value, mask)

    def _reduce(
        self,
        k: RegionKernel,
        op: graph.ReduceOp,
        parts: int,
        length: int,
        element: Callable[[Coordinates, Index, Index, Mask], Value],
    ) -> tuple[Coordinates, Index, Value, Mask]:
        """Gives a team each part of each result. Returns both, the value, and who stores it."""
        along = _reduces_last_axis(op)
        width, result_width = (self.width, 1) if along else (1, self.width)
        *outer, row = op.spec.shape or [1]
        tasks = [parts, *outer, ceil_div(row, result_width)]
        team = Team.launch(k, math.prod(tasks), self.threads, self.teams, neighbours_share=along)
        part, *rest, vector = unflatten(team.task, tasks)
        last = vector * result_width + lanes(result_width)
        at = (*rest, last)[: op.spec.rank]
        valid = Mask.below(team.task, math.prod(tasks)) & Mask.below(last, row)
        value = team.reduce(
            op.kind,
            op.spec.dtype,
            length,
            lambda position, mask: element(at, part, position, mask & valid),
            width,
            result_width,
        )
        return at, part, value, valid & Mask.below(team.member, 1)


def _reduces_last_axis(op: graph.ReduceOp) -> bool:
    return op.axes[-1] == graph.spec_of(op.input).rank - 1 or op.spec.size == 1
