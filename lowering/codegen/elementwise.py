"""What each elementwise graph op does to kernel values."""

from collections.abc import Callable
from functools import partial

from ...dialects import graph, kernel
from ...support.dtypes import DType
from ..region import no_lowering
from .formats import from_bits, to_bits, unsigned
from .memory import round_to
from .values import Value

_ROUNDER = 1.5 * 2**23
_HUGE_ANGLE = 2.0**22


def apply_elementwise(
    op: graph.ElementwiseOp, operands: list[Value], is_rough: bool = False
) -> Value:
    """With `is_rough`, a quotient that is about to be quantised may be one bit off."""
    match op:
        case graph.QuantizeOp():
            x, scale, zero = operands
            return _quantize(x * (1 / scale) if is_rough else x / scale, zero, op.spec.dtype)
        case graph.CompareOp():
            return operands[0].compare(op.kind, operands[1])
        case graph.CastOp():
            return _cast(operands[0], op.dtype)
        case graph.BitcastOp():
            return from_bits(to_bits(operands[0], graph.dtype_of(op.input)), op.dtype)
        case graph.AddOp() | graph.SubOp() | graph.MulOp() | graph.NegOp():
            return _wrapping(op.name.removeprefix("graph."), *operands)
        case graph.SinOp() | graph.CosOp() | graph.TanOp():
            return _of_angle(op.name.removeprefix("graph."), *operands)
        case _ if emit := getattr(op, "emit", None):  # a plug-in's op
            return emit(*operands)
        case _ if type(op) in _SPELLED_OUT:
            return _SPELLED_OUT[type(op)](*operands)
        case _ if (name := op.name.removeprefix("graph.")) in kernel.ARITHMETIC:
            return operands[0].apply(name, *operands[1:])
        case _:
            raise no_lowering(op)


def _wrapping(operation: str, x: Value, *others: Value) -> Value:
    """A signed overflow is undefined in OpenCL, and compilers do build on that."""
    if x.dtype not in (DType.INT32, DType.INT64):
        return x.apply(operation, *others)
    first, *rest = (value.bitcast(unsigned(x.dtype)) for value in (x, *others))
    return first.apply(operation, *rest).bitcast(x.dtype)


def _of_angle(function: str, x: Value) -> Value:
    """On PoCL, one huge angle in a vector spoils the small ones beside it, so they go apart."""
    if x.width == 1:
        return x.apply(function)
    k, is_huge = x.builder, x.apply("abs") > _HUGE_ANGLE
    result = k.tile(function, is_huge.select(x.like(0), x).apply(function))
    with k.when(is_huge.combine_lanes("max")):
        result.assign(is_huge.select(x.apply(function), result.value))
    return result.value


def _cast(x: Value, dtype: DType) -> Value:
    if dtype.widened is not dtype:
        return round_to(_cast(x, dtype.widened), dtype)
    if x.dtype.is_float and dtype.is_integer and dtype.itemsize < 4:
        x = x.cast(DType.INT32)  # so that values out of range wrap, as in NumPy
    return x.cast(dtype)


def _quantize(steps: Value, zero: Value, dtype: DType) -> Value:
    """Adding `_ROUNDER` rounds to even, and leaves the integer in the low bits."""
    low, high = (
        steps.like(limit) - zero.cast(steps.dtype) for limit in (dtype.lowest, dtype.highest)
    )
    steps = (steps > low).select(steps, low)
    steps = (steps < high).select(steps, high)
    return ((steps + _ROUNDER).bitcast(DType.INT32) + zero.cast(DType.INT32)).cast(dtype.widened)


def _dequantize(codes: Value, scale: Value, zero: Value) -> Value:
    return (codes.cast(DType.INT32) - zero.cast(DType.INT32)).cast(scale.dtype) * scale


def _identity(x: Value) -> Value:
    return x


def _abs(x: Value) -> Value:
    return x.apply("abs") if x.dtype.is_float else (x < 0).select(_wrapping("neg", x), x)


def _sign(x: Value) -> Value:
    positive = (x > 0).select(x.like(1), x)
    return positive if x.dtype.is_unsigned else (x < 0).select(x.like(-1), positive)


def _relu(x: Value) -> Value:
    return (x < 0).select(x.like(0), x)


def _sigmoid(x: Value) -> Value:
    own = x.builder.functions.get("sigmoid") if x.dtype is DType.FLOAT32 else None
    return own(x) if own else 1 / ((-x).apply("exp") + 1)


def _max(a: Value, b: Value) -> Value:
    return a.combine("max", b)


def _min(a: Value, b: Value) -> Value:
    return a.combine("min", b)


def _traps(divisor: Value) -> Value:
    """Integer division by 0 can stop the process, and so can the lowest value divided by -1."""
    is_zero = divisor.compare("eq", 0)
    return is_zero if divisor.dtype.is_unsigned else is_zero | divisor.compare("eq", -1)


def _divide(a: Value, b: Value) -> Value:
    if a.dtype.is_float:
        return a / b
    return _traps(b).select(_wrapping("mul", a, b), a / _traps(b).select(b.like(1), b))


def _remainder(a: Value, b: Value) -> Value:
    return a.apply("rem", b if a.dtype.is_float else _traps(b).select(b.like(1), b))


def _power(base: Value, exponent: Value) -> Value:
    if base.dtype.is_float:
        return base.apply("pow", exponent)
    k, width = base.builder, max(base.width, exponent.width)
    result = k.tile("power", base.like(1).splat(width))
    square, bits = k.tile("square", base), k.tile("bits", exponent)
    with k.loop(8 * base.dtype.itemsize):
        result.assign(
            (bits.value & 1).cast(DType.BOOL).select(result.value * square.value, result.value)
        )
        square.assign(square.value * square.value)
        bits.assign(bits.value.apply("shr", 1))
    is_fraction = (exponent < 0) & _abs(base).compare("ne", 1)
    return is_fraction.select(base.like(0), result.value)


def _shift(operation: str, x: Value, places: Value) -> Value:
    """OpenCL would take `places` modulo the number of bits."""
    fits = places.bitcast(unsigned(x.dtype)) < x.dtype.bits
    keeps_sign = operation == "shr" and not x.dtype.is_unsigned
    emptied = x.apply("shr", x.dtype.bits - 1) if keeps_sign else 0
    return fits.select(x.apply(operation, places), emptied)


_SPELLED_OUT: dict[type[graph.ElementwiseOp], Callable[..., Value]] = {
    graph.IdentityOp: _identity,
    graph.AbsOp: _abs,
    graph.SignOp: _sign,
    graph.ReluOp: _relu,
    graph.SigmoidOp: _sigmoid,
    graph.MaxOp: _max,
    graph.MinOp: _min,
    graph.DivOp: _divide,
    graph.RemOp: _remainder,
    graph.PowOp: _power,
    graph.ShlOp: partial(_shift, "shl"),
    graph.ShrOp: partial(_shift, "shr"),
    graph.DequantizeOp: _dequantize,
    graph.SelectOp: Value.select,
}
