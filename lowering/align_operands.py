"""The `align-operands` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.host import target_device
from ..dialects.kernel import CHUNK_BYTES
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import replace, tensor
from ..support.dtypes import DType
from ..support.sizes import Dim, is_open, typical
from .summarize_masks import unbroadcast
from .transposed_copies import StoreBiasByQuery, StoreMaskByKey, StoreRightOperandByColumn

FEWEST_PRODUCTS = 1 << 24
"""Below that, reading element by element costs less than another launch."""
MOST_UNFOLDED = 64
SHALLOW = 256


class UnfoldNarrowConv(RewritePattern):
    """With few channels, the taps along the last spatial axis become channels too.

    A 7 × 7 convolution of 3 channels is then a 7 × 1 one of 21, which are padded to 24.
    """

    essential = True
    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        taps, axis = op.window_shape[-1], op.spec.rank - 2
        if target_device(op).kind == "cpu" or not _is_ragged(op):
            return
        is_larger = taps > op.strides[-1]  # patches that do not overlap unfold for nothing
        if taps == 1 or (is_larger and op.channels * taps > MOST_UNFOLDED):
            return
        x, weights = tensor(rewriter, op.input), tensor(rewriter, op.weights)
        x = x.pad([*[(0, 0)] * axis, op.padding[-1], (0, 0)])
        x = x.apply(graph.WindowsOp, axis, taps, op.strides[-1], op.dilations[-1])
        x = x.reshape([*x.shape[: axis + 1], -1])
        weights = weights.move_axis(-1, 1).reshape([weights.shape[0], -1, *op.window_shape[:-1], 1])
        unfolded = op.with_(
            input=x.apply(graph.IdentityOp).value,
            weights=weights.value,
            strides=(*op.strides[:-1], 1),
            dilations=(*op.dilations[:-1], 1),
            padding=(*op.padding[:-1], (0, 0)),
        )
        replace(rewriter, op, unfolded)


class PadChannels(RewritePattern):
    """Zeros fill up the last chunk of input channels, in the input and in the weights."""

    essential = True
    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        if _is_ragged(op):
            operands = (op.input, op.channel_axis), (op.weights, 1)
            padded = [_padded(tensor(rewriter, x), axis, _chunk(op)).value for x, axis in operands]
            replace(rewriter, op, op.with_operands(padded))


class PadDepth(RewritePattern):
    """The same for the inner axis of a dot."""

    essential = True
    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        depth = op.lhs_shape[-1]
        if not isinstance(depth, Dim) and depth % _chunk(op) and _is_large(op, depth):
            operands = (op.lhs, -1 - op.transpose_lhs), (op.rhs, -2 + op.transpose_rhs)
            padded = [_padded(tensor(rewriter, x), axis, _chunk(op)).value for x, axis in operands]
            replace(rewriter, op, op.with_operands(padded))


class PadColumns(RewritePattern):
    """And for the columns of a shallow dot on a GPU, which spends its time on storing them.

    Its readers must be views, which cut the padding off for nothing.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        (depth, columns), chunk = op.rhs_shape[-2:], _chunk(op)
        if target_device(op).kind != "gpu" or is_open([depth, columns]) or columns % chunk == 0:
            return
        are_views = all(isinstance(x.operation, graph.ViewOp | graph.PadOp) for x in op.result.uses)
        if not (are_views and depth <= SHALLOW <= columns and _is_large(op, depth)):
            return
        source, axes = unbroadcast(op.rhs)
        if (axis := graph.spec_of(op.rhs).rank - 1 - op.transpose_rhs) not in axes:
            return
        rhs = _padded(tensor(rewriter, source), axes.index(axis), chunk)
        shape = list(graph.shape_of(op.rhs))
        shape[axis] = columns + -columns % chunk
        wider = rhs.builder.insert(op.with_(rhs=rhs.broadcast(shape, axes).value))
        replace(rewriter, op, wider.narrow(wider.rank - 1, 0, columns))


def _chunk(op: graph.DotOp | graph.ConvOp) -> int:
    """How many elements are read together."""
    dtype, device = graph.dtype_of(op.operands[0]), target_device(op)
    if not op.integer and dtype.widened is not DType.FLOAT32:
        return 1
    if device.kind == "gpu":
        return CHUNK_BYTES // dtype.itemsize
    return (
        4 if op.integer else 2 if dtype is DType.BFLOAT16 and "bf16_dot" in device.features else 1
    )


def _is_large(op: graph.GraphOp, depth: int) -> bool:
    return typical(op.spec.size) * depth >= FEWEST_PRODUCTS


def _is_ragged(op: graph.ConvOp) -> bool:
    weights = graph.spec_of(op.weights)
    return (
        op.groups == 1
        and not weights.is_open
        and op.channel_axis == op.spec.rank - 1
        and op.channels % _chunk(op) != 0
        and _is_large(op, weights.size // max(weights.shape[0], 1))
    )


def _padded(x: graph.Tensor, axis: int, chunk: int) -> graph.Tensor:
    widths = [(0, 0)] * x.rank
    widths[axis] = 0, -x.shape[axis] % chunk
    if x.spec.is_open or x.array is None:
        return x.pad(widths)
    return x.builder.constant(np.pad(x.array, widths))


@dataclass(frozen=True)
class AlignOperands(PatternPass):
    """Lets large dots and convolutions read 16 bytes at a time on a GPU, and words on a CPU.

    It also lets attention read its mask in vectors, and matrix units their right operand.
    """

    name = "align-operands"
    patterns = (UnfoldNarrowConv(), PadChannels(), PadDepth(), PadColumns())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        copies = StoreRightOperandByColumn(), StoreMaskByKey(), StoreBiasByQuery()
        apply_patterns(op, [*self.patterns, *copies])
