"""Softmax and the norms."""

import math
from collections.abc import Callable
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


class RaiseSoftmax(RewritePattern):
    """e / sum(e), where e = exp(x - max(x)) -> softmax(x)."""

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
        ):
            _replace_rows(rewriter, op, shifted.lhs, axes, graph.SoftmaxOp)


class RaiseNorm(RewritePattern):
    """x / sqrt(mean(x²) + ε) -> rms_norm(x), which for x = y - mean(y) is layer_norm(y)."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp | graph.MulOp, rewriter: PatternRewriter) -> None:
        divides = isinstance(op, graph.DivOp)
        for x, factor in [(op.lhs, op.rhs)] if divides else either_order(op):
            spread = spread_over_rows(factor)
            radicand = spread and _under_root(spread[0], inverted=not divides)
            if not spread or not radicand:
                continue
            (mean_square, epsilon), axes = unshifted(radicand), spread[1]
            squares = averaged_over(mean_square, op.spec.shape, axes)
            if squares is None or as_power(squares, x) != (1, 2):
                continue
            uncentred = _uncentred(x, axes)
            norm = graph.LayerNormOp if uncentred else graph.RmsNormOp
            _replace_rows(rewriter, op, uncentred or x, axes, partial(norm, epsilon=float(epsilon)))
            return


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


def _replace_rows(
    rewriter: PatternRewriter,
    op: graph.GraphOp,
    value: SSAValue,
    axes: graph.Axes,
    row_op: Callable[[SSAValue, int], graph.GraphOp],
) -> None:
    """Several axes make one row only if they are neighbours."""
    x, (first, last) = tensor(rewriter, value), (axes[0], axes[-1] + 1)
    length = math.prod(x.shape[axis] for axis in axes)
    if x.dtype.is_float and length == math.prod(x.shape[first:last]):
        rows = x.reshape([*x.shape[:first], length, *x.shape[last:]])
        replace(rewriter, op, rows.apply(row_op, first).reshape(x.shape))
