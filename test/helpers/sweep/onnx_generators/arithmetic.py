"""Elementwise arithmetic and logic."""

import numpy as np

from ..onnx_cases import FLOATS, generator


def values(d, shape, dtype):
    return d.extreme(shape, dtype) if d.chance(0.3) else d.array(shape, dtype)


def shapes(d, count=2):
    """Ones that broadcast together."""
    shape = d.shape()
    return [d.broadcastable(shape) for _ in range(count)]


@generator(
    *("Abs", "Neg", "Sign", "Ceil", "Floor", "Round", "Reciprocal", "Sqrt", "Exp", "Log", "Erf"),
    *("Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Acosh", "Atanh"),
    *("Not", "BitwiseNot", "IsNaN", "Identity"),
    weight=0.5,
)
def unary(d):
    return d.node(values(d, d.shape(), d.dtype()))


@generator("IsInf")
def is_inf(d):
    x = d.extreme(d.shape(), d.dtype())
    return d.node(x, detect_negative=d.flag(), detect_positive=d.flag())


@generator(
    *("Add", "Sub", "Mul", "And", "Or", "Xor", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    *("Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual"),
    weight=0.5,
)
def binary(d):
    dtype, draw = d.dtype(), d.choice(d.array, d.tied, d.extreme)
    return d.node(*(draw(shape, dtype) for shape in shapes(d)))


@generator("Div", "Mod")
def division(d):
    """An integer divisor of 0, or of -1 under the lowest number, has no defined result."""
    dtype = d.dtype()
    x, y = (values(d, shape, dtype) for shape in shapes(d))
    if dtype.kind != "f":
        y = np.where((y == 0) | (y == -1), 3, y).astype(dtype)
    if d.operator == "Div":
        return d.node(x, y)
    return d.node(x, y, fmod=1 if dtype.kind == "f" and d.opset < 28 else d.flag())


@generator("Pow", weight=2)
def power(d):
    dtype, (first, second) = d.dtype(), shapes(d)
    exponent_type = d.dtype("T1") if d.opset >= 12 else dtype
    if dtype.kind == "f":
        return d.node(values(d, first, dtype), d.choice(d.array, d.tied)(second, exponent_type))
    return d.node(d.array(first, dtype, 1), d.array(second, exponent_type, -1, 4))


@generator("Max", "Min", "Sum", "Mean")
def variadic(d):
    dtype, count = d.dtype(), d.integer(1, 4)
    own = shapes(d, count) if d.opset >= 8 else [d.shape()] * count
    draw = d.choice(d.array, d.extreme) if d.operator in ("Max", "Min") else d.array
    return d.node(*(draw(shape, dtype) for shape in own))


@generator("BitShift")
def bit_shift(d):
    dtype, (first, second) = d.dtype(), shapes(d)
    bits = 8 * dtype.itemsize
    amounts = d.array(second, dtype, *((-2, bits + 2) if d.opset >= 28 else (0, bits - 1)))
    return d.node(d.extreme(first, dtype), amounts, direction=d.choice("LEFT", "RIGHT"))


@generator("Clip")
def clip(d):
    x = values(d, d.shape(), d.dtype())
    if d.opset < 11:
        return d.node(x, min=d.option(-1.0, 0.5), max=d.option(0.0, 2.0))
    return d.node(x, *(d.maybe(d.array([], x.dtype), 0.7) for _ in range(2)))


@generator("Where")
def where(d):
    dtype, (condition, *others) = d.dtype("T"), shapes(d, 3)
    return d.node(d.array(condition, bool), *(values(d, shape, dtype) for shape in others))


@generator("Dropout")
def dropout(d):
    x, outputs = d.array(d.shape(), d.dtype()), d.integer(1, 2)
    if d.opset < 12:
        return d.node(x, ratio=d.option(0.0, 0.3), outputs=outputs)
    ratio, is_training = d.maybe(np.array(0.3, d.choice(*FLOATS))), d.maybe(np.array(False))
    if d.chance(0.3):
        ratio, is_training = np.float32(d.choice(0, 0, 0.5)), np.array(True)
    return d.node(x, ratio, is_training, seed=d.option(7), outputs=outputs)
