"""Softmax and norms: a team of work-items makes a few passes over each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ..codegen.coordinates import Coordinates, Mask, interleave, unflatten
from ..codegen.index import Index
from ..codegen.values import Value
from ..region import Region
from .base import Launches, Schedule
from .spread import fitting_width
from .team import Team, team_sizes

Function = Callable[[Value], Value]
Statistic = Callable[[graph.Combiner, Function], Value]
"""Combines a function of each element over the whole row."""


@dataclass(frozen=True)
class Rows(Schedule):
    """Softmax and the norms: a team of `threads` for each row, and `teams` in a work-group."""

    name = "rows"
    width: int
    threads: int
    teams: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.RowOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        length = region.shape[cast(graph.RowOp, region.anchor).axis]
        width = fitting_width(length, device)
        return cls(width, *team_sizes(device, math.prod(region.shape) // length, length // width))

    def emit(self, launches: Launches) -> None:
        op = cast(graph.RowOp, launches.region.anchor)
        length, rows = op.spec.shape[op.axis], graph.without_axes(op.spec.shape, [op.axis])
        with launches.kernel() as k:
            team = Team.launch(k, math.prod(rows), self.threads, self.teams)
            has_row = Mask.below(team.task, math.prod(rows))

            def at(position: Index) -> Coordinates:
                return interleave(unflatten(team.task, rows), (position,), (op.axis,))

            def statistic(kind: graph.Combiner, function: Function) -> Value:
                def element(position: Index, mask: Mask) -> Value:
                    return function(k.load(op.input, at(position), mask & has_row))

                return team.reduce(kind, op.spec.dtype, length, element, self.width)

            normalize = _normalizer(op, statistic, length)
            with team.share(length, self.width) as (position, mask):
                value = k.load(op.input, at(position), mask & has_row)
                k.store(at(position), normalize(value), mask & has_row)


def _normalizer(op: graph.RowOp, statistic: Statistic, length: int) -> Function:
    """Takes the row's statistics, and returns what to do to each element."""
    if isinstance(op, graph.SoftmaxOp):
        peak = statistic("max", lambda x: x)
        scale = 1 / statistic("add", lambda x: (x - peak).apply("exp"))
        return lambda x: (x - peak).apply("exp") * scale

    # The mean comes first: one pass over x and x² cancels badly when the mean is large.
    mean = statistic("add", lambda x: x) / length if isinstance(op, graph.LayerNormOp) else None

    def centred(x: Value) -> Value:
        return x if mean is None else x - mean

    variance = statistic("add", lambda x: centred(x) * centred(x)) / length
    scale = (variance + cast(graph.LayerNormOp | graph.RmsNormOp, op).epsilon).apply("rsqrt")
    return lambda x: centred(x) * scale
