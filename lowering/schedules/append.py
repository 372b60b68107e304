"""Extending a cache. A state launches only the second kernel, since it has the past already.

for each row of the past:  cache[row] = past[row]
for each new row:          cache[length of the past + row] = new[row]
"""

from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ..region import Region
from .base import Launches, Schedule
from .spread import each_vector, fitting_width


@dataclass(frozen=True)
class Append(Schedule):
    name = "append"
    width: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.AppendOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls(fitting_width(region.shape[-1], device))

    def emit(self, launches: Launches) -> None:
        op = cast(graph.AppendOp, launches.region.anchor)
        length, axis = graph.shape_of(op.past)[op.axis], op.axis
        for name, piece, first in ("restore", op.past, 0), (None, op.new, length):
            shape = graph.shape_of(piece)[axis], *op.spec.shape[1:]
            with (
                launches.kernel(name) as k,
                each_vector(k, launches.device, shape, self.width) as ((row, *rest), mask),
            ):
                value = k.load(piece, (*rest[:axis], row, *rest[axis:]), mask)
                k.store((first + row, *rest), value, mask)
