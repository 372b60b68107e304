"""Programs that find a device's ceilings."""

import math
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ..dialects import graph, host, kernel
from ..support.device import DeviceDescription
from ..support.dtypes import DType
from .codegen.builder import KernelBuilder
from .codegen.coordinates import flatten
from .codegen.index import Index, lanes
from .codegen.memory import Memory
from .schedules.spread import GPU_GROUP_SIZE, each_position

CHAINS = 12
"""Enough independent sums to hide the latency of each."""
STREAMED_BYTES = 256 << 20


@dataclass(frozen=True)
class Probe:
    module: ModuleOp
    amount: int
    """The operations, bytes or launches in one run."""


def arithmetic(device: DeviceDescription) -> Probe:
    k, width, is_gpu = KernelBuilder(), device.vector_width, device.kind == "gpu"
    group_size = min(GPU_GROUP_SIZE, device.max_group_size) if is_gpu else 1
    shape, steps = (16 * device.compute_units, group_size, width), 2048 if is_gpu else 65536
    results = Memory.argument(k, math.prod(shape), DType.FLOAT32)
    (group,), item = k.grid(shape[:1], group_size)
    address = flatten((group, item, lanes(width)), shape)
    seed = k.index(address).cast(DType.FLOAT32)
    sums, half = k.tile("sum", seed, CHAINS), seed.like(0.5)
    with k.loop(CHAINS, unroll=True) as chain:
        sums[chain] = seed + k.index(chain).cast(DType.FLOAT32)
    with k.loop(steps), k.loop(8, unroll=True), k.loop(CHAINS, unroll=True) as chain:
        sums[chain] = sums[chain].apply("mad", half, seed)
    results.store(address, sum((sums[Index(chain)] for chain in range(CHAINS)), seed))
    return Probe(_program(k, 1), 2 * 8 * steps * CHAINS * results.size)


def streaming(device: DeviceDescription, largest_buffer: int) -> Probe:
    """In place, since a CPU reads each line before it writes to it in any case."""
    k, width = KernelBuilder(), device.vector_width
    vectors, passes = min(STREAMED_BYTES, largest_buffer) // (4 * width), 4
    data = Memory.argument(k, vectors * width, DType.FLOAT32)
    with each_position(k, device, [vectors]) as (vector,):
        address = vector * width + lanes(width)
        data.store(address, -data.load(address))
    return Probe(_program(k, passes), passes * 2 * 4 * data.size)


def launching() -> Probe:
    k, launches = KernelBuilder(), 200
    Memory.argument(k, 1, DType.FLOAT32).store(Index(), k.constant(0, DType.FLOAT32))
    return Probe(_program(k, launches), launches)


def _program(k: KernelBuilder, launches: int) -> ModuleOp:
    buffer = host.AllocOp((kernel.memory_of(k.body.args[0]).size,), DType.FLOAT32)
    body = Block([buffer, *(host.LaunchOp("probe", [buffer.result]) for _ in range(launches))])
    module = graph.model_module(body, [], [], {})
    module.body.block.add_op(kernel.FuncOp("probe", k.groups, k.group_size, k.body))
    return module
