"""Elementwise work on tensors that are broadcast."""

import math

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.sizes import is_at_most
from ..matching import producer, replace


class ComputeBeforeBroadcast(RewritePattern):
    """op(broadcast(a), broadcast(b)) -> broadcast(op(a, b)), if an axis repeats in all operands."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ElementwiseOp, rewriter: PatternRewriter) -> None:
        spreads = [producer(x, graph.BroadcastOp) for x in op.operands if graph.splat_of(x) is None]
        if not spreads or None in spreads:
            return
        axes = sorted({axis for spread in spreads if spread for axis in spread.axes})
        shape = [op.spec.shape[axis] for axis in axes]
        if is_at_most(op.spec.size, math.prod(shape)):
            return
        b = graph.GraphBuilder(rewriter)

        def narrowed(operand: SSAValue) -> SSAValue:
            spread, value = producer(operand, graph.BroadcastOp), graph.splat_of(operand)
            if value is not None:
                return b.full(shape, value, graph.dtype_of(operand)).value
            assert spread is not None
            return (
                b.tensor(spread.input).broadcast(shape, [axes.index(a) for a in spread.axes]).value
            )

        small = b.insert(op.with_operands([narrowed(operand) for operand in op.operands]))
        replace(rewriter, op, small.broadcast(op.spec.shape, axes))


class OuterProductAsMultiply(RewritePattern):
    """dot(column, row) -> broadcast(column) * broadcast(row), as for the angles of a rotary."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        if op.lhs_shape[-1] != 1 or op.integer or op.widens:
            return
        b, shape, batch = graph.GraphBuilder(rewriter), op.spec.shape, op.batch_shape
        column = b.tensor(op.lhs).reshape(shape[:-1]).broadcast(shape, range(len(shape) - 1))
        row = b.tensor(op.rhs).reshape([*batch, shape[-1]])
        replace(rewriter, op, column * row.broadcast(shape, [*range(len(batch)), len(shape) - 1]))
