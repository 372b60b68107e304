"""The `eliminate-identity` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..support.dtypes import DType
from ..support.sizes import highest
from .driver import PatternPass
from .matching import producer, replace, tensor


class DropNoOp(RewritePattern):
    """An op that gives back its first operand, element for element."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        if op.operands and op.operands[0].type == op.result.type and _does_nothing(op):
            replace(rewriter, op, op.operands[0])


def _does_nothing(op: graph.GraphOp) -> bool:
    """For an op that keeps its operand's type."""
    match op:
        case graph.TransposeOp():
            long_axes = [axis for axis in op.permutation if graph.shape_of(op.input)[axis] != 1]
            return long_axes == sorted(long_axes)
        case graph.ReverseOp():
            return all(op.spec.shape[axis] == 1 for axis in op.axes)
        case graph.ScanOp():
            return op.spec.shape[op.axis] == 1
        case graph.PoolOp():
            return set(op.window) == {1} and not any(map(graph.is_padded, op.padding))
        case _:
            views = (
                graph.ReshapeOp | graph.BroadcastOp | graph.SliceOp | graph.PadOp | graph.ConcatOp
            )
            return isinstance(op, views | graph.IdentityOp | graph.CastOp | graph.ReduceOp)


class ReduceOverOne(RewritePattern):
    """A reduction whose axes have one element each is a reshape."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReduceOp, rewriter: PatternRewriter) -> None:
        x = tensor(rewriter, op.input)
        if all(x.shape[axis] == 1 for axis in op.axes):
            replace(rewriter, op, x.reshape(op.spec.shape))


class DropEmptyPieces(RewritePattern):
    """concat(a, empty, b) -> concat(a, b)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConcatOp, rewriter: PatternRewriter) -> None:
        pieces = [piece for piece in op.inputs if highest(graph.shape_of(piece)[op.axis])]
        if 0 < len(pieces) < len(op.inputs):
            replace(rewriter, op, op.with_(inputs=pieces) if pieces[1:] else pieces[0])


class DropDecidedSelect(RewritePattern):
    """select(true, a, b) -> a, select(false, a, b) -> b, and select(c, a, a) -> a."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SelectOp, rewriter: PatternRewriter) -> None:
        condition = graph.splat_of(op.condition)
        if condition is not None or op.on_true is op.on_false:
            replace(rewriter, op, op.on_true if condition else op.on_false)


class SkipLosslessCast(RewritePattern):
    """cast(cast(x)) -> cast(x), if the type in the middle holds every value of x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CastOp, rewriter: PatternRewriter) -> None:
        inner = producer(op.input, graph.CastOp)
        if inner and _holds(inner.dtype, graph.dtype_of(inner.input)):
            replace(rewriter, op, tensor(rewriter, inner.input).cast(op.dtype))


class CompareBeforeWidening(RewritePattern):
    """compare(widen(a), widen(b)) -> compare(a, b), as in an exporter's test of a half for NaN."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.CompareOp, rewriter: PatternRewriter) -> None:
        lhs, rhs = (producer(operand, graph.CastOp) for operand in op.operands)
        if lhs and rhs and lhs.input.type == rhs.input.type:
            narrow = graph.dtype_of(lhs.input)
            if narrow.is_half and lhs.dtype is narrow.widened:
                replace(rewriter, op, op.with_operands([lhs.input, rhs.input]))


def _holds(wide: DType, narrow: DType) -> bool:
    # An integer that went through a float no longer wraps when it is narrowed.
    same_kind = wide.is_float == narrow.is_float and np.can_cast(narrow.numpy, wide.numpy)
    return narrow is DType.BOOL or same_kind


@dataclass(frozen=True)
class EliminateIdentity(PatternPass):
    """Removes ops that do nothing."""

    name = "eliminate-identity"
    patterns = (
        DropNoOp(),
        ReduceOverOne(),
        DropEmptyPieces(),
        DropDecidedSelect(),
        SkipLosslessCast(),
        CompareBeforeWidening(),
    )
