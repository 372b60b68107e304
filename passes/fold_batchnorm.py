"""The `fold-batchnorm` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from .driver import PatternPass
from .matching import replace, tensor
from .simplify_algebra import AFFINE_PATTERNS


class BatchNormAsAffine(RewritePattern):
    """batch_norm(x) -> x * factor + shift, with one factor and one shift a channel."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.BatchNormOp, rewriter: PatternRewriter) -> None:
        x = tensor(rewriter, op.input)
        scale, bias, mean, variance = (tensor(rewriter, v).widened() for v in op.operands[1:])
        factor = scale * (variance + op.epsilon).apply(graph.RsqrtOp)
        factor, shift = factor.cast(x.dtype), (bias - mean * factor).cast(x.dtype)
        if all(v.array is None or np.isfinite(v.array).all() for v in (factor, shift)):
            factor, shift = (v.broadcast(x.shape, [op.axis]) for v in (factor, shift))
            replace(rewriter, op, x * factor + shift)


@dataclass(frozen=True)
class FoldBatchNorm(PatternPass):
    """Folds batch norms, whole or spelled out, into the weights beside them where it can."""

    name = "fold-batchnorm"
    patterns = (BatchNormAsAffine(), *AFFINE_PATTERNS)
