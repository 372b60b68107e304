"""The `emit-kernels` pass."""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph, host, kernel
from .codegen.region_kernel import Slot
from .describe_device import target_device
from .host_code import emit_host_code
from .region import Region
from .schedules import Launches, schedule_of
from .work import work_attributes


@dataclass(frozen=True)
class EmitKernels(ModulePass):
    """Runs each region's schedule, and replaces the region with buffers and launches."""

    name = "emit-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = _Kernels(op)
        for function in graph.functions(op):
            if not any(isinstance(inner, host.DownloadOp) for inner in function.body.ops):
                emit_host_code(function, kernels.of)


class _Kernels:
    """Adds kernels to the module. Regions that are alike share theirs."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._count = sum(isinstance(op, kernel.FuncOp) for op in module.ops)
        self._emitted: dict[Hashable, list[tuple[str, list[Slot]]]] = {}

    def of(self, region: Region) -> list[tuple[str, list[Slot]]]:
        fingerprint = region.fingerprint()
        if fingerprint not in self._emitted:
            launches = Launches(region, target_device(self._module))
            schedule_of(region).emit(launches)
            self._emitted[fingerprint] = []
            for k in launches.kernels:
                function = kernel.FuncOp(f"{k.name}_{self._count}", k.groups, k.group_size, k.body)
                function.attributes |= work_attributes(k)
                region_dce(function.body)
                self._module.body.block.add_op(function)
                self._emitted[fingerprint].append((function.sym_name.data, list(k.arguments)))
                self._count += 1
        return self._emitted[fingerprint]
