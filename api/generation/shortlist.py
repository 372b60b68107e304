"""Outputs that hold a few of the tokens, among which is the likeliest."""

import math
from dataclasses import dataclass
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ...dialects import graph
from ...passes.matching import builder_at
from .sampling import SHORTLIST

BLOCK = 2048


@dataclass(frozen=True)
class AddShortlist(ModulePass):
    """The highest logit of each block of tokens, and its token.

    Bringing all the logits from a GPU, and searching them, would take a tenth of a step's time.
    """

    name = "add-shortlist"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = graph.main_function(op)
        if (output := graph.named_outputs(function).get("logits")) is None:
            return
        b = builder_at(InsertPoint.before(cast(Operation, function.get_return_op())), None)
        logits = b.tensor(output).reshape([count := graph.spec_of(output).size])
        blocks = logits.pad([(0, -count % BLOCK)], -math.inf).reshape([-(-count // BLOCK), BLOCK])
        places = blocks.apply(graph.ArgReduceOp, "max", 1)
        tokens = places + b.iota(places.shape, 0, places.dtype) * BLOCK
        for name, tensor in zip(SHORTLIST, (blocks.reduce("max", [1]), tokens)):
            graph.add_output(function, name, tensor.value)
