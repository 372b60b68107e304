"""`clave.extend`: what a plug-in needs for ops and kernels of its own. See docs/plugins.md."""

from .dialects.definition import op_definition, operand_field, require, setting_field
from .dialects.graph import ElementwiseOp, KernelOp
from .lowering.codegen.coordinates import Mask, flatten, unflatten
from .lowering.codegen.index import Index, lanes
from .lowering.codegen.memory import Memory
from .lowering.codegen.region_kernel import RegionKernel
from .lowering.codegen.values import Value
from .lowering.region import Region
from .lowering.schedules import Launches, Schedule, register_schedule
from .lowering.schedules.base import ceil_div
from .lowering.schedules.spread import each_position, each_vector, fitting_width
from .lowering.schedules.team import Team
from .support.device import DeviceDescription
from .support.sizes import typical

__all__ = [
    "DeviceDescription",
    "ElementwiseOp",
    "Index",
    "KernelOp",
    "Launches",
    "Mask",
    "Memory",
    "Region",
    "RegionKernel",
    "Schedule",
    "Team",
    "Value",
    "ceil_div",
    "each_position",
    "each_vector",
    "fitting_width",
    "flatten",
    "lanes",
    "op_definition",
    "operand_field",
    "register_schedule",
    "require",
    "setting_field",
    "typical",
    "unflatten",
]
