"""Elementwise arithmetic, logic and activations."""

import math
from collections.abc import Callable
from functools import reduce

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...layers import functions
from ..node import Node, converts

_SAME_NAME = """Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Erf Exp Expm1 Floor Log Log1p Neg
Relu Rsqrt Sigmoid Sign Sin Sinh Sqrt Tan Tanh"""

UNARY: dict[str, type[graph.UnaryOp]] = {
    **{name: getattr(graph, f"{name}Op") for name in _SAME_NAME.split()},
    "Invert": graph.NotOp,
    "LogicalNot": graph.NotOp,
    "Rint": graph.RoundOp,
}

SPELLED_OUT: dict[str, Callable[[Tensor], Tensor]] = {
    "Elu": functions.elu,
    "Inv": lambda x: 1 / x,
    "Reciprocal": lambda x: 1 / x,
    "Relu6": lambda x: x.clamp(0, 6),
    "Round": lambda x: x.apply(graph.RoundOp) if x.dtype.is_float else x,
    "Selu": functions.selu,
    "Softplus": functions.softplus,
    "Softsign": lambda x: x / (abs(x) + 1),
    "Square": lambda x: x * x,
}

TESTS: dict[str, Callable[[Tensor], Tensor]] = {
    "IsFinite": lambda x: abs(x) < math.inf,
    "IsInf": lambda x: abs(x).compare("eq", math.inf),
    "IsNan": lambda x: x.compare("ne", x),
}

BINARY: dict[str, type[graph.BinaryOp]] = {
    **dict.fromkeys(["Add", "AddN", "AddV2"], graph.AddOp),
    **dict.fromkeys(["BitwiseAnd", "LogicalAnd"], graph.AndOp),
    **dict.fromkeys(["BitwiseOr", "LogicalOr"], graph.OrOp),
    **dict.fromkeys(["Div", "RealDiv"], graph.DivOp),
    **dict.fromkeys(["Mod", "TruncateMod"], graph.RemOp),
    "BitwiseXor": graph.XorOp,
    "Maximum": graph.MaxOp,
    "Minimum": graph.MinOp,
    "Pow": graph.PowOp,
    "Sub": graph.SubOp,
}

PAIRS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "DivNoNan": lambda x, y: y.compare("eq", 0).select(0, x / y),
    "FloorDiv": functions.floor_divide,
    "FloorMod": functions.floor_remainder,
    "Greater": Tensor.__gt__,
    "GreaterEqual": Tensor.__ge__,
    "Less": Tensor.__lt__,
    "LessEqual": Tensor.__le__,
    "MulNoNan": lambda x, y: y.compare("eq", 0).select(0, x * y),
    "SquaredDifference": lambda x, y: SPELLED_OUT["Square"](x - y),
}


@converts(*UNARY)
def unary(node: Node) -> Tensor:
    return node[0].apply(UNARY[node.op_type])


@converts(*SPELLED_OUT)
def spelled_out(node: Node) -> Tensor:
    return SPELLED_OUT[node.op_type](node[0].widened()).cast(node[0].dtype)


@converts(*TESTS)
def classify(node: Node) -> Tensor:
    return TESTS[node.op_type](node[0])


@converts(*BINARY)
def binary(node: Node) -> Tensor:
    return reduce(lambda a, b: a.combine(BINARY[node.op_type], b), node.inputs[1:], node[0])


@converts(*PAIRS)
def pair(node: Node) -> Tensor:
    return PAIRS[node.op_type](node[0], node[1])


@converts("Equal", "NotEqual")
def equality(node: Node) -> Tensor:
    """Python's `==` on tensors asks for one answer in all if the shapes do not broadcast."""
    is_equal, sizes = node.op_type == "Equal", zip(node[0].shape[::-1], node[1].shape[::-1])
    must_broadcast = node.attribute("incompatible_shape_error", True)
    if must_broadcast or all(m == n or 1 in (m, n) for m, n in sizes):
        return node[0].compare("eq" if is_equal else "ne", node[1])
    return node.builder.constant(not is_equal)


@converts("LeftShift", "RightShift")
def shift(node: Node) -> Tensor:
    """TensorFlow's kernels clamp the count, so the last bit is never shifted out."""
    count = node[1].clamp(0, node[0].dtype.bits - 1)
    return node[0] << count if node.op_type == "LeftShift" else node[0] >> count


@converts("LeakyRelu")
def leaky_relu(node: Node) -> Tensor:
    return (node[0] < 0).select(node[0] * node.attribute("alpha", 0.2), node[0])


@converts("ClipByValue")
def clip(node: Node) -> Tensor:
    return node[0].minimum(node[2]).maximum(node[1])


@converts("Select", "SelectV2")
def select(node: Node) -> Tensor:
    """In the first version, a vector of conditions chooses whole rows."""
    by_row = node.op_type == "Select" and node[0].rank == 1
    return (node[0].broadcast(node[1].shape, [0]) if by_row else node[0]).select(node[1], node[2])


@converts("Cast")
def cast(node: Node) -> Tensor:
    x, dtype = node[0], node.dtype("DstT")
    if node.attribute("Truncate", False) and x.dtype.is_float and dtype.is_float:
        spare = round(math.log2(dtype.limits.epsilon / x.dtype.limits.epsilon))
        bits = x.bitcast(DType(f"ui{x.dtype.bits}")) >> max(spare, 0) << max(spare, 0)
        x = x.compare("ne", x).select(x, bits.bitcast(x.dtype))
    return x.cast(dtype)
