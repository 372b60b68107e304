"""The `fold-quantized` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.graph.folding import viewed_constant
from ...dialects.graph.integer_layers import integer_conv, integer_dot, is_byte
from ...support.dtypes import DType
from ...support.sizes import highest
from ..driver import PatternPass
from ..matching import producer, replace, sole_producer
from .parameters import all_varying_along

DEEPEST_SUM = 2**31 // (255 * 255)
"""So many products always fit in 32 bits."""


class DropRequantize(RewritePattern):
    """quantize(dequantize(q)) -> q, with one scale and zero point for both."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.QuantizeOp, rewriter: PatternRewriter) -> None:
        source = producer(op.input, graph.DequantizeOp)
        if source and _uniform(op) is not None and _uniform(op) == _uniform(source):
            replace(rewriter, op, source.input)


class DropReluBeforeQuantize(RewritePattern):
    """quantize(relu(x)) -> quantize(x), if zero has the lowest code."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.QuantizeOp, rewriter: PatternRewriter) -> None:
        relu, found = producer(op.input, graph.ReluOp), _uniform(op)
        if relu and found and found[1] == op.spec.dtype.lowest:
            replace(rewriter, op, op.with_(input=relu.input))


class QuantizeBeforePool(RewritePattern):
    """quantize(pool max(x)) -> pool max(quantize(x)), so that x is never stored in float32."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.QuantizeOp, rewriter: PatternRewriter) -> None:
        pool, found = sole_producer(op.input, graph.PoolOp), _uniform(op)
        if pool and pool.kind == "max" and found and is_byte(op.spec.dtype):
            b, (scale, zero, dtype) = graph.GraphBuilder(rewriter), found
            codes = b.tensor(pool.input).scaled(
                graph.QuantizeOp, b.constant(scale, DType.FLOAT32), b.constant(zero, dtype)
            )
            replace(rewriter, op, pool.with_(input=codes.value))


class DequantizeAfterMoving(RewritePattern):
    """view(dequantize(q)) -> dequantize(view(q)), which brings it up to the layer that reads it."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if not isinstance(op, graph.ReshapeOp | graph.TransposeOp | graph.SliceOp):
            return
        if (source := producer(op.input, graph.DequantizeOp)) is None:
            return
        if all(viewed_constant(x) is not None for x in (source.scale, source.zero)):
            b = graph.GraphBuilder(rewriter)
            moved = [b.insert(op.with_(input=x)).value for x in source.operands]
            replace(rewriter, op, source.with_operands(moved))


class FoldIntoIntegerDot(RewritePattern):
    """dot(dequantize(x), dequantize(w)) -> integer dot(x, w) * scales, by rows and by columns."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        if op.batch_shape or not (found := _byte_operands(op, op.lhs_shape[-1])):
            return
        b, (lhs, rhs), rank = graph.GraphBuilder(rewriter), found, op.spec.rank
        rows = [axis for axis in range(rank) if axis != rank - 1 - op.transpose_lhs]
        left = all_varying_along(b, lhs.operands[1:], rows)
        right = all_varying_along(b, rhs.operands[1:], [int(not op.transpose_rhs)])
        if left is None or right is None:
            return
        x, x_scale, x_zero = _swapped([b.tensor(lhs.input), *left], op.transpose_lhs)
        weights, scale, zero = _swapped([b.tensor(rhs.input), *right], op.transpose_rhs)
        sums = integer_dot(x, x_zero, weights, zero).cast(DType.FLOAT32)
        is_known = x_scale.spec.size == 1
        replace(rewriter, op, sums * (x_scale * scale) if is_known else sums * x_scale * scale)


class FoldIntoIntegerConv(RewritePattern):
    """The same for a convolution, with one scale for its input and one for each output channel."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        depth = graph.spec_of(op.weights).size // max(graph.shape_of(op.weights)[0], 1)
        if op.is_depthwise or not (found := _byte_operands(op, depth)):
            return
        b, (lhs, rhs) = graph.GraphBuilder(rewriter), found
        left, right = (
            all_varying_along(b, lhs.operands[1:], []),
            all_varying_along(b, rhs.operands[1:], [0]),
        )
        if left is None or right is None:
            return
        (x_scale, x_zero), (scale, zero) = (
            (x.reshape([]) for x in left),
            (x.reshape([-1]) for x in right),
        )
        sums = integer_conv(op, b.tensor(lhs.input), x_zero, b.tensor(rhs.input), zero)
        scales = (x_scale * scale).broadcast_to([sums.shape[op.channel_axis]])
        replace(
            rewriter, op, sums.cast(DType.FLOAT32) * scales.broadcast(sums.shape, [op.channel_axis])
        )


def _uniform(op: graph.ScaledOp) -> tuple[float, float, DType] | None:
    scale, zero = graph.splat_of(op.scale), graph.splat_of(op.zero)
    is_plain = scale is not None and 0 < scale < np.inf and zero is not None
    return (scale or 0, zero or 0, graph.dtype_of(op.zero)) if is_plain else None


def _byte_operands(op: graph.GraphOp, depth: int) -> list[graph.DequantizeOp] | None:
    """For a layer with constant weights."""
    found = [source for x in op.operands if (source := _from_bytes(x))]
    fits = len(found) == 2 and graph.is_constant(found[1].input) and 0 < depth <= DEEPEST_SUM
    return found if fits and highest(op.spec.size) else None


def _from_bytes(value: SSAValue) -> graph.DequantizeOp | None:
    source = producer(value, graph.DequantizeOp)
    return source if source and is_byte(graph.dtype_of(source.input)) else None


def _swapped(tensors: list[graph.Tensor], swap: bool) -> list[graph.Tensor]:
    return [x.move_axis(-1, -2) if swap else x for x in tensors]


@dataclass(frozen=True)
class FoldQuantized(PatternPass):
    """Turns layers between quantised tensors into integer ones, whose sums are exact."""

    name = "fold-quantized"
    patterns = (
        DropRequantize(),
        DropReluBeforeQuantize(),
        QuantizeBeforePool(),
        DequantizeAfterMoving(),
        FoldIntoIntegerDot(),
        FoldIntoIntegerConv(),
    )
