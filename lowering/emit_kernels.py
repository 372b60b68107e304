"""The `emit-kernels` pass."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph, host, kernel
from ..dialects.host import target_device
from ..support.sizes import Dim, Size, is_at_most
from .codegen.region_kernel import RegionKernel, Slot
from .host_code import emit_host_code
from .region import Region
from .schedules import Launches, schedule_of
from .work import work_attributes


@dataclass(frozen=True)
class EmitKernels(ModulePass):
    """Runs each region's schedule, and replaces the region with buffers and launches."""

    name = "emit-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in graph.functions(op):
            kernels = _Kernels(op)  # of its own, since a kernel is either launched or called
            if not any(isinstance(inner, host.DownloadOp) for inner in function.body.ops):
                emit_host_code(function, kernels.of)
            if kernels.extents:
                host.set_extents(op, _largest([*host.extents_of(op), *kernels.extents]))


def _largest(sizes: list[Size]) -> list[Size]:
    """Without those that another one bounds."""
    kept: list[Size] = []
    for size in dict.fromkeys(sizes):
        if not any(is_at_most(size, other) for other in kept):
            kept = [*(other for other in kept if not is_at_most(other, size)), size]
    return kept


class _Kernels:
    """Adds kernels to the module. Regions that are alike share theirs."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self.extents: list[Size] = []
        """The open sizes that the kernels count up to in 32 bits."""
        self._count = sum(isinstance(op, kernel.FuncOp) for op in module.ops)
        self._emitted: dict[Hashable, tuple[list[int], list[tuple[str, list[Slot]]]]] = {}
        """With the `inputs_by_use` of the region that they were emitted for."""

    def of(self, region: Region) -> list[tuple[str, list[Slot]]]:
        if (fingerprint := region.fingerprint()) not in self._emitted:
            launches = Launches(region, target_device(self._module))
            schedule_of(region).emit(launches)
            added = [(self._add(k), list(k.arguments)) for k in launches.kernels]
            self._emitted[fingerprint] = region.inputs_by_use, added
        inputs, kernels = self._emitted[fingerprint]
        own = dict(zip(inputs, region.inputs_by_use))

        def moved(slot: Slot) -> Slot:
            return replace(slot, position=own[slot.position]) if slot.role == "input" else slot

        return [(name, [*map(moved, slots)]) for name, slots in kernels]

    def _add(self, k: RegionKernel) -> str:
        specs = *(op.spec for op in k.region.ops), *(slot.spec for slot in k.arguments)
        sizes = *(spec.size for spec in specs), *k.extents, k.groups * k.group_size
        self.extents += (size for size in sizes if isinstance(size, Dim))
        function = kernel.FuncOp(f"{k.name}_{self._count}", k.groups, k.group_size, k.body)
        function.attributes |= work_attributes(k)
        region_dce(function.body)
        self._module.body.block.add_op(function)
        self._count += 1
        return function.sym_name.data
