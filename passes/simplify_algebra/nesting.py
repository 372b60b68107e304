"""Ops that take in an op of their own kind."""

import math

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.sizes import same, same_shape
from ..matching import either_order, producer, replace, sole_producer, tensor

_Bound = graph.MaxOp | graph.MinOp | graph.ReluOp


class MergeClips(RewritePattern):
    """clip(clip(x, a, b), c, d) -> clip(x, low, high), for numbers. A relu is a clip too."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: _Bound, rewriter: PatternRewriter) -> None:
        bounds: list[tuple[graph.GraphOp, float]] = []
        x, inner = op.result, op
        while len(bounds) < 3 and isinstance(inner, _Bound) and (found := _bounded(inner)):
            x, limit = found
            bounds.append((inner, limit))
            inner = sole_producer(x, graph.GraphOp)
        low, high = -math.inf, math.inf
        for each, limit in reversed(bounds):
            held = min if isinstance(each, graph.MinOp) else max
            low, high = held(low, limit), held(high, limit)
        if len(bounds) <= math.isfinite(low) + math.isfinite(high):
            return
        clipped = tensor(rewriter, x)
        if low == 0 and any(isinstance(each, graph.ReluOp) for each, _ in bounds):
            clipped = clipped.apply(graph.ReluOp)
        elif math.isfinite(low):
            clipped = clipped.maximum(low)
        replace(rewriter, op, clipped.minimum(high) if math.isfinite(high) else clipped)


def _bounded(op: _Bound) -> tuple[SSAValue, float] | None:
    if isinstance(op, graph.ReluOp):
        return op.input, 0
    for x, other in either_order(op):
        if (limit := graph.splat_of(other)) is not None and math.isfinite(limit):
            return x, limit
    return None


class MergeReductions(RewritePattern):
    """reduce(reduce(x)) -> reduce(x), also with kept axes or the factor of a mean between them."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReduceOp, rewriter: PatternRewriter) -> None:
        x, factor = op.input, None
        while (inner := sole_producer(x, graph.ReduceOp)) is None:
            if view := sole_producer(x, graph.ReshapeOp):
                x = view.input
            elif op.kind == "add" and factor is None and (scaled := _scaled(x)):
                x, factor = scaled
            else:
                return
        outer, whole = graph.shape_of(op.input), graph.shape_of(inner.input)
        long = [axis for axis, size in enumerate(outer) if not same(size, 1)]
        kept = [n for n, size in enumerate(whole) if n not in inner.axes and not same(size, 1)]
        is_same_layout = same_shape([outer[n] for n in long], [whole[n] for n in kept])
        if inner.kind != op.kind or not is_same_layout or (factor and op.spec.dtype.is_half):
            return
        axes = [*inner.axes, *(own for axis, own in zip(long, kept) if axis in op.axes)]
        total = tensor(rewriter, inner.input).reduce(op.kind, axes).reshape(op.spec.shape)
        replace(rewriter, op, total if factor is None else total * factor)


def _scaled(value: SSAValue) -> tuple[SSAValue, float] | None:
    product = sole_producer(value, graph.MulOp)
    for x, other in either_order(product) if product else ():
        if (factor := graph.splat_of(other)) and math.isfinite(factor):
            return x, factor
    return None


class SelectWithoutNot(RewritePattern):
    """select(not c, a, b) -> select(c, b, a)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SelectOp, rewriter: PatternRewriter) -> None:
        if negation := producer(op.condition, graph.NotOp):
            replace(rewriter, op, graph.SelectOp(negation.input, op.on_false, op.on_true))
