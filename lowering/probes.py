"""Programs that find a device's ceilings."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block

from ..dialects import graph, host, kernel
from ..support.device import DeviceDescription
from ..support.dtypes import DType
from .codegen.builder import KernelBuilder
from .codegen.coordinates import flatten
from .codegen.index import Index, lanes
from .codegen.memory import Memory
from .codegen.values import add_products
from .schedules.cpu.register_tile import multiplies_bytes_as_shorts
from .schedules.gpu.staged_tiles import allocate
from .schedules.gpu.sums import WarpSums, WideSums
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


def dots(device: DeviceDescription, sums: DType) -> Probe:
    """Of bfloat16 pairs into float32, or of bytes into int32."""
    k, is_gpu = KernelBuilder(), device.kind == "gpu"
    are_shorts = sums.is_integer and multiplies_bytes_as_shorts(device)
    width, group_size = device.vector_width, GPU_GROUP_SIZE if is_gpu else 1
    shape, steps = (16 * device.compute_units, group_size, width), 1024 if is_gpu else 16384
    results = Memory.argument(k, math.prod(shape), sums)
    (group,), item = k.grid(shape[:1], group_size)
    address = flatten((group, item, lanes(width)), shape)
    totals = k.tile("sum", k.constant(0, sums).splat(width), CHAINS)
    right = k.index(address).cast(DType.UINT32) | 0x3C003C00
    with k.loop(CHAINS, unroll=True) as chain:  # so that no two are the same
        totals[chain] = k.index(chain).cast(sums).splat(width)
    with k.loop(steps), k.loop(CHAINS, unroll=True) as chain:
        left = totals[chain].bitcast(DType.UINT32)  # or the chains would share one product
        totals[chain] = add_products(left, right, totals[chain], are_shorts)
    first, *rest = (totals[Index(chain)] for chain in range(CHAINS))
    results.store(address, sum(rest, first))
    products = 2 if sums.is_float or are_shorts else 4
    return Probe(_program(k, 1, device), 2 * products * steps * CHAINS * results.size)


def matrices(device: DeviceDescription, dtype: DType) -> Probe:
    """On the fastest tensor cores, with operands that stay in local memory."""
    # The driver never finishes building this loop of `wgmma` on bytes.
    is_wide = "wgmma" in device.features and dtype.is_half
    unit, columns = (WideSums, 128) if is_wide else (WarpSums, 64)
    k, groups, threads, steps = KernelBuilder(), 4 * device.compute_units, 256, 256
    depth, sum_dtype = 128 // dtype.itemsize, DType.FLOAT32 if dtype.is_float else DType.INT32
    results = Memory.argument(k, groups * threads, sum_dtype)
    (group,), item = k.grid([groups], threads)
    layouts = [unit.lhs_layout(rows, depth, dtype, depth, 1) for rows in (64, columns)]
    lhs, rhs = allocate(k, layouts, for_tensor_cores=True)
    with k.loop(lhs.memory.size // threads) as turn:
        lhs.memory.store(turn * threads + item, k.index(item % 3).cast(dtype.widened))
    if is_wide:
        k.insert(kernel.PublishOp())
    k.barrier()
    sums = unit(k, item % unit.TEAM, 64, columns, sum_dtype)
    with k.loop(steps):
        sums.add_product(lhs, rhs, False)
        sums.wait(pending=1)
    sums.wait()
    total = k.tile("total", k.constant(0, sum_dtype))
    with k.loops(sums.shape, unroll=True) as at:
        total.assign(total.value + sums[at].combine_lanes("add"))
    results.store(group * threads + item, total.value)
    products = groups * threads // unit.TEAM * steps * 64 * columns * depth
    return Probe(_program(k, 1, device), 2 * products)


UNITS: dict[str, Callable[[DeviceDescription], Probe]] = {
    "f32": arithmetic,
    "dot bf16": partial(dots, sums=DType.FLOAT32),
    "dot ui8": partial(dots, sums=DType.INT32),
    "matrix f16": partial(matrices, dtype=DType.FLOAT16),
    "matrix bf16": partial(matrices, dtype=DType.BFLOAT16),
    "matrix tf32": partial(matrices, dtype=DType.FLOAT32),
    "matrix ui8": partial(matrices, dtype=DType.UINT8),
}
"""The kinds of arithmetic that kernels do."""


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


def _program(k: KernelBuilder, launches: int, device: DeviceDescription | None = None) -> ModuleOp:
    memory = kernel.memory_of(k.body.args[0])
    buffer = host.AllocOp((memory.size,), memory.dtype)
    body = Block([buffer, *(host.LaunchOp("probe", [buffer.result]) for _ in range(launches))])
    module = graph.model_module(body, [], [], {})
    module.body.block.add_op(kernel.FuncOp("probe", k.groups, k.group_size, k.body))
    if device:
        host.set_device(module, device)
    return module
