"""The `align-operands` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..dialects import graph
from ..dialects.host import target_device
from ..dialects.kernel import CHUNK_BYTES
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import producer, replace, sole_user, tensor
from ..support.dtypes import DType
from ..support.sizes import Dim, highest, is_open, typical
from .fusion.masks import is_recomputed, transposes_in
from .schedules.contraction import contraction_of
from .schedules.cpu.attention import RegisterAttention
from .schedules.gpu.sums import RowSums
from .summarize_masks import has_long_mask, unbroadcast

FEWEST_PRODUCTS = 1 << 24
"""Below that, reading element by element costs less than another launch."""
FEWEST_ROWS = 32
"""That repay a copy of the right operand."""
MOST_UNFOLDED = 64
SHALLOW = 256


class UnfoldNarrowConv(RewritePattern):
    """With few channels, the taps along the last spatial axis become channels too.

    A 7 × 7 convolution of 3 channels is then a 7 × 1 one of 21, which are padded to 24.
    """

    essential = True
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


class StoreRightOperandByColumn(RewritePattern):
    """AMD's and Intel's matrix units take both operands along k, so this one is stored transposed.

    A constant is packed that way anyhow.
    """

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        source, axes = unbroadcast(op.rhs)
        if op.transpose_rhs or graph.is_constant(source) or not RowSums.is_on(target_device(op)):
            return
        rank, problem = graph.spec_of(op.rhs).rank, contraction_of(op)
        is_worth = typical(problem.m) >= FEWEST_ROWS and _is_large(op, typical(problem.k))
        if is_worth and graph.dtype_of(source).is_half and axes[-2:] == (rank - 2, rank - 1):
            copy = tensor(rewriter, source).move_axis(-1, -2).apply(graph.IdentityOp)
            rhs = copy.broadcast([*op.batch_shape, problem.n, problem.k], axes)
            replace(rewriter, op, op.with_(rhs=rhs.value, transpose_rhs=True))


class StoreMaskByKey(RewritePattern):
    """A CPU's attention has its lanes along the queries, so it wants its mask transposed.

    The layers of a model mostly share one mask, and then one copy. A long mask that is cheap to
    compute is not stored at all.
    """

    exact = True
    open_sizes = True

    def __init__(self) -> None:
        self._copies: dict[SSAValue, graph.Tensor] = {}

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if op.mask is None or not RegisterAttention.suits(op, target_device(op)):
            return
        (source, axes), rank = unbroadcast(op.mask), op.spec.rank
        if producer(op.mask, graph.RangedMaskOp) or (has_long_mask(op) and is_recomputed(source)):
            return
        varies = (
            axes[-2:] == (rank - 2, rank - 1) and min(map(highest, graph.shape_of(source)[-2:])) > 1
        )
        if not varies or producer(source, graph.TransposeOp):
            return
        b = graph.GraphBuilder(rewriter)
        if source not in self._copies:
            copy = b.tensor(source).move_axis(-1, -2)
            # Attention rereads its mask, so fusion stores an identity where it would not a view.
            self._copies[source] = copy if copy.array is not None else copy.apply(graph.IdentityOp)
        mask = b.unfolding().tensor(self._copies[source].value).move_axis(-1, -2)
        replace(rewriter, op, op.with_(mask=mask.broadcast(graph.shape_of(op.mask), axes).value))


class StoreBiasByQuery(RewritePattern):
    """A GPU's attention has its lanes along the keys, which a looked-up bias has far apart."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if op.mask is None or target_device(op).kind != "gpu" or highest(op.spec.shape[-2]) == 1:
            return
        for view in transposes_in(op.mask):
            is_stored = isinstance(sole_user(view.result), graph.IdentityOp)
            if view.permutation[-1] != view.spec.rank - 1 and not is_stored:
                rewriter.insertion_point = InsertPoint.before(view)
                copy = graph.GraphBuilder(rewriter).insert(view.with_()).apply(graph.IdentityOp)
                replace(rewriter, view, copy)
                return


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
    patterns = (
        UnfoldNarrowConv(),
        PadChannels(),
        PadDepth(),
        PadColumns(),
        StoreRightOperandByColumn(),
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [*self.patterns, StoreMaskByKey(), StoreBiasByQuery()])
