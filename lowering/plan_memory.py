"""The `plan-memory` pass."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph, host
from ..dialects.host import target_device
from ..support.dtypes import DType
from ..support.sizes import Symbol, symbols_of


@dataclass(frozen=True)
class Lifetime:
    """`size` bytes that are needed at each of `steps`."""

    steps: range
    size: int
    known_at: int = 0
    """How many sizes have to be read from the device before its own size is known."""


def assign_offsets(lifetimes: Sequence[Lifetime], alignment: int) -> list[int]:
    """Places the largest first, each at the start of the first block that is free for its steps.

    A block can then be a whole allocation. Parts of one, as OpenCL's sub-buffers, would make
    each launch four times as slow on NVIDIA's driver. The sizes of a block's buffers become known
    together, so that it never has to grow while it holds one.
    """
    offsets, end = [0] * len(lifetimes), 0
    blocks: defaultdict[int, dict[int, set[int]]] = defaultdict(dict)
    for number, lifetime in sorted(enumerate(lifetimes), key=lambda entry: -entry[1].size):
        busy = blocks[lifetime.known_at]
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
    known_at = _reads_before(block)
    lifetimes = [_lifetime(buffer, steps, known_at) for buffer in buffers]
    if not lifetimes:
        return
    offsets = assign_offsets(lifetimes, alignment)
    size = max(offset + lifetime.size for offset, lifetime in zip(offsets, lifetimes))
    arena = host.AllocOp((size,), DType.UINT8)
    arena.result.name_hint = "arena"
    Rewriter.insert_op(arena, InsertPoint.at_start(block))
    for buffer, offset in zip(buffers, offsets):
        Rewriter.replace_op(buffer, host.PlaceOp(arena.result, offset, buffer.shape, buffer.dtype))


def _reads_before(block: Block) -> dict[Symbol, int]:
    """For each symbol, how many sizes a run has read when it knows that one."""
    given = symbols_of(size for x in block.args for size in graph.shape_of(x))
    found = dict.fromkeys(given, 0)
    for count, op in enumerate((op for op in block.ops if isinstance(op, host.ReadSizeOp)), 1):
        found = dict.fromkeys(symbols_of([op.size]), count) | found
    return found


def _lifetime(
    buffer: host.AllocOp, steps: Mapping[Operation, int], known_at: Mapping[Symbol, int]
) -> Lifetime:
    """A buffer that a loop or a branch uses is live throughout it, and an output to the end."""
    block = cast(Block, buffer.parent)
    users = {block.find_ancestor_op_in_block(use.operation) for use in buffer.result.uses}
    used = [steps[op] for user in users if user for op in user.walk() if op in steps]
    if any(isinstance(user, host.DownloadOp) for user in users):
        used.append(len(steps))
    spec = graph.spec_of(buffer.result)
    reads = max((known_at[symbol] for symbol in symbols_of(spec.shape)), default=0)
    return Lifetime(range(min(used), max(used) + 1), spec.typical.nbytes, reads)
