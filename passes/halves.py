"""Finding the half values behind float32 ones."""

from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter

from ..dialects import graph
from ..dialects.graph.arrays import compact
from ..support.dtypes import DType
from .matching import tensor

_DEEPEST = 12
_Moving = graph.ViewOp | graph.ConcatOp | graph.PadOp


def narrowed(rewriter: PatternRewriter, values: Sequence[SSAValue]) -> list[SSAValue] | None:
    """The values in one half type, if each was widened from it, or is a constant that it holds."""
    for half in DType.FLOAT16, DType.BFLOAT16:
        variables_first = sorted(values, key=graph.is_constant)
        if not graph.is_constant(variables_first[0]) and all(
            is_widened(x, half) for x in variables_first
        ):
            return [_as_half(rewriter, x, half) for x in values]
    return None


def is_widened(value: SSAValue, half: DType, depth: int = _DEEPEST) -> bool:
    """Through the ops that only move elements."""
    if graph.dtype_of(value) is not DType.FLOAT32:
        return False
    if graph.is_constant(value):
        stored = compact(np.asarray(graph.constant_of(value)))
        with np.errstate(over="ignore"):
            return bool((stored.astype(half.numpy).astype(np.float32) == stored).all())
    if isinstance(op := value.owner, graph.CastOp):
        return graph.dtype_of(op.input) is half
    if depth == 0 or not isinstance(op, _Moving):
        return False
    return all(is_widened(operand, half, depth - 1) for operand in op.operands)


def _as_half(rewriter: PatternRewriter, value: SSAValue, half: DType) -> SSAValue:
    if graph.is_constant(value):
        return tensor(rewriter, value).cast(half).value
    if isinstance(op := value.owner, graph.CastOp):
        return op.input
    assert isinstance(op, _Moving)
    operands = [_as_half(rewriter, operand, half) for operand in op.operands]
    return graph.GraphBuilder(rewriter).insert(op.with_operands(operands)).value
