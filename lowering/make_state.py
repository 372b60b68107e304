"""The `make-state` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ..dialects import graph
from ..dialects.graph.caches import caches, restoring_axes
from ..passes.matching import builder_at


@dataclass(frozen=True)
class MakeState(ModulePass):
    """Turns each `present = concat(past, new)` into a cache that a state extends in place.

    The cache has the growing axis first, and its readers get a view. The present becomes a copy of
    its own, so that a state can leave it out.
    """

    name = "make-state"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in graph.functions(op):
            for cache, joining in caches(function).items():
                if isinstance(joining, graph.ConcatOp):
                    _copy_out(function, *_append(joining), cache.present)
                elif not _is_copy(graph.named_outputs(function)[cache.present]):
                    _copy_out(function, joining, joining, cache.present)
                graph.set_present(function, cache.past, cache.present)


def _append(concat: graph.ConcatOp) -> tuple[graph.AppendOp, Operation]:
    """Also gives the view that takes the concat's place."""
    b = builder_at(InsertPoint.before(concat), concat)
    b.insert(append := graph.AppendOp(*concat.inputs, axis=concat.axis))
    b.insert(view := graph.TransposeOp(append.result, restoring_axes(append)))
    Rewriter.replace_op(concat, [], [view.result])
    return append, view


def _is_copy(present: SSAValue) -> bool:
    """Other passes may have simplified the copy away, if this one ran before them."""
    while isinstance(present.owner, graph.CastOp | graph.IdentityOp):
        present = present.owner.input
    return isinstance(present.owner, graph.TransposeOp)


def _copy_out(function: FuncOp, append: graph.AppendOp, after: Operation, present: str) -> None:
    b = builder_at(InsertPoint.after(after), append)
    copy = b.insert(graph.TransposeOp(append.result, restoring_axes(append)))
    copy = copy.cast(graph.dtype_of(graph.named_outputs(function)[present]))
    terminator = function.get_return_op()
    assert isinstance(terminator, ReturnOp)
    terminator.operands[list(graph.named_outputs(function)).index(present)] = copy.value
