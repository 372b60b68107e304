"""Transcendental functions on float32 vectors, where those of CPU drivers are slow.

The coefficients are minimax fits of the relative error. NaN and the infinities pass through.
"""

import math
from collections.abc import Callable, Sequence

from ...support.dtypes import DType
from .values import Value

_LN2_HIGH = 0.693359375
"""So short that its product with an exponent is exact."""
_ROUNDER = 1.5 * 2**23 + 126
"""Adding it rounds to an integer, and leaves that in the low bits, as the exponent of a half."""
_TWICE_EXP = 2, 1.9999994, 0.99998295, 0.33335274, 0.0837962, 0.016580563
_ERF = (
    (1.1283791, 0.19040726, 0.052748833, 0.0037656527, 0.00028488375, 2.0500838e-06),
    (1, 0.5020768, 0.11410945, 0.014969287, 0.0011625446, 3.809173e-05),
)
_TANH = (
    (1, 0.13381025, 0.0034955873, 2.060907e-05, 1.33546445e-08),
    (1, 0.46714342, 0.025876978, 0.00032856336, 7.7765515e-07),
)


def exp(x: Value) -> Value:
    """2ⁿ · exp(rest). Results below 2e-38 become zero."""
    x = _clamp(x, -87.5, 88.8)
    rounded = x.apply("mad", 1 / math.log(2), _ROUNDER)
    n = rounded - _ROUNDER
    rest = n.apply("mad", _LN2_HIGH - math.log(2), n.apply("mad", -_LN2_HIGH, x))
    half_power = rounded.bitcast(DType.UINT32).apply("shl", 23).bitcast(DType.FLOAT32)
    return polynomial(rest, _TWICE_EXP) * half_power


def erf(x: Value) -> Value:
    return _saturating(x, 4.5, *_ERF)


def tanh(x: Value) -> Value:
    return _saturating(x, 12, *_TANH)


OWN_FUNCTIONS: dict[str, Callable[[Value], Value]] = {"exp": exp, "erf": erf, "tanh": tanh}


def _saturating(x: Value, limit: float, above: Sequence[float], below: Sequence[float]) -> Value:
    """An odd rational function, which has passed ±1 at the `limit`."""
    x = _clamp(x, -limit, limit)
    return _clamp(x * polynomial(x * x, above) / polynomial(x * x, below), -1, 1)


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total.apply("mad", x, coefficient)
    return total


def _clamp(x: Value, low: float, high: float) -> Value:
    x = (x < low).select(x.like(low), x)
    return (x > high).select(x.like(high), x)
