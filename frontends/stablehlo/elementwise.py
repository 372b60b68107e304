"""Elementwise ops as StableHLO, or as CHLO, in which it keeps the rarer functions."""

from collections.abc import Sequence

from ...dialects import graph
from ...support.dtypes import DType, TensorSpec
from .writer import Value, Writer

_SAME_NAMES = "abs sign not floor ceil sqrt rsqrt log tanh tan add and or xor select"
_RARE = "asin acos atan sinh cosh asinh acosh atanh erf"
KINDS = {
    **{name: name for name in _SAME_NAMES.split()},
    **{name: f"chlo.{name}" for name in _RARE.split()},
    "neg": "negate",
    "round": "round_nearest_even",
    "exp": "exponential",
    "expm1": "exponential_minus_one",
    "log1p": "log_plus_one",
    "sin": "sine",
    "cos": "cosine",
    "sigmoid": "logistic",
    "sub": "subtract",
    "mul": "multiply",
    "div": "divide",
    "rem": "remainder",
    "pow": "power",
    "max": "maximum",
    "min": "minimum",
    "shl": "shift_left",
}


def convert_elementwise(w: Writer, op: graph.ElementwiseOp, x: Sequence[Value]) -> Value | None:
    spec, kind = op.spec, KINDS.get(op.name.removeprefix("graph."))
    match op:
        case graph.CastOp():
            return w.cast(x[0], spec.dtype)
        case graph.BitcastOp() if spec.dtype is DType.BOOL:
            return w.cast(_bitcast(w, x[0], DType.UINT8), DType.BOOL)
        case graph.BitcastOp():
            is_bool = x[0].spec.dtype is DType.BOOL
            return _bitcast(w, w.cast(x[0], DType.UINT8) if is_bool else x[0], spec.dtype)
        case graph.CompareOp():
            return w.compare(op.kind, *x)
        case graph.ShrOp():
            way = "logical" if spec.dtype.is_unsigned else "arithmetic"
            return w.like(f"shift_right_{way}", *x)
        case graph.AbsOp() if spec.dtype.is_unsigned:
            return x[0]
        case graph.SignOp() if spec.dtype.is_unsigned:
            return w.like("minimum", x[0], w.full(spec, 1))
        case graph.DivOp() | graph.RemOp() if kind and spec.dtype.is_integer:
            zero = w.full(spec, 0)  # StableHLO leaves the result for a divisor of 0 open
            return w.like("select", w.compare("eq", x[1], zero), zero, w.like(kind, *x))
        case _:
            return w.like(kind, *x) if kind else None


def _bitcast(w: Writer, x: Value, dtype: DType) -> Value:
    return w.op("bitcast_convert", [x], TensorSpec(x.spec.shape, dtype))
