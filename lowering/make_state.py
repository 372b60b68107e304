"""The `make-state` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp, ReturnOp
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
                    _append(function, joining, cache.present)
                graph.set_present(function, cache.past, cache.present)


def _append(function: FuncOp, concat: graph.ConcatOp, present: str) -> None:
    b = builder_at(InsertPoint.before(concat), concat)
    b.insert(append := graph.AppendOp(*concat.inputs, axis=concat.axis))
    view = b.insert(graph.TransposeOp(append.result, restoring_axes(append)))
    copy = b.insert(graph.TransposeOp(append.result, restoring_axes(append)))
    copy = copy.cast(graph.dtype_of(graph.named_outputs(function)[present]))
    Rewriter.replace_op(concat, [], [view.value])
    terminator = function.get_return_op()
    assert isinstance(terminator, ReturnOp)
    terminator.operands[list(graph.named_outputs(function)).index(present)] = copy.value
