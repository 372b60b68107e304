"""Cheaper spellings of powers and roots."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ..matching import replace, sole_producer, tensor


class ExpandSmallPower(RewritePattern):
    """x² -> x * x, and likewise for the powers 3, 4, -1, -2 and ½."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.PowOp, rewriter: PatternRewriter) -> None:
        x, exponent = tensor(rewriter, op.lhs), graph.splat_of(op.rhs)
        if exponent == 2:
            replace(rewriter, op, x * x)
        elif exponent == 3:
            replace(rewriter, op, x * x * x)
        elif exponent == 4:
            replace(rewriter, op, (square := x * x) * square)
        elif exponent == 0.5:
            replace(rewriter, op, x.apply(graph.SqrtOp))
        elif exponent in (-1, -2) and x.dtype.is_float:
            inverse = 1 / x
            replace(rewriter, op, inverse if exponent == -1 else inverse * inverse)


class UseReciprocalRoot(RewritePattern):
    """y / sqrt(x) -> y * rsqrt(x), also when the root is broadcast."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter: PatternRewriter) -> None:
        divisor, views = op.rhs, list[graph.ViewOp]()
        while view := sole_producer(divisor, graph.ViewOp):
            divisor, views = view.input, [view, *views]
        root = sole_producer(divisor, graph.SqrtOp)
        if root is None or op.lhs is op.rhs:
            return
        factor = tensor(rewriter, root.input).apply(graph.RsqrtOp)
        for view in views:
            factor = factor.builder.insert(view.with_(input=factor.value))
        is_reciprocal = graph.splat_of(op.lhs) == 1
        replace(rewriter, op, factor if is_reciprocal else tensor(rewriter, op.lhs) * factor)
