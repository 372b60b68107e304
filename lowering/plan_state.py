"""The `plan-state` pass."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph, host


@dataclass(frozen=True)
class PlanState(ModulePass):
    """Gives each cache a buffer of its own, and sets apart the launches that a state leaves out.

    Those copy the past in, and now come first, or copy the present out, and now come last.
    """

    name = "plan-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in graph.functions(op):
            for past, present in graph.presents(function).items():
                _plan(function, past, present)


def _plan(function: FuncOp, past: str, present: str) -> None:
    if (copies := _copies(function, past, present)) is None:
        return
    (copy_in, copy_out), body = copies, function.body.block
    (old,) = set(copy_in.buffers) & set(copy_out.buffers)
    if not isinstance(old.owner, host.AllocOp):
        return
    shapes = (graph.shape_of(x) for x in _ends(function, past, present))
    axis = next(axis for axis, (before, after) in enumerate(zip(*shapes)) if before != after)
    cache = host.CacheOp(past, present, axis, old.owner.shape, old.owner.dtype)
    Rewriter.replace_op(old.owner, cache)
    first = [*(cast(Operation, x.owner) for x in copy_in.buffers), copy_in]
    Rewriter.insert_op([body.detach_op(op) for op in first], InsertPoint.at_start(body))
    download = next(op for op in body.ops if isinstance(op, host.DownloadOp))
    Rewriter.insert_op(body.detach_op(copy_out), InsertPoint.before(download))


def copying_launches(function: FuncOp) -> set[Operation]:
    """Those that a state leaves out."""
    planned = (op for op in function.body.ops if isinstance(op, host.CacheOp))
    return {launch for op in planned for launch in _copies(function, op.past, op.present) or ()}


def _ends(function: FuncOp, past: str, present: str) -> tuple[SSAValue, SSAValue]:
    return graph.named_inputs(function)[past], graph.named_outputs(function)[present]


def _copies(
    function: FuncOp, past: str, present: str
) -> tuple[host.LaunchOp, host.LaunchOp] | None:
    """None unless one launch alone reads the past, and one alone has the present."""
    argument, result = _ends(function, past, present)
    upload, download = argument.get_user_of_unique_use(), result.owner
    if not (isinstance(upload, host.UploadOp) and isinstance(download, host.DownloadOp)):
        return None
    users = (use.operation for x in (upload.result, download.buffer) for use in x.uses)
    match [op for op in users if op is not download]:
        case [host.LaunchOp() as copy_in, host.LaunchOp() as copy_out]:
            return copy_in, copy_out
        case _:
            return None
