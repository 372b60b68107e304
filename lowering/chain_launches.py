"""The `chain-launches` pass."""

from collections.abc import Container, Hashable, Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.passes import ModulePass

from ..dialects import host, kernel
from ..support.manifest import CHAIN_COUNTERS
from .describe_device import target_device

MOST_BUFFERS = 124
"""Every device allows 128 arguments, and a chain has three of its own."""


@dataclass(frozen=True)
class ChainLaunches(ModulePass):
    """On a device with `chains`, merges runs of launches. A CPU driver would put its threads to
    sleep after each launch, and waking them takes longer than a small kernel does."""

    name = "chain-launches"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if "chains" not in target_device(op).features:
            return
        kernels = (each for each in op.ops if isinstance(each, kernel.FuncOp))
        callable_ = {each.sym_name.data for each in kernels if _is_callable(each)}
        launches = (each for each in op.walk() if isinstance(each, host.LaunchOp))
        for block in dict.fromkeys(launch.parent for launch in launches):
            if block is not None and not isinstance(block.parent_op(), host.ChainOp):
                for run in list(filter(None, _runs(block, callable_))):
                    block.insert_op_after(chain := host.ChainOp(Block()), run[-1])
                    chain.body.block.add_ops([block.detach_op(launch) for launch in run])


def allocation(buffer: SSAValue) -> Hashable:
    """Equal for buffers that one argument can stand for. An output may be swapped for another."""
    is_output = any(isinstance(use.operation, host.DownloadOp) for use in buffer.uses)
    place = buffer.owner
    return place.offset if isinstance(place, host.PlaceOp) and not is_output else buffer


def _is_callable(function: kernel.FuncOp) -> bool:
    is_shared = (isinstance(op, kernel.AllocOp) and op.space == "local" for op in function.body.ops)
    return function.group_size.data == 1 and not any(is_shared)


def _runs(block: Block, callable_: Container[str]) -> Iterator[list[host.LaunchOp]]:
    run, buffers = list[host.LaunchOp](), set[Hashable]()
    for op in block.ops:
        if isinstance(op, host.LaunchOp) and op.kernel_name in callable_:
            own = set(map(allocation, op.buffers))
            if len(buffers | own) > MOST_BUFFERS or len(run) + 1 == CHAIN_COUNTERS:
                yield run
                run, buffers = [], set()
            run.append(op)
            buffers |= own
        elif not op.results:  # the others only name a buffer
            yield run
            run, buffers = [], set()
    yield run
