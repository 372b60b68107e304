"""Attention."""

import math

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.locations import fused_location
from ..matching import either_order, is_used_once, producer, replace, sole_producer, tensor
from .terms import unscaled


class RaiseAttention(RewritePattern):
    """softmax(q · kᵀ * scale + mask) · v -> attention(q, k, v, mask).

    The scale may be on q and k, the mask may be a select, and NaN weights may be zeroed.
    """

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        if op.transpose_lhs or not is_used_once(op.lhs):
            return
        guarded = _before_nan_guard(op.lhs)
        softmax = producer(guarded or op.lhs, graph.SoftmaxOp)
        if softmax is None or not softmax.axis == len(op.batch_shape) + 1 == op.spec.rank - 1:
            return
        if (masked := _masked_scores(softmax.input)) is None:
            return
        scores, mask, masked_score, is_inverted = masked
        dot, scale = _scaled_dot(scores) or (None, 1.0)
        if dot is None or dot.batch_shape != op.batch_shape:
            return

        (query, query_scale), (key, key_scale) = _peel_scale(dot.lhs), _peel_scale(dot.rhs)
        attention = graph.AttentionOp(
            _rows_first(rewriter, query, dot.transpose_lhs),
            _rows_first(rewriter, key, not dot.transpose_rhs),
            _rows_first(rewriter, op.rhs, op.transpose_rhs),
            (~tensor(rewriter, mask)).value if mask and is_inverted else mask,
            scale * query_scale * key_scale,
            float(masked_score),
            zero_nan_rows=guarded is not None,
        )
        attention.location = fused_location([dot, softmax, op])
        replace(rewriter, op, attention)


def _before_nan_guard(weights: SSAValue) -> SSAValue | None:
    """The p of `select(p != p, 0, p)`, if nothing else uses it."""
    select = producer(weights, graph.SelectOp)
    test = select and sole_producer(select.condition, graph.CompareOp)
    if not select or not test or test.kind != "ne" or graph.splat_of(select.on_true) != 0:
        return None
    users = {use.operation for use in select.on_false.uses}
    return test.lhs if test.lhs is test.rhs is select.on_false and users == {select, test} else None


def _masked_scores(value: SSAValue) -> tuple[SSAValue, SSAValue | None, float, bool] | None:
    """The scores, the mask, the score that a select puts in, and whether it does so on true."""
    if not is_used_once(value):
        return None
    op = value.owner
    for scores, mask in either_order(op) if isinstance(op, graph.AddOp) else ():
        if _scaled_dot(scores):
            return scores, mask, -math.inf, False
    if isinstance(op, graph.SelectOp):
        for scores, other in (op.on_true, op.on_false), (op.on_false, op.on_true):
            if (fill := graph.splat_of(other)) is not None:
                return scores, op.condition, fill, other is op.on_true
    return value, None, -math.inf, False


def _scaled_dot(scores: SSAValue) -> tuple[graph.DotOp, float] | None:
    product, scale = unscaled(scores)
    dot = sole_producer(product, graph.DotOp)
    is_scores = dot and is_used_once(scores) and not graph.is_constant(dot.rhs)
    return (dot, scale) if dot and is_scores else None


def _peel_scale(value: SSAValue) -> tuple[SSAValue, float]:
    return unscaled(value) if is_used_once(value) else (value, 1.0)


def _rows_first(rewriter: PatternRewriter, value: SSAValue, is_transposed: bool) -> SSAValue:
    return tensor(rewriter, value).move_axis(-1, -2).value if is_transposed else value
