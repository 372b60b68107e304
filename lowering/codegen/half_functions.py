"""Functions for a GPU's kernels whose results are rounded to a half type.

They are within 0.0001 of the true value, relatively, and take about half the instructions of the
driver's. A dot's epilogue could otherwise take as long as its products. NaN passes through.
"""

import math
from collections.abc import Callable

from .functions import polynomial
from .values import Value

LOG2_E = 1 / math.log(2)
_LOG2_ERFC = 0, -1.627889, -0.91850936, -0.14866562, 0.029590042, -0.0029441577
"""A minimax fit of the error in erf. It falls for ever, so large operands need no clamp."""
_NEARLY_LINEAR = 2**-8


def exp(x: Value) -> Value:
    return (x * LOG2_E).apply("exp2")


def sigmoid(x: Value) -> Value:
    return ((x * -LOG2_E).apply("exp2") + 1).apply("reciprocal")


def tanh(x: Value) -> Value:
    curve = ((x * (2 * LOG2_E)).apply("exp2") + 1).apply("reciprocal").apply("mad", -2, 1)
    return _linear_near_zero(x, 1, curve)


def erf(x: Value) -> Value:
    rest = polynomial(x.apply("abs"), _LOG2_ERFC).apply("exp2") - 1
    return _linear_near_zero(x, 2 / math.sqrt(math.pi), (x < 0).select(rest, -rest))


HALF_FUNCTIONS: dict[str, Callable[[Value], Value]] = {
    function.__name__: function for function in (exp, sigmoid, tanh, erf)
}


def _linear_near_zero(x: Value, slope: float, curve: Value) -> Value:
    """There, `curve` is a difference of two numbers near 1, and has lost its digits."""
    return (x.apply("abs") < _NEARLY_LINEAR).select(x * slope, curve)
