"""Scales and shifts moved into the weights of a dot or a convolution."""

import math
from functools import partial

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...dialects.graph.arrays import along_axis
from ...dialects.graph.deferred import Elements, array_of, derived
from ...support.dtypes import Array
from ..matching import is_used_once, replace, sole_producer, with_constant
from .layers import Layer, LayerOp, is_in_range, weighted_layer


class FoldScaleAfterLayer(RewritePattern):
    """layer(x, w) * s -> layer(x, w * s), for one factor an output channel."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp, rewriter: PatternRewriter) -> None:
        scaled = with_constant(op)
        layer = weighted_layer(scaled[0].owner) if scaled and is_used_once(scaled[0]) else None
        if not scaled or not layer or (scale := along_axis(scaled[1], layer.output_axis)) is None:
            return
        if (weights := _scaled(layer, scale.reshape(layer.groups, -1, 1, 1))) is not None:
            replace(rewriter, op, layer.rebuilt(graph.GraphBuilder(rewriter), layer.input, weights))


class FoldScaleBeforeLayer(RewritePattern):
    """layer(x * s, w) -> layer(x, w * s), for one factor an input channel."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: LayerOp, rewriter: PatternRewriter) -> None:
        scaled = with_constant(sole_producer(op.operands[0], graph.MulOp))
        layer = scaled and weighted_layer(op)
        if not scaled or not layer or (scale := along_axis(scaled[1], layer.input_axis)) is None:
            return
        if (weights := _scaled(layer, scale.reshape(layer.groups, 1, -1, 1))) is not None:
            replace(rewriter, op, layer.rebuilt(graph.GraphBuilder(rewriter), scaled[0], weights))


class FoldShiftBeforeLayer(RewritePattern):
    """layer(x + t, w) -> layer(x, w) + w · t, where no padding would miss the shift."""

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp | graph.ConvOp, rewriter: PatternRewriter) -> None:
        shifted = with_constant(sole_producer(op.operands[0], graph.AddOp))
        layer = shifted and weighted_layer(op)
        if not shifted or not layer or (shift := along_axis(shifted[1], layer.input_axis)) is None:
            return
        # In a half type, the sum of the unshifted terms could overflow or lose its digits.
        is_padded = isinstance(op, graph.ConvOp) and any(map(graph.is_padded, op.padding))
        if op.spec.dtype.is_half or is_padded:
            return
        shift = shift.reshape(layer.groups, -1).astype(np.float64)
        bias = np.einsum("goiw,gi->go", layer.matrices, shift).reshape(-1)
        if (abs(bias) <= op.spec.dtype.limits.largest).all():
            b = graph.GraphBuilder(rewriter)
            result = b.insert(op.with_operands([shifted[0]]))
            bias = b.constant(bias, result.dtype).broadcast(result.shape, [layer.output_axis])
            replace(rewriter, op, result + bias)


def _scaled(layer: Layer, scale: Array) -> Elements | None:
    """The weights times `scale`, unless that overflows, or sinks them below the type's range."""
    dtype = layer.op.spec.dtype
    scale = (scale if layer.outputs_first else scale.swapaxes(1, 2)).astype(dtype.widened.numpy)
    weights = _times(scale, array_of(layer.weights))
    if not is_in_range(weights):
        return None
    return derived(partial(_times, scale), layer.weights, known=weights)


def _times(scale: Array, weights: Array) -> Array:
    """Computed in the type of `scale`, without a copy of the weights in that type."""
    grouped = weights.reshape(len(scale), -1, weights.shape[1], math.prod(weights.shape[2:]))
    product = np.empty_like(grouped)
    with np.errstate(all="ignore"):
        np.multiply(grouped, scale, product, dtype=scale.dtype, casting="unsafe")
    return product.reshape(weights.shape)
