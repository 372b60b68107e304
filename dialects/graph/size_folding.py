"""Computing the arithmetic on shapes at compile time, where some of their sizes are open."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType
from ...support.errors import InputError
from ...support.sizes import OpenSizeError, Size, is_open, maximum, minimum, strict
from ..types import dtype_of, shape_of, spec_of
from . import elementwise as ew
from .base import GraphOp
from .folding import constant_of, is_constant
from .indexing import GatherOp
from .movement import ConcatOp, PadOp, ViewOp
from .reductions import ReduceOp
from .sources import SizesOp

MOST_SIZES = 64
_DTYPES = DType.INT64, DType.INT32, DType.BOOL


def _truncated_quotient(dividend: Size, divisor: Size) -> Size:
    if not divisor > 0:
        return _truncated_quotient(-dividend, -divisor) if divisor else 0
    return maximum(dividend, 0) // divisor - maximum(-dividend, 0) // divisor


_UNARY: dict[type[GraphOp], Callable[[Size], Size]] = {
    ew.IdentityOp: lambda x: x,
    ew.NegOp: lambda x: -x,
    ew.AbsOp: lambda x: maximum(x, -x),
    ew.SignOp: lambda x: maximum(minimum(x, 1), -1),
}
_BINARY: dict[type[GraphOp], Callable[[Size, Size], Size]] = {
    ew.AddOp: lambda a, b: a + b,
    ew.SubOp: lambda a, b: a - b,
    ew.MulOp: lambda a, b: a * b,
    ew.DivOp: _truncated_quotient,
    ew.RemOp: lambda a, b: a - _truncated_quotient(a, b) * b if b else 0,
    ew.AndOp: lambda a, b: a & b,
    ew.OrOp: lambda a, b: a | b,
    ew.MinOp: minimum,
    ew.MaxOp: maximum,
}


def sizes_of(value: SSAValue) -> list[Size] | None:
    """The elements in row-major order, if `value` is `graph.sizes` or a few constant integers."""
    if isinstance(op := value.owner, SizesOp):
        return list(op.elements)
    array = constant_of(value) if _is_small(value) else None
    return None if array is None else array.ravel().tolist()


def fold_sizes(op: GraphOp) -> list[Size] | None:
    """The elements of the result, if the op works on `graph.sizes` and the ranges decide them."""
    if not any(isinstance(x.owner, SizesOp) for x in op.operands) or not _is_small(op.result):
        return None
    operands = [sizes for x in op.operands if (sizes := sizes_of(x)) is not None]
    if len(operands) == len(op.operands):
        with suppress(OpenSizeError, InputError), strict():
            return computed_sizes(op, operands)
    return None


def computed_sizes(op: GraphOp, operands: list[list[Size]]) -> list[Size] | None:
    """The op's meaning on the elements of its operands, for the ops of shape arithmetic."""
    if (sources := element_sources(op)) is not None:
        return [operands[op.operands.index(value)][n] for value, n in sources]
    match op:
        case ew.CompareOp():
            return list(map(getattr(operator, op.kind), *operands))
        case ew.CastOp() if op.dtype in _DTYPES:
            return [bool(x) for x in operands[0]] if op.dtype is DType.BOOL else operands[0]
        case ew.NotOp() if op.spec.dtype is DType.BOOL:
            return [not x for x in operands[0]]
        case ReduceOp() if op.spec.size == 1 and op.kind in ("add", "mul"):
            return [sum(operands[0]) if op.kind == "add" else math.prod(operands[0])]
        case ew.SelectOp():
            return [a if condition else b for condition, a, b in zip(*operands)]
        case _ if function := _UNARY.get(type(op)) or _BINARY.get(type(op)):
            return [function(*elements) for elements in zip(*operands)]
        case _:
            return None


def element_sources(op: GraphOp) -> list[tuple[SSAValue, int]] | None:
    """If the op only moves a few elements: the operand that each comes from, and where in that."""
    specs = [spec_of(x) for x in (*op.operands, op.result)]
    if any(spec.is_open or spec.size > MOST_SIZES for spec in specs):
        return None
    sources, numbered = list[tuple[SSAValue, int]](), list[Array]()
    for operand, spec in zip(op.operands, specs):
        numbered.append(np.arange(spec.size).reshape(spec.shape) + len(sources))
        sources += ((operand, n) for n in range(spec.size))
    if isinstance(op, GatherOp) and all(map(is_constant, op.indices)):
        numbered[1:] = (np.asarray(constant_of(index)) for index in op.indices)
    elif not isinstance(op, ViewOp | ConcatOp | PadOp):
        return None
    return [sources[n] for n in np.asarray(op.meaning(*numbered)).flat]


def _is_small(value: SSAValue) -> bool:
    shape = shape_of(value)
    return dtype_of(value) in _DTYPES and not is_open(shape) and math.prod(shape) <= MOST_SIZES
