"""The `propagate-constants` pass."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.graph.folding import SMALL_CONSTANT_BYTES, fold, stored_bytes
from .driver import PatternPass
from .matching import is_used_once, replace

ALLOWED_GROWTH = 1.25


class FoldConstantOp(RewritePattern):
    """Computes an op on constants, if the result is small or takes the place of its operands."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if not all(map(graph.is_constant, op.operands)):
            return
        freed = sum(stored_bytes(x) for x in set(op.operands) if is_used_once(x))
        if (folded := fold(op, int(freed * ALLOWED_GROWTH) + SMALL_CONSTANT_BYTES)) is not None:
            replace(rewriter, op, graph.GraphBuilder(rewriter).constant(folded))


class FoldConstantSplit(RewritePattern):
    """The slices that share out a constant become constants, if together they are no larger."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if (whole := graph.constant_of(op.input)) is None:
            return
        users = [use.operation for use in op.input.uses]
        pieces = [user for user in users if isinstance(user, graph.SliceOp)]
        if pieces == users and sum(piece.spec.size for piece in pieces) <= whole.size:
            replace(rewriter, op, graph.GraphBuilder(rewriter).constant(op.evaluate(whole)))


@dataclass(frozen=True)
class PropagateConstants(PatternPass):
    """Computes ops on constants, without expanding a broadcast or growing the weights much."""

    name = "propagate-constants"
    patterns = (FoldConstantOp(), FoldConstantSplit())
