"""The `choose-schedules` pass."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import graph
from ..dialects.host import target_device
from ..support import plugins
from ..support.device import DeviceDescription
from ..support.sizes import OpenSizeError
from .region import Region, regions
from .schedules import SCHEDULES, Schedule
from .schedules.pointwise import Naive


@dataclass(frozen=True)
class ChooseSchedules(ModulePass):
    """Gives each region without a schedule the best one for the device, or with `naive`, that."""

    name = "choose-schedules"
    naive: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = target_device(op)
        for region in regions(op):
            if region.dispatch.schedule is None:
                schedule = Naive() if self.naive else proposal(region, device)
                region.dispatch.schedule = schedule.as_attribute()


def proposal(region: Region, device: DeviceDescription) -> Schedule:
    return next(proposals(region, device), Naive())


def rivals(region: Region, device: DeviceDescription) -> list[Schedule]:
    """What each plug-in proposes, and the best of Clave's own."""
    found = list(proposals(region, device)) if plugins.ADDED else [proposal(region, device)]
    own = [each for each in found if plugins.is_ours(type(each))]
    if isinstance(region.anchor, graph.KernelOp):
        own = []  # not even the naive schedule knows it
    return [each for each in found if not plugins.is_ours(type(each))] + own[:1]


def proposals(region: Region, device: DeviceDescription) -> Iterator[Schedule]:
    for kind in SCHEDULES.values():
        with suppress(OpenSizeError):  # it was written for fixed sizes
            if kind.can_compute(region) and (schedule := kind.propose(region, device)):
                yield schedule
