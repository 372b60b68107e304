"""Softmax and the norms."""

import math
from collections.abc import Callable, Iterable
from functools import partial

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ..matching import either_order, producer, replace, tensor
from .terms import (
    as_power,
    averaged_over,
    reduced_over,
    spread_over_rows,
    unshifted,
    without_unit_reshapes,
)

Builds = Callable[[PatternRewriter], graph.Tensor]


class RaiseSoftmax(RewritePattern):
    """e / sum(e), where e = exp(x - max(x)) -> softmax(x)."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter: PatternRewriter) -> None:
        exp, total = producer(op.lhs, graph.ExpOp), spread_over_rows(op.rhs)
        shifted = exp and producer(exp.input, graph.SubOp)
        peak = shifted and spread_over_rows(shifted.rhs)
        if not total or not shifted or not peak or peak[1] != (axes := total[1]):
            return
        if (
            reduced_over(total[0], "add", op.spec.shape, axes) is op.lhs
            and reduced_over(peak[0], "max", op.spec.shape, axes) is shifted.lhs
            and (softmax := _on_rows(shifted.lhs, axes, graph.SoftmaxOp))
        ):
            replace(rewriter, op, softmax(rewriter))


class RaiseNorm(RewritePattern):
    """x / sqrt(mean(x²) + ε) -> rms_norm(x), which for x = y - mean(y) is layer_norm(y)."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp | graph.MulOp, rewriter: PatternRewriter) -> None:
        divides = isinstance(op, graph.DivOp)
        for x, factor in [(op.lhs, op.rhs)] if divides else either_order(op):
            if norm := _as_norm(x, factor, inverted=not divides):
                replace(rewriter, op, norm(rewriter))
                return


class RaiseDistributedNorm(RewritePattern):
    """x * f + (b - mean(x) * f), where f = g / sqrt(var(x) + ε) -> layer_norm(x) * g + b.

    TensorFlow and Keras spell it so.
    """

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp, rewriter: PatternRewriter) -> None:
        for scaled, rest in either_order(op):
            for x, factor in _factors(scaled):
                for root, gain in _factors(factor):
                    for centred in (use.operation for use in x.uses):
                        if not isinstance(centred, graph.SubOp) or centred.lhs is not x:
                            continue
                        shift = _shift_beside(rest, centred.rhs, factor)
                        if shift and (norm := _as_norm(centred.result, root, inverted=True)):
                            replace(rewriter, op, norm(rewriter) * gain + shift)
                            return


def _factors(value: SSAValue) -> Iterable[tuple[SSAValue, SSAValue]]:
    product = producer(value, graph.MulOp)
    return either_order(product) if product else ()


def _shift_beside(value: SSAValue, mean: SSAValue, factor: SSAValue) -> SSAValue | None:
    """The b of `b - mean * factor`, or of `-mean * factor + b`."""
    op, spread = value.owner, spread_over_rows(mean)
    if isinstance(op, graph.SubOp) and (mean, factor) in _factors(op.rhs):
        return op.lhs
    for product, shift in either_order(op) if isinstance(op, graph.AddOp) and spread else ():
        for negated, other in _factors(product):
            found = spread_over_rows(negated)
            minus = found and producer(found[0], graph.NegOp)
            if found and minus and other is factor:
                return shift if (without_unit_reshapes(minus.input), found[1]) == spread else None
    return None


def _as_norm(x: SSAValue, factor: SSAValue, inverted: bool) -> Builds | None:
    """How to build `x` over its root mean square, if `factor` is that root or its inverse."""
    spread = spread_over_rows(factor)
    radicand = spread and _under_root(spread[0], inverted)
    if not spread or not radicand:
        return None
    (mean_square, epsilon), axes = unshifted(radicand), spread[1]
    uncentred = _uncentred(x, axes)
    is_variance = uncentred and any(_is_variance(mean_square, y, axes) for y in (x, uncentred))
    if not is_variance and not _is_mean_square(mean_square, x, axes):
        return None
    norm = graph.LayerNormOp if uncentred else graph.RmsNormOp
    return _on_rows(uncentred or x, axes, partial(norm, epsilon=float(epsilon)))


def _is_mean_square(value: SSAValue, x: SSAValue, axes: graph.Axes) -> bool:
    squares = averaged_over(value, graph.shape_of(x), axes)
    return squares is not None and as_power(squares, x) == (1, 2)


def _is_variance(value: SSAValue, x: SSAValue, axes: graph.Axes) -> bool:
    """Whether it is mean(x²) - mean(x)², which may be kept from rounding below zero."""
    value = without_unit_reshapes(value)
    if (clamp := producer(value, graph.MaxOp)) and graph.splat_of(clamp.rhs) == 0:
        value = without_unit_reshapes(clamp.lhs)
    difference = producer(value, graph.SubOp)
    square = difference and without_unit_reshapes(difference.rhs)
    if not difference or not square or not isinstance(square.owner, graph.BinaryOp):
        return False
    mean = square.owner.lhs
    return (
        as_power(square, mean) == (1, 2)
        and averaged_over(mean, graph.shape_of(x), axes) is x
        and _is_mean_square(difference.lhs, x, axes)
    )


def _under_root(value: SSAValue, inverted: bool) -> SSAValue | None:
    """The x of `sqrt(x)`, or of `1 / sqrt(x)`."""
    match op := value.owner:
        case graph.SqrtOp() | graph.RsqrtOp() if inverted == isinstance(op, graph.RsqrtOp):
            return without_unit_reshapes(op.input)
        case graph.PowOp() if graph.splat_of(op.rhs) == (-0.5 if inverted else 0.5):
            return without_unit_reshapes(op.lhs)
        case graph.DivOp() if graph.splat_of(op.lhs) == 1:
            return _under_root(without_unit_reshapes(op.rhs), not inverted)
        case _:
            return None


def _uncentred(x: SSAValue, axes: graph.Axes) -> SSAValue | None:
    """The y of `y - mean(y)`."""
    centred = producer(x, graph.SubOp)
    mean = centred and spread_over_rows(centred.rhs)
    if not centred or not mean or mean[1] != axes:
        return None
    return centred.lhs if averaged_over(mean[0], centred.spec.shape, axes) is centred.lhs else None


def _on_rows(
    value: SSAValue, axes: graph.Axes, row_op: Callable[[SSAValue, int], graph.GraphOp]
) -> Builds | None:
    """Several axes make one row only if they are neighbours."""
    spec, (first, last) = graph.spec_of(value), (axes[0], axes[-1] + 1)
    length = math.prod(spec.shape[axis] for axis in axes)
    if not spec.dtype.is_float or length != math.prod(spec.shape[first:last]):
        return None
    rows = [*spec.shape[:first], length, *spec.shape[last:]]
    return lambda r: tensor(r, value).reshape(rows).apply(row_op, first).reshape(spec.shape)
