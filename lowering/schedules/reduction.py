"""Parallel reductions over any axes.

    for each result, and each of `parts` runs of its terms:     # a team each
        each member: total = reduce(every `threads`th term of the run)
        partial[result, part] = the members' totals, combined
    for each result:                                            # a second kernel, if parts > 1
        store(epilogue(reduce(partial[result])))

Splitting the terms fills a device where results are few, and keeps running sums short, which
keeps them accurate. Without atomics, every run gives the same bits.
"""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph, host
from ...dialects.kernel import WARP
from ...support.device import DeviceDescription
from ...support.sizes import Dim, is_at_most, maximum, minimum, typical
from ..codegen.coordinates import Coordinates, Mask, flatten, interleave, unflatten
from ..codegen.index import Index, lanes
from ..codegen.region_kernel import RegionKernel
from ..codegen.values import Value
from ..region import Region
from .base import Launches, Schedule, ceil_div
from .spread import fitting_width
from .team import Team, team_sizes

LONGEST_RUNNING_SUM = 1024
"""In steps. Longer ones lose accuracy."""
SHORTEST_PART, SHORTEST_RESIDENT_PART = 16, 4
"""Steps that are worth a second kernel."""
COLUMNS_IN_A_GROUP = 16
GROUPS_IN_A_UNIT = 8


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
        shape, results = graph.spec_of(op.input).typical.shape, op.spec.typical.size
        length = math.prod(shape) // results
        along, row = _reduces_last_axis(op), shape[-1]
        width = fitting_width(length if along else row, device, region)
        steps, tasks = (ceil_div(length, width), results) if along else (length, results // width)
        if device.kind == "cpu":
            return cls(width, 1, 1, ceil_div(steps, LONGEST_RUNNING_SUM))
        threads, teams = team_sizes(region, device, tasks, steps)
        if not along:  # neighbours read neighbours, and a short row whole
            size, vectors = threads * teams, row // width
            teams = max(
                teams,
                min(vectors if vectors <= 4 * COLUMNS_IN_A_GROUP else COLUMNS_IN_A_GROUP, size),
            )
            threads = 1 << (size // teams).bit_length() - 1
        elif "shuffle" in device.features and threads > WARP and tasks >= 32 * device.compute_units:
            threads, teams = WARP, threads * teams // WARP
        idle = GROUPS_IN_A_UNIT * device.compute_units // ceil_div(tasks, teams)
        shortest = SHORTEST_RESIDENT_PART if host.is_resident(op) else SHORTEST_PART
        parts = max(min(idle, steps // (threads * shortest)), 1)
        return cls(
            width, threads, teams, max(parts, ceil_div(steps, threads * LONGEST_RUNNING_SUM))
        )

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        counts = (self.parts * 2, self.parts * 4, ceil_div(self.parts, 2))
        return [dataclasses.replace(self, parts=parts) for parts in counts if self.parts > 1]

    def emit(self, launches: Launches) -> None:
        op = cast(graph.ReduceOp, launches.region.anchor)
        spec, shape = op.spec, graph.shape_of(op.input)
        inner = [shape[axis] for axis in op.axes]
        length = math.prod(inner)
        parts, each = self._parts(op, length)
        partials = launches.scratch((*spec.shape, parts), spec.dtype.widened)
        neutral = graph.neutral_element(op.kind, spec.dtype)

        with launches.kernel() as k:

            def element(at: Coordinates, part: Index, position: Index, mask: Mask) -> Value:
                position = part * each + position
                source = interleave(at, unflatten(position, inner), op.axes)
                return k.load(op.input, source, mask & Mask.below(position, length), neutral)

            at, part, value, mask = self._reduce(k, launches.device, op, parts, each, element)
            if parts == 1:
                k.store(at, value, mask)
                return
            k.memory(partials).store(flatten((*at, part), partials.spec.shape), value, mask)

        with launches.kernel("combine_parts") as k:
            # Neighbours run along the parts, which lie side by side.
            device, results = launches.device, math.prod(spec.shape)
            sizes = team_sizes(launches.region, device, results, parts)
            team = Team.launch(k, device, results, *sizes)
            at, exists = unflatten(team.task, spec.shape), Mask.below(team.task, results)

            def partial(part: Index, mask: Mask) -> Value:
                address = flatten((*at, part), partials.spec.shape)
                return k.memory(partials).load(address, mask & exists)

            value = team.reduce(op.kind, spec.dtype, parts, partial)
            k.store(at, value, exists & Mask.below(team.member, 1))

    def _parts(self, op: graph.ReduceOp, length: int) -> tuple[int, int]:
        """How many there are, and their length. An open sum gets as many as its accuracy needs."""
        longest = LONGEST_RUNNING_SUM * self.threads * (self.width if _reduces_last_axis(op) else 1)
        rounds = op.kind == "add" and op.spec.dtype.is_float
        if isinstance(length, Dim) and rounds and not is_at_most(length, self.parts * longest):
            if self.parts > 1:
                longest = ceil_div(typical(length), self.parts * self.width) * self.width
            return maximum(ceil_div(length, longest), 1), minimum(length, longest)
        return self.parts, minimum(length, ceil_div(length, self.parts * self.width) * self.width)

    def _reduce(
        self,
        k: RegionKernel,
        device: DeviceDescription,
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
        team = Team.launch(k, device, math.prod(tasks), self.threads, self.teams, along)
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
