"""The `emit-kernels` pass."""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph, host, kernel
from ..dialects.locations import describe
from ..support.errors import IRError
from .codegen.region_kernel import Slot
from .describe_device import target_device
from .region import Region
from .schedules import Launches, schedule_of


@dataclass(frozen=True)
class EmitKernels(ModulePass):
    """Runs each region's schedule, and replaces the region with buffers and launches."""

    name = "emit-kernels"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels = _Kernels(op)
        for function in graph.functions(op):
            if not any(isinstance(inner, host.DownloadOp) for inner in function.body.ops):
                _Host(function, kernels).emit()


class _Kernels:
    """Adds kernels to the module. Regions that are alike share theirs."""

    def __init__(self, module: ModuleOp) -> None:
        self._module = module
        self._count = sum(isinstance(op, kernel.FuncOp) for op in module.ops)
        self._emitted: dict[Hashable, list[tuple[str, list[Slot]]]] = {}

    def of(self, region: Region) -> list[tuple[str, list[Slot]]]:
        """The name and the arguments of each kernel that the region launches."""
        fingerprint = region.fingerprint()
        if fingerprint not in self._emitted:
            launches = Launches(region, target_device(self._module))
            schedule_of(region).emit(launches)
            self._emitted[fingerprint] = []
            for k in launches.kernels:
                function = kernel.FuncOp(f"{k.name}_{self._count}", k.groups, k.group_size, k.body)
                region_dce(function.body)
                self._module.body.block.add_op(function)
                self._emitted[fingerprint].append((function.sym_name.data, list(k.arguments)))
                self._count += 1
        return self._emitted[fingerprint]


class _Host:
    """Rewrites one function from tensors to buffers."""

    def __init__(self, function: FuncOp, kernels: _Kernels) -> None:
        self._block, self._kernels = function.body.block, kernels
        self._buffers: dict[SSAValue, SSAValue] = {}

    def emit(self) -> None:
        *ops, terminator = self._block.ops
        dispatches = [op for op in ops if not isinstance(op, graph.ConstantOp)]
        for op in dispatches:
            if not isinstance(op, host.DispatchOp):
                raise IRError(f"{describe(op)} is outside any region: run form-regions first")
            self._launch(Region(op))
        terminator.operands = [
            self._insert(host.DownloadOp(self._buffer(value, terminator)), terminator)
            for value in terminator.operands
        ]
        for op in reversed(dispatches):
            Rewriter.erase_op(op)

    def _launch(self, region: Region) -> None:
        dispatch = region.dispatch
        own: dict[Slot, SSAValue] = {}

        def buffer(slot: Slot) -> SSAValue:
            if slot.role == "input":
                return self._buffer(dispatch.inputs[slot.position], dispatch)
            if slot not in own:
                if slot.role == "status":
                    op = host.StatusOp(tuple(gather.fault for gather in region.gathers))
                else:
                    op = host.AllocOp(slot.spec.shape, slot.spec.dtype)
                own[slot] = self._insert(op, dispatch)
            if slot.role == "output":
                self._buffers[dispatch.results[slot.position]] = own[slot]
            return own[slot]

        for name, slots in self._kernels.of(region):
            launch = host.LaunchOp(name, [buffer(slot) for slot in slots])
            launch.location = dispatch.location
            Builder(InsertPoint.before(dispatch)).insert(launch)

    def _buffer(self, tensor: SSAValue, before: Operation) -> SSAValue:
        if tensor not in self._buffers:
            self._buffers[tensor] = self._insert(host.UploadOp(tensor), before)
        return self._buffers[tensor]

    def _insert(self, op: Operation, before: Operation) -> SSAValue:
        return Builder(InsertPoint.before(before)).insert(op).results[0]
