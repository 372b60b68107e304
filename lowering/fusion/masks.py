"""Masks that each reader computes for itself, since storing them would take quadratic memory."""

from xdsl.ir import SSAValue

from ...dialects import graph
from ...support.sizes import is_at_most

MOST_RECOMPUTED = 24

_Cheap = (
    graph.CompareOp
    | graph.SelectOp
    | graph.AndOp
    | graph.OrOp
    | graph.NotOp
    | graph.AddOp
    | graph.SubOp
    | graph.MulOp
    | graph.NegOp
    | graph.AbsOp
    | graph.MinOp
    | graph.MaxOp
    | graph.CastOp
)


def transposes_in(mask: SSAValue) -> list[graph.TransposeOp]:
    """Those among the views and cheap ops that make it."""
    found = [mask]
    for op in (each.owner for each in found):
        if isinstance(op, _Cheap | graph.ViewOp) and len(found) <= 2 * MOST_RECOMPUTED:
            found += (operand for operand in op.operands if operand not in found)
    return [op for each in found if isinstance(op := each.owner, graph.TransposeOp)]


def is_recomputed(value: SSAValue) -> bool:
    """Whether a few cheap ops make it from positions, and from tensors that it repeats."""
    found = [value]
    for each in found:
        op = each.owner
        if not isinstance(op, graph.GraphOp) or len(found) > 2 * MOST_RECOMPUTED:
            return False
        if isinstance(op, graph.BroadcastOp) and not is_at_most(
            op.spec.size, graph.spec_of(op.input).size
        ):
            continue
        if isinstance(op, _Cheap | graph.ViewOp):
            found += (operand for operand in op.operands if operand not in found)
        elif not isinstance(op, graph.IotaOp) and graph.splat_of(each) is None:
            return False
    return sum(isinstance(each.owner, _Cheap) for each in found) <= MOST_RECOMPUTED
