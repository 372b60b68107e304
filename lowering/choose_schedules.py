"""The `choose-schedules` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from .describe_device import target_device
from .region import regions
from .schedules import SCHEDULES


@dataclass(frozen=True)
class ChooseSchedules(ModulePass):
    """Gives each region without a schedule the best one for the device, or with `naive`, that."""

    name = "choose-schedules"
    naive: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = target_device(op)
        kinds = [SCHEDULES["naive"]] if self.naive else SCHEDULES.values()
        for region in regions(op):
            if region.dispatch.schedule is None:
                proposals = (kind.propose(region, device) for kind in kinds if kind.accepts(region))
                region.dispatch.schedule = next(filter(None, proposals)).as_attribute()
