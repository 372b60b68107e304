"""Operands that change nothing, and ops that undo or repeat each other."""

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.dtypes import DType
from ..matching import either_order, producer, replace

_COMMUTATIVE = (
    graph.AddOp | graph.MulOp | graph.MaxOp | graph.MinOp | graph.AndOp | graph.OrOp | graph.XorOp
)


class DropNeutralOperand(RewritePattern):
    """x * 1, x / 1, x - 0, max(x, -inf) and their like -> x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.BinaryOp, rewriter: PatternRewriter) -> None:
        for x, other in either_order(op) if isinstance(op, _COMMUTATIVE) else [(op.lhs, op.rhs)]:
            if (value := graph.splat_of(other)) is not None and value == _neutral(op):
                replace(rewriter, op, x)
                return


def _neutral(op: graph.BinaryOp) -> float | None:
    dtype = op.spec.dtype
    match op:
        case graph.MulOp() | graph.DivOp() | graph.PowOp():
            return 1
        case graph.AddOp():
            return None if dtype.is_float else 0
        case graph.SubOp() | graph.OrOp() | graph.XorOp():
            return 0
        case graph.AndOp() if dtype is DType.BOOL:
            return True
        case graph.MaxOp():
            return dtype.lowest
        case graph.MinOp():
            return dtype.highest
        case _:
            return None


class DropAddedZero(RewritePattern):
    """x + 0.0 -> x. Not exact, since the sum turns -0.0 into 0.0."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AddOp, rewriter: PatternRewriter) -> None:
        for x, other in either_order(op):
            if graph.splat_of(other) == 0:
                replace(rewriter, op, x)
                return


class MultiplyIntegersByZero(RewritePattern):
    """x * 0 -> 0, and likewise x & 0. Not for floats, where NaN * 0 is NaN."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.MulOp | graph.AndOp, rewriter: PatternRewriter) -> None:
        zeros = [operand for operand in op.operands if graph.splat_of(operand) == 0]
        if zeros and not op.spec.dtype.is_float:
            replace(rewriter, op, zeros[0])


class CancelInvolution(RewritePattern):
    """-(-x) -> x, and ~(~x) -> x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.NegOp | graph.NotOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, type(op)):
            replace(rewriter, op, inner.input)


class DropRepetition(RewritePattern):
    """relu(relu(x)) -> relu(x), and likewise for other ops that change nothing a second time."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.UnaryOp, rewriter: PatternRewriter) -> None:
        settles = (
            graph.ReluOp | graph.AbsOp | graph.SignOp | graph.FloorOp | graph.CeilOp | graph.RoundOp
        )
        if isinstance(op, settles) and producer(op.input, type(op)):
            replace(rewriter, op, op.input)
