"""Attention."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.graph import Tensor
from ...dialects.locations import fused_location
from ...support.dtypes import DType, Shape
from ..halves import narrowed
from ..matching import either_order, is_used_once, producer, replace, sole_producer, tensor
from .terms import unscaled

_MOST_MASKS = 4
_ABSORBING = -1e9
"""Adding a bias to so low a number changes nothing."""
_LOWEST_HALF = -DType.FLOAT16.limits.largest


class RaiseAttention(RewritePattern):
    """softmax(q · kᵀ * scale + mask) · v -> attention(q, k, v, mask).

    The scores may be capped with tanh. There may be several masks, added or selected. NaN weights
    may be zeroed. Anywhere in between, there may be casts, and reshapes of the batch.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        if op.transpose_lhs or not is_used_once(op.lhs) or op.spec.rank != len(op.batch_shape) + 2:
            return
        guarded = _before_nan_guard(_uncast(op.lhs))
        softmax = producer(_uncast(guarded or op.lhs), graph.SoftmaxOp)
        if softmax is None or softmax.axis != softmax.spec.rank - 1:
            return
        if not is_used_once(softmax.result) and softmax.result is not guarded:
            return
        if (scores := _read_scores(softmax.input)) is None:
            return

        dot, dtype = scores.dot, op.spec.dtype
        operands = [
            _rows_first(rewriter, dot.lhs, dot.transpose_lhs),
            _rows_first(rewriter, dot.rhs, not dot.transpose_rhs),
            _rows_first(rewriter, op.rhs, op.transpose_rhs),
        ]
        if any(x.dtype is not dtype for x in operands):
            dtype = max((x.dtype.widened for x in operands), key=lambda each: each.bits)
        q, k, v = (x.cast(dtype).reshape([*op.batch_shape, *x.shape[-2:]]).value for x in operands)
        mask = _one_mask(rewriter, scores.masks, op.lhs_shape, dtype)
        fills = [each.fill for each in scores.masks if each.fill is not None]
        attention = graph.AttentionOp(
            q,
            k,
            v,
            mask,
            scores.scale,
            masked_score=max(fills, default=-math.inf),
            zero_nan_rows=guarded is not None,
            softcap=scores.softcap,
            mask_replaces=bool(fills) and len(scores.masks) > 1,
        )
        attention.location = fused_location([dot, softmax, op])
        replace(rewriter, op, graph.GraphBuilder(rewriter).insert(attention).cast(op.spec.dtype))


class GatherAttentionScale(RewritePattern):
    """attention(q * a, k * b, v) -> attention(q, k, v, scale = a * b), through views and casts."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        (query, first), (key, second) = (_without_factor(rewriter, x) for x in op.operands[:2])
        scale, limits = op.scale * first * second, op.spec.dtype.widened.limits
        is_in_range = limits.smallest_normal <= abs(scale) <= limits.largest
        if is_in_range and (query, key) != (op.query, op.key):
            replace(rewriter, op, op.with_(query=query, key=key, scale=scale))


def _without_factor(rewriter: PatternRewriter, value: SSAValue) -> tuple[SSAValue, float]:
    if not is_used_once(value):
        return value, 1.0
    op = value.owner
    if isinstance(op, graph.ViewOp) or (isinstance(op, graph.CastOp) and _is_between_floats(op)):
        inner, factor = _without_factor(rewriter, op.input)
        if inner is not op.input:
            return graph.GraphBuilder(rewriter).insert(op.with_(input=inner)).value, factor
    return unscaled(value)


class NarrowAttention(RewritePattern):
    """narrow(attention(widen(q), widen(k), widen(v))) -> attention(q, k, v), for a half type."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CastOp, rewriter: PatternRewriter) -> None:
        views, value = list[graph.ViewOp](), op.input
        while view := sole_producer(value, graph.ViewOp):
            views.append(view)
            value = view.input
        attention = sole_producer(value, graph.AttentionOp) if op.dtype.is_half else None
        operands = attention and narrowed(rewriter, attention.operands[:3])
        if attention and operands and graph.dtype_of(operands[0]) is op.dtype:
            result = graph.GraphBuilder(rewriter).insert(attention.with_operands(operands))
            for view in reversed(views):
                result = result.builder.insert(view.with_(input=result.value))
            replace(rewriter, op, result)


@dataclass(frozen=True)
class _Mask:
    """A tensor that is added or, with a `fill`, a condition under which scores are replaced."""

    value: SSAValue
    fill: float | None = None
    fills_on_true: bool = False


@dataclass
class _Scores:
    dot: graph.DotOp
    scale: float
    softcap: float = 0.0
    masks: list[_Mask] = field(default_factory=list[_Mask])


def _uncast(value: SSAValue) -> SSAValue:
    """Before casts between floats and reshapes of the batch, whose operands have no other use."""
    while isinstance(op := value.owner, graph.CastOp | graph.ReshapeOp):
        keeps_rows = graph.shape_of(op.input)[-2:] == op.spec.shape[-2:]
        if not (_is_between_floats(op) and keeps_rows and is_used_once(op.input)):
            break
        value = op.input
    return value


def _is_between_floats(op: graph.CastOp | graph.ReshapeOp) -> bool:
    return all(x.is_float and not x.is_storage for x in (graph.dtype_of(op.input), op.spec.dtype))


def _before_nan_guard(weights: SSAValue) -> SSAValue | None:
    """The p of `select(p != p, 0, p)`, if nothing else uses it."""
    select = producer(weights, graph.SelectOp)
    test = select and sole_producer(select.condition, graph.CompareOp)
    if not select or not test or test.kind != "ne" or graph.splat_of(select.on_true) != 0:
        return None
    users = {use.operation for use in select.on_false.uses}
    return test.lhs if test.lhs is test.rhs is select.on_false and users == {select, test} else None


def _read_scores(value: SSAValue, most_masks: int = _MOST_MASKS) -> _Scores | None:
    if not is_used_once(value):
        return None
    value = _uncast(value)
    if scores := _read_product(value):
        return scores
    for inner, mask in _maskings(value) if most_masks else ():
        if scores := _read_scores(inner, most_masks - 1):
            scores.masks.append(mask)
            return scores if _can_merge(scores.masks) else None
    return None


def _maskings(value: SSAValue) -> Iterator[tuple[SSAValue, _Mask]]:
    """The ways to read it as masked scores."""
    if isinstance(op := value.owner, graph.AddOp):
        yield from ((scores, _Mask(mask)) for scores, mask in either_order(op))
    elif isinstance(op, graph.SelectOp):
        for scores, other in (op.on_true, op.on_false), (op.on_false, op.on_true):
            if (fill := graph.splat_of(other)) is not None:
                yield scores, _Mask(op.condition, float(fill), other is op.on_true)


def _can_merge(masks: list[_Mask]) -> bool:
    """Among several, a select joins the float mask, so its fill must be too low for a bias."""
    fills = (mask.fill for mask in masks if mask.fill is not None)
    return len(masks) == 1 or all(x <= _ABSORBING or x == _LOWEST_HALF for x in fills)


def _read_product(value: SSAValue) -> _Scores | None:
    """`dot * scale`, or `tanh(dot * scale / softcap) * softcap`."""
    inner, scale = _peel_scale(value)
    if (capped := sole_producer(inner, graph.TanhOp)) and scale > 0:
        softcap, (inner, scale) = scale, _peel_scale(capped.input)
    else:
        softcap = 0.0
    dot = sole_producer(inner, graph.DotOp)
    if not dot or graph.is_constant(dot.rhs) or dot.spec.rank != len(dot.batch_shape) + 2:
        return None
    return _Scores(dot, scale * (softcap or 1), softcap)


def _peel_scale(value: SSAValue) -> tuple[SSAValue, float]:
    """Before any factors, and the casts between them."""
    scale = 1.0
    while is_used_once(value) and (peeled := unscaled(_uncast(value)))[0] is not value:
        value, scale = peeled[0], scale * peeled[1]
    return value, scale


def _one_mask(
    rewriter: PatternRewriter, masks: list[_Mask], shape: Shape, dtype: DType
) -> SSAValue | None:
    total: Tensor | None = None
    for mask in masks:
        x = tensor(rewriter, mask.value).reshape(shape)
        if mask.fill is not None:
            keep = ~x if mask.fills_on_true else x
            before = total or x.builder.constant(0, dtype.widened)
            total = keep.select(before.cast(dtype.widened), mask.fill) if masks[1:] else keep
        elif total:
            total = total.cast(dtype.widened) + x.cast(dtype.widened)
        else:
            total = x if x.dtype is dtype else x.cast(dtype.widened)
    return total.value if total else None


def _rows_first(rewriter: PatternRewriter, value: SSAValue, is_transposed: bool) -> Tensor:
    x = tensor(rewriter, value)
    return x.move_axis(-1, -2) if is_transposed else x
