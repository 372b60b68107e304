"""The `plan-memory` pass."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph, host
from ..support.dtypes import DType
from .describe_device import target_device


@dataclass(frozen=True)
class Lifetime:
    """`size` bytes that are needed at each of `steps`."""

    steps: range
    size: int


def assign_offsets(lifetimes: Sequence[Lifetime], alignment: int) -> list[int]:
    """Places the largest first, each at the start of the first block that is free for its steps.

    A block can then be a whole allocation. Parts of one, as OpenCL's sub-buffers, would make
    each launch four times as slow on NVIDIA's driver.
    """
    offsets, end = [0] * len(lifetimes), 0
    busy: dict[int, set[int]] = {}
    for number, lifetime in sorted(enumerate(lifetimes), key=lambda entry: -entry[1].size):
        free = (offset for offset, steps in busy.items() if steps.isdisjoint(lifetime.steps))
        offsets[number] = offset = next(free, end)
        busy.setdefault(offset, set()).update(lifetime.steps)
        end = max(end, offset + lifetime.size + -lifetime.size % alignment)
    return offsets


@dataclass(frozen=True)
class PlanMemory(ModulePass):
    """Packs all buffers into one arena, where those that are never live together overlap."""

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in graph.functions(op):
            if not any(isinstance(inner, host.PlaceOp) for inner in function.walk()):
                _plan(function.body.block, target_device(op).alignment)


def _plan(block: Block, alignment: int) -> None:
    work = [op for op in block.walk() if op.operands and not op.results]
    steps = {op: step for step, op in enumerate(work)}
    buffers = [op for op in block.walk() if isinstance(op, host.AllocOp) and op.result.uses]
    lifetimes = [_lifetime(buffer, steps) for buffer in buffers]
    if not lifetimes:
        return
    offsets = assign_offsets(lifetimes, alignment)
    size = max(offset + lifetime.size for offset, lifetime in zip(offsets, lifetimes))
    arena = host.AllocOp((size,), DType.UINT8)
    arena.result.name_hint = "arena"
    Rewriter.insert_op(arena, InsertPoint.at_start(block))
    for buffer, offset in zip(buffers, offsets):
        Rewriter.replace_op(buffer, host.PlaceOp(arena.result, offset, buffer.shape, buffer.dtype))


def _lifetime(buffer: host.AllocOp, steps: Mapping[Operation, int]) -> Lifetime:
    """A buffer that a loop or a branch uses is live throughout it, and an output to the end."""
    block = cast(Block, buffer.parent)
    users = {block.find_ancestor_op_in_block(use.operation) for use in buffer.result.uses}
    used = [steps[op] for user in users if user for op in user.walk() if op in steps]
    used += [len(steps)] * any(isinstance(user, host.DownloadOp) for user in users)
    return Lifetime(range(min(used), max(used) + 1), graph.spec_of(buffer.result).nbytes)
