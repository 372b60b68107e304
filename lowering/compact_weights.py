"""The `compact-weights` pass."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.graph.folding import viewed_constant
from ..passes.driver import PatternPass
from ..passes.matching import producer, replace
from ..support.dtypes import Array, DType

STRIP = 16
"""Columns that lie together, from the first value of k to the last."""


class LayOutCodes(RewritePattern):
    """A dot's quantised weights go into strips of columns, with two 4-bit codes in a byte.

    Its kernel then unpacks them on the way, and reads a quarter or an eighth as much memory.
    """

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        source = producer(op.rhs, graph.DequantizeOp)
        if (
            not source
            or op.batch_shape
            or not source.spec.size
            or not graph.is_constant(source.input)
        ):
            return
        arrays = [x for x in map(viewed_constant, source.operands) if x is not None]
        if len(arrays) < 3:
            return
        b, dtype = graph.GraphBuilder(rewriter), graph.dtype_of(source.input)
        codes, scale, zero = (x.T if op.transpose_rhs else x for x in arrays)
        if dtype.is_storage:
            codes, zero = (
                (x.astype(np.int8) - dtype.lowest).astype(np.uint8) for x in (codes, zero)
            )
        parameters = _in_blocks(b, scale).value, _in_blocks(b, zero).value
        weights = _in_strips(b, codes, dtype.is_storage).apply(graph.DequantizeOp, *parameters)
        replace(rewriter, op, op.with_(rhs=weights.value, transpose_rhs=False))


class DequantizeConvWeights(RewritePattern):
    """A convolution uses each weight many times, so it gets float32 ones once and for all."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        source = producer(op.weights, graph.DequantizeOp)
        arrays = [
            x for x in map(viewed_constant, source.operands if source else ()) if x is not None
        ]
        if source and len(arrays) == 3:
            weights = graph.GraphBuilder(rewriter).constant(source.evaluate(*arrays))
            replace(rewriter, op, op.with_(weights=weights.value))


def _in_strips(b: graph.GraphBuilder, codes: Array, are_nibbles: bool) -> graph.Tensor:
    (depth, columns), together = codes.shape, 1 + are_nibbles
    padded = np.pad(codes, [(0, -depth % together), (0, -columns % STRIP)])
    strips = padded.reshape(len(padded) // together, together, -1, STRIP).transpose(2, 0, 1, 3)
    stored = strips[:, :, 0] | strips[:, :, 1] << 4 if are_nibbles else strips[:, :, 0]
    # Not folded, since the views are what says how the codes lie.
    x = b.unfolding().constant(stored.copy()).transpose([1, 0, 2])
    if are_nibbles:
        shifts = x.builder.constant([[[0]], [[4]]], DType.UINT8)
        x = x.unsqueeze([1]) >> shifts & 15
    return x.reshape(padded.shape).slice([range(depth), range(columns)])


def _in_blocks(b: graph.GraphBuilder, parameter: Array) -> graph.Tensor:
    """With one row for each run of rows that are alike."""
    depth, columns = parameter.shape
    changes = np.flatnonzero((parameter[1:] != parameter[:-1]).any(1)) + 1
    block = math.gcd(*changes.tolist()) or depth
    if (rows := parameter[::block]).min() == rows.max():
        return b.constant(np.broadcast_to(rows[0, 0], parameter.shape))
    spread = b.unfolding().constant(rows.copy()).broadcast([len(rows), block, columns], [0, 2])
    return spread.reshape([-1, columns]).narrow(0, 0, depth)


@dataclass(frozen=True)
class CompactWeights(PatternPass):
    """Prepares the quantised weights of layers whose inputs are not quantised."""

    name = "compact-weights"
    patterns = (LayOutCodes(), DequantizeConvWeights())
