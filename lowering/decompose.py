"""The `decompose` pass: leaves only ops that the schedules can compute."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import cast

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.host import target_device
from ..passes.driver import PatternPass
from ..passes.eliminate_identity import DropEmptyPieces
from ..passes.matching import replace, tensor
from ..support.dtypes import DType
from ..support.sizes import Dim, highest, is_multiple, typical
from .region import Norm
from .schedules import SCHEDULES
from .schedules.rows import LONGEST_HELD_ROW

MOST_PIECES = 32
"""Kernels can count on only 128 arguments."""
SHORTEST_SPLIT = 64
_LOG_TAILS = {
    "erf": (-math.log(2), -0.79785816, -0.31841215, -0.036319292, 0.0050672613, -0.00035011889),
    "tanh": (-math.log(2), -0.79770128, -0.3187782, -0.03623588, 0.0073660204, -0.00155477),
}
"""Minimax fits of a GELU's error. They fall for ever, so large operands need no clamp."""

_Summing = graph.ReduceOp | graph.DotOp | graph.WindowOp | graph.WinogradConvOp | graph.AttentionOp
"""The ops that can make something of nothing: their neutral element."""


class DecomposeComposite(RewritePattern):
    """Spells out a composite, unless the device has a schedule that fits it."""

    essential = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CompositeOp, rewriter: PatternRewriter) -> None:
        device = target_device(op)
        if not any(kind.takes_whole(op, device) for kind in SCHEDULES.values()):
            replace(rewriter, op, graph.GraphBuilder(rewriter).decompose(op))


class ShortenHalfGelu(RewritePattern):
    """On a GPU, gelu(x) of half values -> x * (tail if x < 0 else 1 - tail).

    The tail, Φ(-|x|), is the exponential of a polynomial. That takes ten instructions instead of
    sixteen, in an epilogue during which the tensor cores are idle. The error is below 0.00001.
    """

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GeluOp, rewriter: PatternRewriter) -> None:
        if target_device(op).kind != "gpu" or not op.spec.dtype.is_half:
            return
        x = tensor(rewriter, op.input).widened()
        distance, (highest_term, *terms) = abs(x), reversed(_LOG_TAILS[op.kind])
        logarithm = reduce(lambda total, term: distance * total + term, terms, highest_term)
        tail = cast(graph.Tensor, logarithm).apply(graph.ExpOp)
        replace(rewriter, op, (x * (x < 0).select(tail, 1 - tail)).cast(op.spec.dtype))


class UseGroupNorm(RewritePattern):
    """On a GPU, a norm whose rows no work-group can hold is a group norm, which shares them out.

    A long row is one group. Along another axis than the last, each column is a group.
    """

    essential = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Norm, rewriter: PatternRewriter) -> None:
        device, shape = target_device(op), op.spec.shape
        length, columns = shape[op.axis], math.prod(shape[op.axis + 1 :])
        if device.kind != "gpu" or isinstance(columns, Dim) or op.spec.dtype is DType.FLOAT64:
            return
        if columns == 1 and typical(length) <= LONGEST_HELD_ROW:
            return
        vector = next(n for n in (8, 4, 2, 1) if is_multiple(length, n)) if columns == 1 else 1
        x = tensor(rewriter, op.input)
        x = x.reshape([math.prod(shape[: op.axis]), length // vector, vector * columns])
        is_centred = isinstance(op, graph.LayerNormOp)
        replace(
            rewriter, op, x.apply(graph.GroupNormOp, columns, op.epsilon, is_centred).reshape(shape)
        )


class SplitArgReduce(RewritePattern):
    """Along a long axis, two parallel reductions: the extreme, and the first place that has it."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ArgReduceOp, rewriter: PatternRewriter) -> None:
        x = tensor(rewriter, op.input)
        if SHORTEST_SPLIT <= typical(length := x.shape[op.axis]) < 2**31:
            extreme = x.reduce(op.kind, [op.axis], keep_axes=True)
            places = x.builder.iota(x.shape, op.axis, DType.INT32)
            found = (x.compare("eq", extreme) | x.compare("ne", x)).select(places, length)
            replace(rewriter, op, found.reduce("min", [op.axis]).cast(DType.INT64))


class ResolveEmpty(RewritePattern):
    """An op that has no elements to read or to write is a constant, or its padding."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if isinstance(op, graph.ConstantOp):
            return
        shape, dtype = op.spec.shape, op.spec.dtype
        has_result = _has_elements(op.result)
        if has_result and all(map(_has_elements, op.operands)):
            return
        if has_result and isinstance(op, graph.PadOp):
            replace(rewriter, op, tensor(rewriter, op.value).broadcast_to(shape))
        elif has_result and isinstance(op, graph.ScatterOp):
            replace(rewriter, op, op.input)
        elif has_result and isinstance(op, graph.AttentionOp) and _has_elements(op.value):
            # Heads of no depth give scores of 0, and so the mean of the values.
            replace(rewriter, op, graph.GraphBuilder(rewriter).decompose(op))
        elif has_result and not isinstance(op, _Summing):
            return
        elif not (op.spec.is_open and graph.splat_of(op.result) is not None):
            combines = isinstance(op, graph.ReduceOp | graph.PoolOp)
            value = graph.neutral_element(op.kind, dtype) if combines else 0
            replace(rewriter, op, graph.GraphBuilder(rewriter).full(shape, value, dtype))


def _has_elements(value: SSAValue) -> bool:
    return highest(graph.spec_of(value).size) > 0


class SplitLongConcat(RewritePattern):
    """concat(many) -> concat(concat(some), concat(more), ...)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConcatOp, rewriter: PatternRewriter) -> None:
        if len(op.inputs) <= MOST_PIECES:
            return
        b = graph.GraphBuilder(rewriter)
        pieces = [b.tensor(piece) for piece in op.inputs]
        starts = range(0, len(pieces), MOST_PIECES)
        runs = [b.concat(pieces[start : start + MOST_PIECES], op.axis) for start in starts]
        replace(rewriter, op, b.concat(runs, op.axis))


@dataclass(frozen=True)
class Decompose(PatternPass):
    """Spells out the composites that have no schedule, and resolves empty tensors."""

    name = "decompose"
    patterns = (
        DropEmptyPieces(),
        ResolveEmpty(),
        UseGroupNorm(),
        ShortenHalfGelu(),
        DecomposeComposite(),
        SplitArgReduce(),
        SplitLongConcat(),
    )
