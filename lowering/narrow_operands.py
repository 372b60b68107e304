"""The `narrow-operands` pass."""

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.host import target_device
from ..passes.driver import PatternPass
from ..passes.halves import is_widened, narrowed
from ..passes.matching import replace
from ..support.dtypes import DType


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


class AttendInHalves(RewritePattern):
    """attention(widen(q), widen(k), widen(v)) -> widen(attention(q, k, v)), before half weights.

    An exporter that takes the softmax in float32 may omit the cast back, though the model has it.
    """

    lossy = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if target_device(op).kind != "gpu":
            return
        halves = DType.FLOAT16, DType.BFLOAT16
        half = next((x for x in halves if _meets_only_weights(op.result, x)), None)
        if half is None or not all(is_widened(x, half) for x in op.operands[:3]):
            return
        if operands := narrowed(rewriter, op.operands[:3]):
            result = graph.GraphBuilder(rewriter).insert(op.with_operands(operands))
            replace(rewriter, op, result.widened())


def _meets_only_weights(value: SSAValue, half: DType) -> bool:
    """Whether each user, after any views, multiplies it by a matrix of `half` values."""
    return all(
        _meets_only_weights(user.result, half)
        if isinstance(user, graph.ViewOp)
        else isinstance(user, graph.DotOp) and is_widened(user.rhs, half)
        for user in (use.operation for use in value.uses)
    )


def _names(op: graph.DotOp | graph.ConvOp) -> tuple[str, str]:
    return ("lhs", "rhs") if isinstance(op, graph.DotOp) else ("input", "weights")


@dataclass(frozen=True)
class NarrowOperands(PatternPass):
    """On a GPU, keeps dots and convolutions of widened half values in their half type."""

    name = "narrow-operands"
    patterns = (AttendInHalves(), MultiplyHalves())
