"""The `choose-resident` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ..dialects import graph, host
from ..dialects.host import target_device
from ..support.device import DeviceDescription
from ..support.sizes import Size, typical
from .region import Region
from .schedules.base import ceil_div, one_if_at_most
from .work import operations_of

WORKER_SIZE = 128
"""One warp group, which leaves each work-item all the registers that a tile needs."""
FEWEST_REGIONS = 16
LONGEST_REGION = 6000
"""Cycles of work, on average. Longer kernels hide the host's time for the next launch."""
MATRIX_OPERATIONS, PLAIN_OPERATIONS = 2000, 150
"""In a cycle of one compute unit, with small tiles."""
WEIGHT_BYTES = 16
"""Likewise."""
TASK_BYTES, TASK = 16 * WORKER_SIZE, 1500
"""What one task of any other kernel writes, and its cycles, which are mostly the memory's delay."""


@dataclass(frozen=True)
class ChooseResident(ModulePass):
    """On a device with `resident`, marks a function of many short kernels to run in one launch.

    Each launch costs the host about 7 µs, so the GPU would mostly wait for it. If sizes are open,
    the kernels are launched one by one once the inputs grow too large for that to hold.
    """

    name = "choose-resident"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        device = target_device(op)
        if device.kind != "gpu" or "resident" not in device.features:
            return
        for function in filter(_is_free_to_choose, graph.functions(op)):
            found = [Region(x) for x in function.body.ops if isinstance(x, host.DispatchOp)]
            cycles = sum(_cycles(region, device) for region in found)
            if len(found) >= FEWEST_REGIONS and cycles <= (most := LONGEST_REGION * len(found)):
                host.set_resident(function, WORKER_SIZE, _is_small(function, most / cycles))


def _is_free_to_choose(function: FuncOp) -> bool:
    """It only runs regions, none of which has a schedule yet, and has no caches."""
    work = [op for op in list(function.body.ops)[:-1] if not isinstance(op, graph.ConstantOp)]
    are_regions = all(isinstance(op, host.DispatchOp) and op.schedule is None for op in work)
    return are_regions and not host.is_resident(function) and not graph.presents(function)


def _cycles(region: Region, device: DeviceDescription) -> float:
    anchor, units = region.anchor, device.compute_units
    written = sum(typical(graph.spec_of(x).nbytes) for x in region.dispatch.results)
    if isinstance(anchor, graph.ConvOp) and anchor.is_depthwise:
        plain = typical(operations_of(region)) / (units * PLAIN_OPERATIONS)
        return plain + TASK * ceil_div(written, units * TASK_BYTES)
    if not isinstance(anchor, graph.DotOp | graph.ConvOp | graph.AttentionOp):
        return TASK * ceil_div(max(written, 1), units * TASK_BYTES)
    is_narrow = graph.dtype_of(anchor.operands[0]).itemsize < 4
    speed = MATRIX_OPERATIONS if is_narrow else PLAIN_OPERATIONS
    weights = typical(graph.spec_of(anchor.operands[1]).nbytes)
    return (typical(operations_of(region)) / speed + (weights + written) / WEIGHT_BYTES) / units


def _is_small(function: FuncOp, growth: float) -> Size:
    """1 while the inputs with open sizes are at most `growth` times their typical size."""
    elements = sum(spec.size for spec in map(graph.spec_of, function.args) if spec.is_open)
    return one_if_at_most(elements, int(typical(elements) * growth))
