"""Scatters.

    copy = input
    for each position along the axes that are not indexed:      # a work-item each
        for each update, in order:
            copy[index of the update] = combine(copy[that index], update)
    store(epilogue(copy))

Updates that may meet belong to one work-item. So no atomics are needed, and the last one wins.
"""

from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ..codegen.coordinates import flatten
from ..region import Region
from .base import Launches, Schedule
from .spread import each_position, each_vector, fitting_width


@dataclass(frozen=True)
class Scatter(Schedule):
    """Copies the input, updates the copy, and takes that through the epilogue."""

    name = "scatter"
    width: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.ScatterOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls(fitting_width(region.shape[-1], device))

    def emit(self, launches: Launches) -> None:
        op, device = cast(graph.ScatterOp, launches.region.anchor), launches.device
        shape, axis = op.spec.shape, op.axis
        copy = launches.scratch(shape, op.spec.dtype.widened)
        with launches.kernel("stage") as k, each_vector(k, device, shape, self.width) as (at, mask):
            k.memory(copy).store(flatten(at, shape), k.load(op.input, at, mask), mask)

        apart = shape[:axis] + op.trailing_shape
        with (
            launches.kernel("update") as k,
            each_position(k, device, apart) as at,
            k.loops(op.index_shape()[axis:]) as step,
        ):
            place = *at[:axis], *step
            address = flatten((*at[:axis], *k.checked_indices(op, place), *at[axis:]), shape)
            value = k.load(op.updates, (*place, *at[axis:]))
            if op.kind != "set":
                value = k.memory(copy).load(address).combine(op.kind, value)
            k.memory(copy).store(address, value)

        with launches.kernel() as k, each_vector(k, device, shape, self.width) as (at, mask):
            k.store(at, k.memory(copy).load(flatten(at, shape), mask), mask)
