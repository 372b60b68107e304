"""The `keep-last-row` pass."""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..support.errors import InputError
from ..support.sizes import lowest, same
from .driver import LossyPass
from .matching import builder_at, is_used_once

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
    whole, op = b.tensor(value), value.owner
    is_private = depth > 0 and is_used_once(value)
    if is_private and isinstance(op, graph.GraphOp) and (row := _alone(b, op, axis, depth - 1)):
        if isinstance(new := row.value.owner, graph.GraphOp):
            new.location = op.location
        return row
    return whole.narrow(axis, whole.shape[axis] - 1, 1)


def _alone(b: graph.GraphBuilder, op: graph.GraphOp, axis: int, depth: int) -> graph.Tensor | None:
    shape = [1 if n == axis else size for n, size in enumerate(op.spec.shape)]
    match op:
        case graph.ElementwiseOp():
            rows = {x: _last_row(b, x, axis, depth).value for x in dict.fromkeys(op.operands)}
            return b.insert(op.with_operands([rows[x] for x in op.operands]))
        case graph.RowOp() if op.axis != axis:
            return b.insert(op.with_(input=_last_row(b, op.input, axis, depth).value))
        case graph.DotOp() if len(op.batch_shape) <= axis < len(shape) - 1 and not op.transpose_lhs:
            return b.insert(op.with_(lhs=_last_row(b, op.lhs, axis, depth).value))
        case graph.BroadcastOp() if axis not in op.axes:
            return b.tensor(op.input).broadcast(shape, op.axes)
        case graph.BroadcastOp():
            return _last_row(b, op.input, op.axes.index(axis), depth).broadcast(shape, op.axes)
        case graph.ReduceOp():
            kept = [n for n in range(graph.spec_of(op.input).rank) if n not in op.axes]
            return b.insert(op.with_(input=_last_row(b, op.input, kept[axis], depth).value))
        case graph.ReshapeOp():
            source, after = graph.shape_of(op.input), math.prod(shape[axis + 1 :])
            for own, size in enumerate(source):
                if same(size, op.shape[axis]) and same(math.prod(source[own + 1 :]), after):
                    return _last_row(b, op.input, own, depth).reshape(shape)
            return None
        case _:
            return None
