"""Classic mistakes, for the checker to catch."""

from xdsl.pattern_rewriter import RewritePattern, op_type_rewrite_pattern

from clave.dialects import graph
from clave.passes import constant_of, producer, replace, tensor


class FoldPadIntoMaxPool(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.PoolOp, rewriter):
        if pad := producer(op.input, graph.PadOp):
            replace(rewriter, op, op.with_(input=pad.input, padding=pad.widths[2:]))


class FoldScaleAlongWrongAxis(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp, rewriter):
        if dot := producer(op.lhs, graph.DotOp):
            weights = tensor(rewriter, dot.rhs) * constant_of(op.rhs)[0][:, None]
            replace(rewriter, op, tensor(rewriter, dot.lhs) @ weights)


class DropCasts(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CastOp, rewriter):
        if inner := producer(op.input, graph.CastOp):
            replace(rewriter, op, inner.input)


class SubtractFromItself(RewritePattern):
    """Right for every finite number."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SubOp, rewriter):
        replace(rewriter, op, graph.GraphBuilder(rewriter).full(op.spec.shape, 0, op.spec.dtype))


class ClaimToBeExact(RewritePattern):
    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter):
        replace(rewriter, op, tensor(rewriter, op.lhs) * (1 / constant_of(op.rhs)))


class Crash(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.PoolOp, rewriter):
        return op.no_such_field


class NeverEnd(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter):
        replace(rewriter, op, op.with_())
