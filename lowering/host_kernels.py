"""Kernels that do the host's own small steps, so that a chain need not end for them."""

from collections.abc import Callable, Hashable, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph, host, kernel
from ..dialects.host import target_device
from ..support.dtypes import DType
from .codegen.builder import KernelBuilder
from .codegen.index import Index
from .codegen.memory import Memory
from .schedules.spread import each_vector, fitting_width


class HostKernels:
    """Each method gives a launch, and adds its kernel to the module unless it is there."""

    def __init__(self, module: ModuleOp) -> None:
        self._module, self._device = module, target_device(module)
        self._names: dict[Hashable, str] = {}

    def copy(self, source: SSAValue, target: SSAValue) -> host.LaunchOp:
        return self._launch("host_copy", [source, target], self._copy)

    def append(self, source: SSAValue, target: SSAValue, counter: SSAValue) -> host.LaunchOp:
        return self._launch("host_append", [source, target, counter], self._copy)

    def reset(self, counter: SSAValue) -> host.LaunchOp:
        return self._launch("host_reset", [counter], _reset)

    def count(self, counter: SSAValue) -> host.LaunchOp:
        return self._launch("host_count", [counter], _count)

    def _copy(self, source: Memory, target: Memory, counter: Memory | None = None) -> None:
        k, size, row = source.builder, source.size, Index()
        if counter is not None:
            row = k.as_index(counter.load(Index()), target.size // size)
        with each_vector(k, self._device, [size], fitting_width(size, self._device)) as (at, mask):
            target.store(row * size + at[0], source.load(at[0], mask), mask)

    def _launch(
        self, name: str, buffers: Sequence[SSAValue], emit: Callable[..., None]
    ) -> host.LaunchOp:
        key = name, *(specs := [graph.spec_of(buffer) for buffer in buffers])
        if key not in self._names:
            k = KernelBuilder()
            emit(*(Memory.argument(k, spec.size, spec.dtype) for spec in specs))
            self._names[key] = f"{name}_{len(self._module.ops)}"
            function = kernel.FuncOp(self._names[key], k.groups, k.group_size, k.body)
            region_dce(function.body)
            self._module.body.block.add_op(function)
        return host.LaunchOp(self._names[key], buffers)


def _reset(counter: Memory) -> None:
    counter.store(Index(), counter.builder.constant(0, DType.INT64))


def _count(counter: Memory) -> None:
    counter.store(Index(), counter.load(Index()) + 1)
