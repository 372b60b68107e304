"""The `narrow-operands` pass."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass
from ..passes.halves import narrowed
from ..passes.matching import replace
from .describe_device import target_device


class MultiplyHalves(RewritePattern):
    """dot(widen(a), widen(b)) -> dot(a, b, widens), and likewise a convolution.

    Products of half values are exact in float32, which is also the type of a tensor core's sums.
    """

    essential = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp | graph.ConvOp, rewriter: PatternRewriter) -> None:
        if target_device(op).kind == "gpu" and (operands := narrowed(rewriter, op.operands)):
            replace(rewriter, op, op.with_(**dict(zip(_names(op), operands)), widens=True))


def _names(op: graph.DotOp | graph.ConvOp) -> tuple[str, str]:
    return ("lhs", "rhs") if isinstance(op, graph.DotOp) else ("input", "weights")


@dataclass(frozen=True)
class NarrowOperands(PatternPass):
    """On a GPU, keeps dots and convolutions of widened half values in their half type."""

    name = "narrow-operands"
    patterns = (MultiplyHalves(),)
