"""The `propagate-constants` pass."""

from dataclasses import dataclass
from typing import cast

from xdsl.builder import Builder
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..dialects import graph
from ..dialects.graph.deferred import Elements
from ..dialects.graph.folding import SMALL_CONSTANT_BYTES, elements_of, fold, stored_bytes
from ..dialects.graph.size_folding import fold_sizes
from .driver import PatternPass
from .matching import is_used_once, replace, sole_user

ALLOWED_GROWTH = 1.25


class FoldConstantOp(RewritePattern):
    """Computes an op on constants, if the result is small or takes the place of its operands."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if not all(map(graph.is_constant, op.operands)):
            return
        shrinks = isinstance(op, graph.ReduceOp) or _is_only_reduced(op)
        freed = sum(stored_bytes(x) for x in set(op.operands) if shrinks or is_used_once(x))
        if (folded := fold(op, int(freed * ALLOWED_GROWTH) + SMALL_CONSTANT_BYTES)) is not None:
            constant = graph.GraphBuilder(rewriter).constant(folded)
            replace(rewriter, op, constant.broadcast_to(op.spec.shape))


def _is_only_reduced(op: graph.GraphOp) -> bool:
    """Such as `w - mean` on the way to the variance of weights, which does not stay for long."""
    while isinstance(user := sole_user(op.result), graph.ElementwiseOp):
        if not all(x is op.result or graph.is_constant(x) for x in user.operands):
            return False
        op = user
    return isinstance(user, graph.ReduceOp)


class FoldSizes(RewritePattern):
    """Computes arithmetic on open sizes, as polynomials."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if (sizes := fold_sizes(op)) is not None:
            b = graph.GraphBuilder(rewriter)
            replace(rewriter, op, b.sizes(sizes, op.spec.shape, op.spec.dtype))


class FoldConstantSplit(RewritePattern):
    """The slices that share out a constant become constants, if together they are no larger."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if graph.spec_of(op.input).is_open or (whole := graph.constant_of(op.input)) is None:
            return
        users = [use.operation for use in op.input.uses]
        pieces = [user for user in users if isinstance(user, graph.SliceOp)]
        if pieces == users and sum(piece.spec.size for piece in pieces) <= whole.size:
            replace(rewriter, op, graph.GraphBuilder(rewriter).constant(op.evaluate(whole)))


class MoveConstantsIntoRegions(RewritePattern):
    """A branch or a loop that is given a constant holds it instead, where it can fold and pack."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ControlOp, rewriter: PatternRewriter) -> None:
        moved = [n for n in op.fixed_inputs if graph.is_constant(op.inputs[n])]
        if not moved:
            return
        new = op.clone()
        for block in (region.block for region in new.regions):
            arguments, b = (
                new.arguments(block),
                graph.GraphBuilder(Builder(InsertPoint.at_start(block))),
            )
            for position in moved:
                constant = b.constant(cast(Elements, elements_of(op.inputs[position])))
                constant = constant.broadcast_to(graph.shape_of(op.inputs[position]))
                arguments[position].replace_all_uses_with(constant.value)
                block.erase_arg(arguments[position])
        new.operands = [op.condition, *(x for n, x in enumerate(op.inputs) if n not in moved)]
        rewriter.replace(op, new)


@dataclass(frozen=True)
class PropagateConstants(PatternPass):
    """Computes ops on constants, without expanding a broadcast or growing the weights much."""

    name = "propagate-constants"
    patterns = (FoldConstantOp(), FoldSizes(), FoldConstantSplit(), MoveConstantsIntoRegions())
