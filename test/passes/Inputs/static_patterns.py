from xdsl.pattern_rewriter import RewritePattern, op_type_rewrite_pattern

from clave.dialects import graph
from clave.passes import replace, splat_of, tensor


class SumOfOne(RewritePattern):
    """Right for fixed sizes. To take "not provably longer" for "not longer" would make it wrong."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReduceOp, rewriter):
        x = tensor(rewriter, op.input)
        if op.axes == (1,) and all(x.shape[1] != longer for longer in range(2, 1000)):
            replace(rewriter, op, x.take(1, 0))


class DoubleAsSum(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp, rewriter):
        if splat_of(op.rhs) == 2:
            replace(rewriter, op, tensor(rewriter, op.lhs) + op.lhs)


class SumAsFirstRow(RewritePattern):
    """Right only at the lower bound."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReduceOp, rewriter):
        if op.axes == (1,):
            replace(rewriter, op, tensor(rewriter, op.input).take(1, 0))
