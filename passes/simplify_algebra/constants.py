"""Constants gathered across sums and products."""

from collections.abc import Callable

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.graph.arrays import along_axis, compact
from ...support.dtypes import Array, DType
from ..matching import is_private, is_used_once, replace, sole_producer, tensor, with_constant
from .layers import weighted_layer


def combined(function: Callable[..., Array], *constants: Array) -> Array | None:
    """`function` of the constants, unless that expands a broadcast or leaves the type's range."""
    dtype, stored = DType.of(constants[0].dtype), [compact(array) for array in constants]
    if np.broadcast(*stored, 0).size > max(array.size for array in stored):
        return None
    with np.errstate(all="ignore"):
        if not dtype.is_float:
            return np.broadcast_to(function(*stored), constants[0].shape)
        exact = np.asarray(function(*(array.astype(np.float64) for array in stored)))
    return (
        np.broadcast_to(exact.astype(dtype.numpy), constants[0].shape)
        if fits(exact, dtype)
        else None
    )


def fits(values: Array, dtype: DType) -> bool:
    """Whether every value is zero or a normal number of a floating-point type."""
    limits, magnitudes = dtype.limits, np.abs(values[values != 0])
    return bool(((magnitudes >= limits.smallest_normal) & (magnitudes <= limits.largest)).all())


class SubtractAsAdd(RewritePattern):
    """x - c -> x + (-c), so that the rules for sums apply."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SubOp, rewriter: PatternRewriter) -> None:
        if not graph.is_constant(op.lhs) and _is_cheap_to_change(op):
            replace(rewriter, op, tensor(rewriter, op.lhs) + -tensor(rewriter, op.rhs))


class DivideAsMultiply(RewritePattern):
    """x / c -> x * (1 / c), for floats."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter: PatternRewriter) -> None:
        divisor = graph.constant_of(op.rhs)
        if divisor is None or not op.spec.dtype.is_float or not _is_cheap_to_change(op):
            return
        if (factor := combined(np.reciprocal, divisor)) is not None:
            replace(rewriter, op, tensor(rewriter, op.lhs) * factor)


def _is_cheap_to_change(op: graph.BinaryOp) -> bool:
    return graph.is_constant(op.rhs) and is_private(op.rhs)


class GatherConstants(RewritePattern):
    """(x + a) + b -> x + (a + b), and (x * a) * b -> x * (a * b)."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp | graph.MulOp, rewriter: PatternRewriter) -> None:
        outer = with_constant(op)
        inner = outer and with_constant(sole_producer(outer[0], type(op)))
        if not outer or not inner:
            return
        both = combined(np.add if isinstance(op, graph.AddOp) else np.multiply, inner[1], outer[1])
        if both is not None:
            replace(rewriter, op, tensor(rewriter, inner[0]).combine(type(op), both))


class GatherConstantsOfBothSides(RewritePattern):
    """(x + a) + (y + b) -> (x + y) + (a + b), and likewise for products."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp | graph.MulOp, rewriter: PatternRewriter) -> None:
        left, right = (with_constant(sole_producer(side, type(op))) for side in op.operands)
        if not left or not right:
            return
        both = combined(np.add if isinstance(op, graph.AddOp) else np.multiply, left[1], right[1])
        if both is not None:
            variable = tensor(rewriter, left[0]).combine(type(op), right[0])
            replace(rewriter, op, variable.combine(type(op), both))


class DistributeScale(RewritePattern):
    """(x + a) * b -> x * b + a * b, if x can then absorb b, in a factor or in its weights."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp, rewriter: PatternRewriter) -> None:
        outer = with_constant(op)
        inner = outer and with_constant(sole_producer(outer[0], graph.AddOp))
        if not outer or not inner:
            return
        (x, shift), scale = inner, outer[1]
        factor = with_constant(sole_producer(x, graph.MulOp))
        layer = weighted_layer(x.owner) if is_used_once(x) else None
        absorbs = (factor and combined(np.multiply, factor[1], scale) is not None) or (
            layer and along_axis(scale, layer.output_axis) is not None
        )
        if absorbs and (scaled_shift := combined(np.multiply, shift, scale)) is not None:
            replace(rewriter, op, tensor(rewriter, x) * scale + scaled_shift)
