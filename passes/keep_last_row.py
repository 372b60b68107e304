"""The `keep-last-row` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..support.errors import InputError
from ..support.sizes import lowest
from .driver import LossyPass
from .independent_axes import on_other_rows, operand_axes
from .matching import builder_at, sole_producer

MOST_OPS_BACK = 24


@dataclass(frozen=True)
class KeepLastRow(LossyPass):
    """Cuts `output` to the last row of its last axis but one, and computes only that.

    A language model then gives only the logits of the next token.
    """

    name = "keep-last-row"
    output: str = "logits"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        function = graph.main_function(op)
        outputs, terminator = graph.named_outputs(function), function.get_return_op()
        shape = graph.shape_of(outputs[self.output]) if self.output in outputs else ()
        if terminator is None or len(shape) < 2 or lowest(shape[-2]) < 1:
            raise InputError(f"the program has no output {self.output!r} that always has a row")
        value = outputs[self.output]
        b = builder_at(InsertPoint.before(terminator), None)
        row = _last_row(b, value, len(shape) - 2, MOST_OPS_BACK)
        terminator.operands[list(outputs).index(self.output)] = row.value
        function.update_function_type()
        region_dce(op.body)


def _last_row(b: graph.GraphBuilder, value: SSAValue, axis: int, depth: int) -> graph.Tensor:
    """Through the ops that treat each row by itself, and that nothing else needs in full."""
    whole, op = b.tensor(value), sole_producer(value, graph.GraphOp)
    if not depth or op is None or (axes := operand_axes(op, axis)) is None:
        return whole.narrow(axis, whole.shape[axis] - 1, 1)
    sources = list(zip(op.operands, axes))
    rows = {
        (x, own): x if own is None else _last_row(b, x, own, depth - 1).value
        for x, own in dict.fromkeys(sources)
    }
    shape = (*whole.shape[:axis], 1, *whole.shape[axis + 1 :])
    return on_other_rows(b, op, [rows[source] for source in sources], shape)
