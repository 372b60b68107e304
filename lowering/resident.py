"""Which kernels a GPU can run as the parts of one resident launch, and which of them at once."""

from collections.abc import Hashable, Iterator, Sequence

from xdsl.ir import Operation, SSAValue

from ..dialects import graph, host, kernel
from ..dialects.host import target_device
from ..support.sizes import typical
from .codegen.coordinates import Mask
from .codegen.index import Index
from .codegen.region_kernel import RegionKernel

WORKER_SIZE = 512
"""Work-items. They leave each 128 registers, and can have enough loads in flight for any memory."""
USUAL_GROUP_SIZE = 256
SCHEDULER_BYTES = 6 * 1024
"""Of local memory: the table of parts, and what alignment may waste."""
SECTOR_BYTES = 32
"""That one prefetch is sure to bring."""
MOST_WAVES = 16
"""Of tasks. The hardware deals out more than that faster than the workers do."""


def worker_size(op: Operation) -> int:
    """Of the resident launch around `op`."""
    most = 1 << target_device(op).max_group_size.bit_length() - 1
    return min(host.asked_worker_size(op) or WORKER_SIZE, most)


def required_group_size(op: Operation) -> int:
    """That with which a tiled kernel of `op` can be part of its function's resident launch, or 0.

    The largest workers have too few registers for tiles, which therefore stay apart from them.
    """
    return worker_size(op) if host.asked_worker_size(op) else 0


def group_size(op: Operation) -> int:
    """For a kernel of `op` whose work-items meet at barriers."""
    size = worker_size(op)
    return size if host.is_resident(op) else min(size, USUAL_GROUP_SIZE)


def await_inputs(k: RegionKernel, item: Index) -> None:
    """First prefetches the small constants, such as a norm's scale, which would each stall it."""
    dispatch = k.region.dispatch
    for outer, argument in zip(dispatch.inputs, dispatch.body.block.args):
        spec = graph.spec_of(argument)
        if isinstance(outer.owner, graph.ConstantOp) and spec.nbytes <= k.group_size * SECTOR_BYTES:
            address = item * (SECTOR_BYTES // spec.dtype.itemsize)
            with k.when(Mask.below(address, spec.size)):
                k.input_memory(argument).prefetch(address)
    k.insert(kernel.AwaitInputsOp())


def fits_a_worker(function: kernel.FuncOp, caller: Operation) -> bool:
    """A barrier holds up the whole worker, so only groups without one may be smaller than it."""
    size, own = worker_size(caller), function.group_size.data
    fits = own == size or (size % own == 0 and not _cooperates(function))
    workers = target_device(caller).compute_units
    return fits and typical(function.groups.data) * own <= MOST_WAVES * workers * size


def step_starts(
    launches: Sequence[host.LaunchOp], functions: dict[str, kernel.FuncOp]
) -> Iterator[bool]:
    """For each launch, whether it must wait, since it shares a written buffer with its step."""
    read, written = set[Hashable](), set[Hashable]()
    for launch in launches:
        arguments = functions[launch.kernel_name].body.block.args
        reads = set(map(_memory, launch.buffers))
        writes = {_memory(x) for x, own in zip(launch.buffers, arguments) if kernel.is_written(own)}
        if starts := bool(reads & written or writes & read):
            read, written = set[Hashable](), set[Hashable]()
        read |= reads
        written |= writes
        yield starts


def _memory(buffer: SSAValue) -> Hashable:
    return buffer.owner.offset if isinstance(buffer.owner, host.PlaceOp) else buffer


def _cooperates(function: kernel.FuncOp) -> bool:
    return any(
        isinstance(op, kernel.BarrierOp | kernel.AwaitInputsOp)
        or (isinstance(op, kernel.AllocOp) and op.space == "local")
        for op in function.walk()
    )
