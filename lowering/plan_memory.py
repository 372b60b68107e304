"""The `plan-memory` pass."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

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
    """Places the largest first, each in the lowest gap that is free for all of its steps."""
    offsets = [0] * len(lifetimes)
    occupied: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for number, lifetime in sorted(enumerate(lifetimes), key=lambda entry: -entry[1].size):
        offset, size = 0, lifetime.size + -lifetime.size % alignment
        for start, end in sorted({span for step in lifetime.steps for span in occupied[step]}):
            if offset + size <= start:
                break
            offset = max(offset, end)
        offsets[number] = offset
        for step in lifetime.steps:
            occupied[step].append((offset, offset + size))
    return offsets


@dataclass(frozen=True)
class PlanMemory(ModulePass):
    """Packs all buffers into one arena, where those that are never live together overlap."""

    name = "plan-memory"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in graph.functions(op):
            if not any(isinstance(inner, host.PlaceOp) for inner in function.body.ops):
                _plan(function.body.block, target_device(op).alignment)


def _plan(block: Block, alignment: int) -> None:
    launches = [op for op in block.ops if isinstance(op, host.LaunchOp)]
    steps: dict[Operation, int] = {launch: step for step, launch in enumerate(launches)}
    buffers = [op for op in block.ops if isinstance(op, host.AllocOp) and op.result.uses]
    lifetimes: list[Lifetime] = []
    for buffer in buffers:
        used = [steps.get(use.operation, len(steps)) for use in buffer.result.uses]
        lifetimes.append(
            Lifetime(range(min(used), max(used) + 1), graph.spec_of(buffer.result).nbytes)
        )
    if not lifetimes:
        return
    offsets = assign_offsets(lifetimes, alignment)
    size = max(offset + lifetime.size for offset, lifetime in zip(offsets, lifetimes))
    arena = host.AllocOp((size,), DType.UINT8)
    arena.result.name_hint = "arena"
    Rewriter.insert_op(arena, InsertPoint.at_start(block))
    for buffer, offset in zip(buffers, offsets):
        Rewriter.replace_op(buffer, host.PlaceOp(arena.result, offset, buffer.shape, buffer.dtype))
