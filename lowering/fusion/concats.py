"""The `concat-in-place` pass."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph, host
from ...dialects.host import target_device
from ...support import plugins
from ...support.sizes import highest, typical
from ..choose_schedules import proposal
from ..region import Region, regions
from ..schedules import schedule_of
from .outlining import cloned_body

_Storing = graph.DotOp | graph.WindowOp | graph.WinogradConvOp
"""The anchors whose schedules write each element once, and never read it back."""


@dataclass(frozen=True)
class ConcatInPlace(ModulePass):
    """Has the layers that make a concat's pieces write them straight into its result.

    A piece that has other readers is written twice. One that no layer makes gets a region that
    copies it. A concat stays if most of it would be copied, or if a GPU would need more launches.
    """

    name = "concat-in-place"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for dispatch in [region.dispatch for region in regions(op) if _only_joins(region)]:
            concat = cast(graph.ConcatOp, dispatch.yielded[0].owner)
            copied = [piece for piece in concat.inputs if _layer_result(dispatch, piece) is None]
            is_small = 2 * sum(map(_elements, copied)) <= _elements(concat.result)
            if is_small and (len(copied) <= 1 or target_device(op).kind == "cpu"):
                _join(dispatch, concat)


def _only_joins(region: Region) -> bool:
    concat = region.dispatch.yielded[0].owner
    if region.anchor or region.indexed_ops or not isinstance(concat, graph.ConcatOp):
        return False
    has_no_empty_piece = all(highest(graph.spec_of(piece).size) for piece in concat.inputs)
    return has_no_empty_piece and _is_ours(region) and not region.has_state


def _is_ours(region: Region) -> bool:
    return plugins.is_ours(type(schedule_of(region)))


def _elements(value: SSAValue) -> int:
    return typical(graph.spec_of(value).size)


def _layer_result(concat: host.DispatchOp, piece: SSAValue) -> OpResult | None:
    """Where a piece comes from, if that is a layer that could write it elsewhere."""
    source = concat.inputs[piece.index] if isinstance(piece, BlockArgument) else None
    if not (isinstance(source, OpResult) and isinstance(source.op, host.DispatchOp)):
        return None
    layer = Region(source.op)
    fits = isinstance(layer.anchor, _Storing) and _is_ours(layer)
    return source if fits and not _reads_a_size(source.op, concat) else None


def _reads_a_size(op: Operation | None, end: Operation) -> bool:
    """Between the two. The result's buffer could then not be made in time."""
    while op is not None and op is not end and not isinstance(op, graph.BindOp):
        op = op.next_op
    return op is not end


def _join(dispatch: host.DispatchOp, concat: graph.ConcatOp) -> None:
    pieces = [_layer_result(dispatch, x) or _copy(dispatch, x) for x in concat.inputs]
    join = host.JoinOp(pieces, concat.axis)
    join.location = dispatch.location
    Rewriter.replace_op(dispatch, join)
    for position in range(len(pieces)):
        if not (piece := join.operands[position]).has_one_use():
            join.operands[position] = _yield_again(cast(OpResult, piece))


def _yield_again(result: OpResult) -> SSAValue:
    old = cast(host.DispatchOp, result.op)
    yielded, body = [*old.yielded, old.yielded[result.index]], old.body.block
    Rewriter.replace_op(cast(Operation, body.last_op), host.YieldOp(yielded))
    new = host.DispatchOp(old.inputs, old.body.detach_block(body), old.schedule)
    new.location = old.location
    Rewriter.replace_op(old, new, new.results[:-1])
    return new.results[-1]


def _copy(concat: host.DispatchOp, piece: SSAValue) -> SSAValue:
    """A region with those of the concat's ops that the piece needs."""
    needed, old = {piece}, concat.body.block
    for op in reversed(old.ops):
        if not needed.isdisjoint(op.results):
            needed.update(op.operands)
    arguments = [argument for argument in old.args if argument in needed]
    ops = [op for op in old.ops if not needed.isdisjoint(op.results)]
    body = cloned_body(arguments, ops, [piece])
    copy = host.DispatchOp([concat.inputs[argument.index] for argument in arguments], body)
    copy.location = concat.location
    Rewriter.insert_op(copy, InsertPoint.before(concat))
    copy.schedule = proposal(Region(copy), target_device(copy)).as_attribute()
    return copy.results[0]
