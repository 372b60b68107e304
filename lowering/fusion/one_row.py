"""Fusion for one row on a GPU, where waiting for a kernel costs more than repeating its work."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint, Rewriter

from ...dialects import graph, host
from ..region import is_norm_of_one_row
from ..schedules.gpu.matvec import is_matvec
from ..schedules.gpu.one_query import is_one_query

MOST_FOLDED = 8
"""Ops between a norm and the products that read it."""


def is_read_once(op: Operation) -> bool:
    """Whether each of its work-groups reads the whole first operand at its start, and not again."""
    return is_matvec(op) or is_one_query(op)


def folded_norms(ops: Sequence[Operation]) -> set[Operation]:
    """The norms that only products of one row read, and the ops on the way, such as the scale."""
    return {op for norm in ops if is_norm_of_one_row(norm) for op in _up_to_products(norm)}


def waits_for_sibling(anchors: Iterable[Operation]) -> bool:
    """Whether an op that reads these would make two products of one row run one after the other.

    Such is a gate, which the next product then computes as it stages its row.
    """
    rows = [op.operands[0] for op in set(anchors) if is_matvec(op) and host.is_resident(op)]
    return len(set(rows)) < len(rows)


def order_by_depth(block: Block) -> None:
    """Moves each region up to the first step at which its inputs are ready."""
    if not all(isinstance(op, host.DispatchOp | graph.GraphOp) for op in list(block.ops)[:-1]):
        return
    depths: dict[object, int] = {}
    dispatches = [op for op in block.ops if isinstance(op, host.DispatchOp)]
    for op in dispatches:
        depths[op] = 1 + max((depths.get(x.owner, 0) for x in op.inputs), default=0)
    ordered = [block.detach_op(op) for op in sorted(dispatches, key=depths.__getitem__)]
    Rewriter.insert_op(ordered, InsertPoint(block, block.last_op))


def _up_to_products(norm: Operation) -> list[Operation]:
    """Nothing, if any other op reads it."""
    found = [norm]
    for op in found:
        for use in op.results[0].uses:
            user = use.operation
            if isinstance(user, graph.ElementwiseOp | graph.ReshapeOp) and len(found) < MOST_FOLDED:
                if user not in found:
                    found.append(user)
            elif use.index or not is_matvec(user):
                return []
    return found
