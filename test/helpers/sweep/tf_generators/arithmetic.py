"""Elementwise arithmetic, logic and activations."""

import numpy as np

from ..tf_cases import FLOATS, generator

_FUNCTIONS = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Elu Erf Erfc Exp Expm1 Floor Inv
Invert IsFinite IsInf IsNan Log Log1p Neg Reciprocal Relu Relu6 Rint Round Rsqrt Selu Sigmoid Sign
Sin Sinh Softplus Softsign Sqrt Square Tan Tanh"""

_PAIRS = """Add AddV2 BitwiseAnd BitwiseOr BitwiseXor DivNoNan Greater GreaterEqual Less LessEqual
Maximum Minimum Mul MulNoNan SquaredDifference Sub"""


def operands(d, dtype):
    shape = d.shape()
    return [d.any_values(own, dtype) for own in d.shuffled([shape, d.broadcastable(shape)])]


@generator(*_FUNCTIONS.split())
def function(d):
    shape, dtype = d.shape(), d.dtype()
    bound = d.choice(1e-3, 1, 10, 30)
    is_spread = dtype.name in FLOATS and d.chance(0.6)
    case = d.node(d.array(shape, dtype, -bound, bound) if is_spread else d.any_values(shape, dtype))
    case.is_relative = d.operator not in ("Elu", "Selu")  # TensorFlow subtracts 1 from exp(x)
    return case


@generator("LeakyRelu")
def leaky_relu(d):
    return d.node(d.any_values(d.shape(), d.dtype()), alpha=d.option(0.01, 0.0, -0.5, 2.0))


@generator("LogicalNot")
def logical_not(d):
    return d.node(d.array(d.shape(), bool))


@generator("LogicalAnd", "LogicalOr")
def logical(d):
    return d.node(*operands(d, bool))


@generator(*_PAIRS.split())
def pair(d):
    return d.node(*operands(d, d.dtype()))


@generator("Equal", "NotEqual")
def equality(d):
    dtype, insists = d.dtype(), d.option(False, True)
    if insists is False and d.chance():
        return d.node(*(d.tied(d.shape(1), dtype) for _ in "xy"), incompatible_shape_error=False)
    return d.node(*operands(d, dtype), incompatible_shape_error=insists)


@generator("Div", "RealDiv", "FloorDiv", "Mod", "TruncateMod", "FloorMod", weight=2)
def division(d):
    x, y = operands(d, d.dtype())
    if x.dtype.kind in "iu":  # these would stop TensorFlow, with an error or a signal
        overflows = (y == -1) & (x == np.iinfo(x.dtype).min).any()
        y[(y == 0) | overflows] = 3
    return d.node(x, y)


@generator("Pow", weight=2)
def power(d):
    x, y = operands(d, d.dtype())
    return d.node(x, d.array(y.shape, y.dtype, 0, 9) if y.dtype.kind in "iu" else y)


@generator("LeftShift", "RightShift")
def shift(d):
    x, y = operands(d, d.dtype())
    return d.node(x, d.array(y.shape, y.dtype, -2, 8 * y.itemsize + 2) if d.chance(0.7) else y)


@generator("AddN")
def add_all(d):
    shape, dtype = d.shape(), d.dtype()
    return d.node([d.array(shape, dtype) for _ in range(d.integer(1, 10))])


@generator("ClipByValue")
def clip(d):
    shape, dtype = d.shape(), d.dtype()
    bounds = (d.array(d.choice([], shape), dtype) for _ in range(2))
    return d.node(d.any_values(shape, dtype), *bounds)


@generator("Select")
def select_rows(d):
    shape, dtype = d.shape(), d.dtype()
    condition = d.array(d.choice([], shape[:1], shape), bool)
    return d.node(condition, d.any_values(shape, dtype), d.any_values(shape, dtype))


@generator("SelectV2")
def select(d):
    shape, dtype = d.shape(), d.dtype()
    first, *others = d.shuffled([shape, d.broadcastable(shape), d.broadcastable(shape)])
    return d.node(d.array(first, bool), *(d.any_values(own, dtype) for own in others))


@generator("Cast", weight=4)
def cast(d):
    """What a float becomes outside the range of an integer type is undefined."""
    shape, source, target = d.shape(), d.plain_type(), d.plain_type()
    if source.name in FLOATS and target.kind in "iu":
        x = d.array(shape, source, -100 * (target.kind == "i"), 100)
    else:
        x = d.any_values(shape, source)
    case = d.node(x, DstT=target, Truncate=d.switch())
    case.is_exact = True
    return case
