"""The choice of the likeliest token, as part of the program."""

from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ...dialects import graph
from ...passes.matching import builder_at
from .sampling import BEST_LOGIT, BEST_TOKEN


@dataclass(frozen=True)
class AddGreedyChoice(ModulePass):
    """Two more outputs, so that the logits can stay on a GPU, and the next step need not wait."""

    name = "add-greedy-choice"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = graph.main_function(op)
        ids = graph.named_inputs(function).get("input_ids")
        output = graph.named_outputs(function).get("logits")
        if ids is None or output is None:
            return
        b = builder_at(InsertPoint.before(cast(Operation, function.get_return_op())), None)
        logits = b.tensor(output).reshape([1, graph.spec_of(output).size])
        token = logits.apply(graph.ArgReduceOp, "max", 1).reshape([1, 1])
        graph.add_output(function, BEST_TOKEN, token.cast(graph.dtype_of(ids)).value)
        graph.add_output(function, BEST_LOGIT, logits.reduce("max", [1]).value)
