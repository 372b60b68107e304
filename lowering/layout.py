"""The `choose-layouts` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import producer, replace, tensor
from ..passes.simplify_reshapes import chains, transposes


class UseChannelsLast(RewritePattern):
    """With channels last, one pixel's inputs and outputs are vectors, on every kind of device."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.WindowOp, rewriter: PatternRewriter) -> None:
        if op.channel_axis == 1:
            x = tensor(rewriter, op.input).move_axis(1, -1)
            moved = x.builder.insert(op.with_(input=x.value, channel_axis=x.rank - 1))
            replace(rewriter, op, moved.move_axis(-1, 1))


class KeepChannelsLast(RewritePattern):
    """The ops between two convolutions adopt their layout, and transpose their other operands."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        for operand in op.operands:
            view = producer(operand, graph.TransposeOp)
            if view and (rank := view.spec.rank) >= 3 and view.permutation == _channels_first(rank):
                if transposes.can_sink(op, view):
                    replace(rewriter, op, transposes.sink(op, view.permutation, rewriter))
                return


def _channels_first(rank: int) -> graph.Axes:
    return (0, rank - 1, *range(1, rank - 1))


@dataclass(frozen=True)
class ChooseLayouts(PatternPass):
    """Puts channels last in convolutions and pools, and in the ops between them."""

    name = "choose-layouts"
    patterns = (chains.MergeTransposes(), chains.TransposeBroadcast(), chains.TransposeAsReshape())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Once over each op: repeated, two layouts could push a transpose back and forth for ever.
        apply_patterns(op, [UseChannelsLast(), KeepChannelsLast()], repeat=False)
        super().apply(ctx, op)
