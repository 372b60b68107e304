"""Elementwise arithmetic and logic."""

import math
from functools import reduce

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...layers.functions import floor_remainder
from ...pieces import Value
from ..node import Node, converts

UNARY: dict[str, type[graph.UnaryOp]] = {
    "Abs": graph.AbsOp,
    "Acos": graph.AcosOp,
    "Acosh": graph.AcoshOp,
    "Asin": graph.AsinOp,
    "Asinh": graph.AsinhOp,
    "Atan": graph.AtanOp,
    "Atanh": graph.AtanhOp,
    "BitwiseNot": graph.NotOp,
    "Ceil": graph.CeilOp,
    "Cos": graph.CosOp,
    "Cosh": graph.CoshOp,
    "Erf": graph.ErfOp,
    "Exp": graph.ExpOp,
    "Expm1": graph.Expm1Op,
    "Floor": graph.FloorOp,
    "Log": graph.LogOp,
    "Log1p": graph.Log1pOp,
    "Neg": graph.NegOp,
    "Not": graph.NotOp,
    "Relu": graph.ReluOp,
    "Round": graph.RoundOp,
    "Sigmoid": graph.SigmoidOp,
    "Sign": graph.SignOp,
    "Sin": graph.SinOp,
    "Sinh": graph.SinhOp,
    "Sqrt": graph.SqrtOp,
    "Tan": graph.TanOp,
    "Tanh": graph.TanhOp,
}

BINARY: dict[str, type[graph.BinaryOp]] = {
    "Add": graph.AddOp,
    "And": graph.AndOp,
    "BitwiseAnd": graph.AndOp,
    "BitwiseOr": graph.OrOp,
    "BitwiseXor": graph.XorOp,
    "Div": graph.DivOp,
    "Max": graph.MaxOp,
    "Min": graph.MinOp,
    "Mul": graph.MulOp,
    "Or": graph.OrOp,
    "Sub": graph.SubOp,
    "Sum": graph.AddOp,
    "Xor": graph.XorOp,
}

COMPARISONS: dict[str, graph.Comparison] = {
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Less": "lt",
    "LessOrEqual": "le",
}


@converts(*UNARY)
def unary(node: Node) -> Tensor:
    return node[0].apply(UNARY[node.op_type])


@converts(*BINARY)
def binary(node: Node) -> Tensor:
    return reduce(lambda a, b: a.combine(BINARY[node.op_type], b), node.inputs)


@converts(*COMPARISONS)
def comparison(node: Node) -> Tensor:
    return node[0].compare(COMPARISONS[node.op_type], node[1])


@converts("Identity")
def identity(node: Node) -> list[Value]:
    (value,) = node.values
    return [value.apply(graph.IdentityOp) if isinstance(value, Tensor) else value]


@converts("BitShift")
def bit_shift(node: Node) -> Tensor:
    is_left = node.choice("direction", "LEFT", "RIGHT") == "LEFT"
    return node[0] << node[1] if is_left else node[0] >> node[1]


@converts("Mean")
def mean(node: Node) -> Tensor:
    total = reduce(Tensor.__add__, (x.widened() for x in node.inputs))
    return (total / len(node.inputs)).cast(node[0].dtype)


@converts("Reciprocal")
def reciprocal(node: Node) -> Tensor:
    return 1 / node[0]


@converts("Mod")
def mod(node: Node) -> Tensor:
    if node.flag("fmod"):
        return node[0].combine(graph.RemOp, node[1])
    return floor_remainder(node[0], node[1])


@converts("Pow")
def power(node: Node) -> Tensor:
    base, exponent = node[0], node[1]
    if base.dtype.is_integer and exponent.dtype.is_float:
        return (base.cast(DType.FLOAT64) ** exponent.cast(DType.FLOAT64)).cast(base.dtype)
    if exponent.dtype is not base.dtype:  # a half type would round the exponent
        return (base.widened() ** exponent.cast(base.dtype.widened)).cast(base.dtype)
    return base**exponent


@converts("Clip")
def clip(node: Node) -> Tensor:
    x, largest = node[0], DType.FLOAT32.limits.largest
    limits = (1, "min", graph.MaxOp, -largest), (2, "max", graph.MinOp, largest)
    for position, name, limit, default in limits:
        if (bound := node.optional(position)) is not None:
            x = x.combine(limit, bound.reshape([]))
        elif node.has(name) or (node.opset < 11 and x.dtype.is_float):
            x = x.combine(limit, node.attribute(name, default))
    return x


@converts("Where")
def where(node: Node) -> Tensor:
    return node[0].select(node[1], node[2])


@converts("IsNaN")
def is_nan(node: Node) -> Tensor:
    return node[0].widened().compare("ne", node[0].widened())


@converts("IsInf")
def is_inf(node: Node) -> Tensor:
    x = node[0].widened()
    positive = x.compare("eq", math.inf) & node.flag("detect_positive", True)
    return positive | (x.compare("eq", -math.inf) & node.flag("detect_negative", True))


@converts("Dropout")
def dropout(node: Node) -> list[Tensor]:
    node.ignore("ratio", "seed")
    is_training = node.optional(2) is not None and node.constant(2).any()
    if is_training and (node.optional(1) is None or node.constant(1).any()):
        raise ModelError("training mode is not supported")
    x = node[0]
    kept = node.builder.full(x.shape, 1, DType.BOOL if node.opset >= 10 else x.dtype)
    return [x.apply(graph.IdentityOp), kept]
