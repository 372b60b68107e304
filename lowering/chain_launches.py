"""The `chain-launches` pass."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph, host, kernel
from ..dialects.host import target_device
from ..dialects.sizes import count_attribute
from ..support.chains import MOST_BUFFERS, MOST_GROUPS, MOST_RESIDENT_BUFFERS
from ..support.sizes import Size, highest, typical
from .host_kernels import HostKernels
from .plan_state import copying_launches
from .resident import fits_a_worker

MOST_PARTS = 512


@dataclass(frozen=True)
class ChainLaunches(ModulePass):
    """On a device with `chains`, merges runs of launches and copies, and whole counted loops.

    A CPU driver puts its threads to sleep after each launch, and waking them takes longer than a
    small kernel does. A GPU's takes longer over a launch than a short kernel does, so there it
    merges those of each function that is marked as resident. If that holds only at some sizes,
    each launch of a chain gets a twin that runs by itself at the others.
    """

    name = "chain-launches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kernels, device = HostKernels(op), target_device(op)
        for function in graph.functions(op):
            if host.is_resident(function) if device.kind == "gpu" else "chains" in device.features:
                is_done = any(isinstance(inner, host.ChainOp) for inner in function.body.ops)
                if not (is_done and device.kind == "gpu"):
                    _Chainer(op, kernels, function).chain(function.body.block)
                    _add_separate_launches(op, function, host.resident_if(function))


def _add_separate_launches(module: ModuleOp, function: FuncOp, is_resident: Size) -> None:
    """A kernel is either launched or called, so it needs a copy. The idle one has no groups."""
    if is_resident == 1:
        return
    chains = [op for op in function.body.ops if isinstance(op, host.ChainOp)]
    called = {launch.kernel_name for chain in chains for launch in chain.launches}
    for part in [op for op in module.ops if isinstance(op, kernel.FuncOp)]:
        if (name := part.sym_name.data) in called:
            alone, groups = part.clone(), part.groups.data
            alone.sym_name = StringAttr(f"{name}_alone")
            alone.groups = count_attribute(groups * (1 - is_resident))
            part.groups = count_attribute(groups * is_resident)
            module.body.block.add_op(alone)
    for chain in chains:
        twins = [host.LaunchOp(f"{x.kernel_name}_alone", x.buffers) for x in chain.launches]
        for twin, launch in zip(twins, chain.launches):
            twin.location = launch.location
        Rewriter.insert_op(twins, InsertPoint.after(chain))


class _Chainer:
    """The launches that a state leaves out, which are `optional`, get chains of their own."""

    def __init__(self, module: ModuleOp, kernels: HostKernels, function: FuncOp) -> None:
        self._kernels, self._optional = kernels, copying_launches(function)
        functions = [op for op in module.ops if isinstance(op, kernel.FuncOp)]
        is_gpu = target_device(module).kind == "gpu"
        is_callable = partial(fits_a_worker, caller=function) if is_gpu else _is_callable
        self._apart = {op.sym_name.data for op in functions if not is_callable(op)}
        self._most_groups = max((typical(op.groups.data) for op in functions), default=1)
        most = MOST_RESIDENT_BUFFERS if is_gpu else MOST_BUFFERS
        self._most_buffers = most - bool(graph.symbols(module))  # one holds the sizes

    def chain(self, block: Block) -> None:
        for op in block.ops:
            if isinstance(op, host.WhileOp) and self._is_counted(op):
                self._inline(op)
            elif isinstance(op, host.WhileOp | host.IfOp):
                for region in op.regions:
                    self.chain(region.block)
            elif isinstance(op, host.CopyOp) and highest(graph.spec_of(op.source).size):
                Rewriter.replace_op(op, self._kernels.copy(op.source, op.target))
        for run in list(filter(None, self._runs(block))):
            _wrap(run, 1)

    def _is_counted(self, loop: host.WhileOp) -> bool:
        steps = [op for op in loop.body.ops if not op.results]
        buffers = {allocation(x) for op in (loop, *steps) for x in op.operands}
        copies = [op for op in steps if isinstance(op, host.CopyOp | host.AppendOp)]
        return (
            loop.condition is None
            and len(copies) + sum(map(self._is_part, steps)) == len(steps)
            and all(highest(graph.spec_of(op.source).size) for op in copies)
            and len(buffers) <= self._most_buffers
            and typical(loop.limit.data) * (len(steps) + 1) * self._most_groups <= MOST_GROUPS
        )

    def _inline(self, loop: host.WhileOp) -> None:
        body, kernels = loop.body.block, self._kernels
        for op in body.ops:
            if isinstance(op, host.CopyOp):
                Rewriter.replace_op(op, kernels.copy(op.source, op.target))
            elif isinstance(op, host.AppendOp):
                Rewriter.replace_op(op, kernels.append(op.source, op.target, loop.counter))
        body.add_op(kernels.count(loop.counter))
        _wrap([op for op in body.ops if isinstance(op, host.LaunchOp)], loop.limit.data)
        Rewriter.insert_op(kernels.reset(loop.counter), InsertPoint.before(loop))
        Rewriter.inline_block(body, InsertPoint.before(loop))
        Rewriter.erase_op(loop)

    def _is_part(self, op: Operation) -> bool:
        return isinstance(op, host.LaunchOp) and op.kernel_name not in self._apart

    def _runs(self, block: Block) -> Iterator[list[Operation]]:
        run, buffers = list[Operation](), set[Hashable]()
        for op in (op for op in block.ops if not op.results):  # the others only name a buffer
            own = set(map(allocation, op.operands))
            is_full = len(buffers | own) > self._most_buffers or len(run) == MOST_PARTS
            is_other = bool(run) and (op in self._optional) != (run[0] in self._optional)
            if is_full or is_other or not self._is_part(op):
                yield run
                run, buffers = [], set[Hashable]()
            if self._is_part(op):
                run.append(op)
                buffers |= own
        yield run


def _wrap(launches: Sequence[Operation], repeats: int) -> None:
    Rewriter.insert_op(chain := host.ChainOp(repeats, Block()), InsertPoint.after(launches[-1]))
    for launch in launches:
        launch.detach()
        chain.body.block.add_op(launch)


def allocation(buffer: SSAValue) -> Hashable:
    """Equal for buffers that one argument can stand for. An output may be swapped for another."""
    is_output = any(isinstance(use.operation, host.DownloadOp) for use in buffer.uses)
    place = buffer.owner
    return place.offset if isinstance(place, host.PlaceOp) and not is_output else buffer


def _is_callable(function: kernel.FuncOp) -> bool:
    is_shared = (isinstance(op, kernel.AllocOp) and op.space == "local" for op in function.body.ops)
    return function.group_size.data == 1 and not any(is_shared)
