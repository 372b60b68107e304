"""Arithmetic that takes several ops."""

import math
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.dtypes import DType
from ...support.limits import checked_pieces


def floor_remainder(x: Tensor, divisor: Tensor) -> Tensor:
    """The remainder that has the divisor's sign."""
    remainder = x.combine(graph.RemOp, divisor)
    if divisor.dtype.is_unsigned:
        return remainder
    signs_differ = (remainder < 0).compare("ne", divisor < 0) & remainder.compare("ne", 0)
    return signs_differ.select(remainder + divisor, remainder)


def floor_divide(x: Tensor, divisor: Tensor) -> Tensor:
    if x.dtype.is_float:
        return (x / divisor).apply(graph.FloorOp)
    was_rounded_up = floor_remainder(x, divisor).compare("ne", x.combine(graph.RemOp, divisor))
    return x / divisor - was_rounded_up.cast(x.dtype)


def exact_quotient(x: Tensor, divisor: Tensor) -> Tensor:
    """Of float32 values that are not negative, rounded as IEEE 754 says. A device's may be off by
    a few units in the last place, so this divides the mantissas as integers."""
    bits = [each.bitcast(DType.INT32).cast(DType.INT64) for each in (x, divisor)]
    above, below = (each & 0x7FFFFF | 0x800000 for each in bits)
    whole = (above << 30) / below
    is_inexact = (whole * below < above << 30).cast(DType.INT64)  # and so not a tie
    mantissa = (whole | is_inexact).cast(DType.FLOAT32).bitcast(DType.INT32)
    exponent = ((bits[0] >> 23) - (bits[1] >> 23) - 30).cast(DType.INT32)
    return (x > 0).select((mantissa + exponent * 2**23).bitcast(DType.FLOAT32), 0)


def round_half_up(x: Tensor) -> Tensor:
    """Unlike `floor(x + 0.5)`, it gives a device no product to fuse with a sum."""
    return (((x * 2).apply(graph.FloorOp) + 1) * 0.5).apply(graph.FloorOp)


def erfc(x: Tensor) -> Tensor:
    """1 - erf(x) loses every digit from x = 4 on, so this scales exp(-x²) by a polynomial."""
    size = abs(x).minimum(28)  # the result is then 0 in any type
    ratio = (size - 4) / (size + 4)
    *lower, highest = _erfc_coefficients(22 if x.dtype is DType.FLOAT64 else 9)
    total = x.builder.constant(highest, x.dtype)
    for coefficient in reversed(lower):
        total = total * ratio + coefficient
    # exp would magnify the rounding of x², so that is split into an exact square and the rest.
    coarse = (size * 64).apply(graph.FloorOp) / 64
    rest = ((coarse - size) * (coarse + size)).apply(graph.ExpOp)
    tail = total / (size * 2 + 1) * rest * (-coarse * coarse).apply(graph.ExpOp)
    return (x < 0).select(2 - tail, tail)


@cache
def _erfc_coefficients(degree: int) -> list[float]:
    """Of (1 + 2x) exp(x²) erfc(x), which is nearly flat, in powers of (x - 4) / (x + 4)."""
    points = (np.arange(329) / 64) ** 2  # their squares are exact, and erfc does not underflow
    values = [(1 + 2 * x) * math.exp(x * x) * math.erfc(x) for x in points]
    fit = Chebyshev.fit((points - 4) / (points + 4), values, degree)
    return [float(coefficient) for coefficient in fit.convert(kind=Polynomial).coef]


def softplus(x: Tensor) -> Tensor:
    return x.maximum(0) + (-abs(x)).apply(graph.ExpOp).apply(graph.Log1pOp)


def elu(x: Tensor, alpha: float = 1) -> Tensor:
    return (x < 0).select(x.apply(graph.Expm1Op) * alpha, x)


def selu(x: Tensor, alpha: float = 1.6732632423543772, gamma: float = 1.0507009873554805) -> Tensor:
    return elu(x, alpha) * gamma


def log_softmax(x: Tensor, axis: int) -> Tensor:
    """The largest term, 1, stays out of the sum, where it would swallow the small ones."""
    shifted = x - x.reduce("max", [axis], keep_axes=True)
    is_peak = shifted.compare("eq", 0)
    others = is_peak.select(0, shifted.apply(graph.ExpOp)).reduce("add", [axis], keep_axes=True)
    peaks = is_peak.cast(x.dtype).reduce("add", [axis], keep_axes=True)
    return shifted - (others + (peaks - 1)).apply(graph.Log1pOp)


def local_response_norm(
    x: Tensor, axis: int, size: int, scale: float, bias: float, power: float
) -> Tensor:
    widths = [((size - 1) // 2, size // 2) if other == axis else (0, 0) for other in range(x.rank)]
    padded = x.pad(widths)
    first, *others = (
        padded.narrow(axis, start, x.shape[axis]) for start in range(checked_pieces(size))
    )
    squares = first * first
    for neighbour in others:
        squares += neighbour * neighbour
    return x / (squares * scale + bias) ** power
