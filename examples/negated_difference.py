from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from clave.dialects import graph
from clave.passes import replace, sole_producer, tensor


class SwapNegatedDifference(RewritePattern):
    """-(a - b) -> b - a."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.NegOp, rewriter: PatternRewriter) -> None:
        if difference := sole_producer(op.input, graph.SubOp):
            replace(rewriter, op, tensor(rewriter, difference.rhs) - difference.lhs)
