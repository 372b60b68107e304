"""The operators that onnxruntime's quantiser writes, beside the standard ones."""

import copy

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...pieces import Value
from ..node import CONVERTERS, Node, converts
from .quantized import dynamically_quantized, multiplied

_UNARY = "Sigmoid", "LeakyRelu", "Softmax", "AveragePool", "GlobalAveragePool"


def _names(*op_types: str) -> list[str]:
    return [f"com.microsoft.QLinear{op_type}" for op_type in op_types]


def _real(node: Node, position: int) -> Tensor:
    """An input that its scale and its zero point follow."""
    codes = node[position]
    zero = node.optional(position + 2) or node.builder.constant(0, codes.dtype)
    return codes.scaled(graph.DequantizeOp, node[position + 1].reshape([]), zero.reshape([]))


def _coded(node: Node, x: Tensor, position: int, like: Tensor) -> Tensor:
    zero = node.optional(position + 1) or node.builder.constant(0, like.dtype)
    return x.scaled(graph.QuantizeOp, node[position].reshape([]), zero.reshape([]))


def _in_float(node: Node, *inputs: Tensor) -> Tensor:
    """What the standard operator of that name gives."""
    plain = copy.copy(node)
    plain.op_type = node.op_type.removeprefix("QLinear")
    plain.values = list[Value](inputs)
    plain.opset = node.attribute("opset", 13)
    result = CONVERTERS[plain.op_type](plain)
    assert isinstance(result, Tensor)
    return result


@converts(*_names("Add", "Mul"))
def binary(node: Node) -> Tensor:
    return _coded(node, _in_float(node, _real(node, 0), _real(node, 3)), 6, node[0])


@converts(*_names(*_UNARY))
def unary(node: Node) -> Tensor:
    x, axis = _real(node, 0), -1 if node.flag("channels_last") else 1
    y = _in_float(node, x) if axis == 1 else _in_float(node, x.move_axis(-1, 1)).move_axis(1, -1)
    return _coded(node, y, 3, node[0])


@converts(*_names("Concat"))
def concat(node: Node) -> Tensor:
    pieces = (_real(node, position) for position in range(2, len(node.values), 3))
    return _coded(node, _in_float(node, *pieces), 0, node[2])


@converts(*_names("Where"))
def where(node: Node) -> Tensor:
    return _coded(node, node[0].select(_real(node, 1), _real(node, 4)), 7, node[1])


@converts("com.microsoft.QGemm")
def gemm(node: Node) -> Tensor:
    x, w = (
        node[n].move_axis(0, 1) if node.flag(flag) else node[n]
        for n, flag in ((0, "transA"), (3, "transB"))
    )
    sums, bias = multiplied(x, node[2], w, node[5]), node.optional(6)
    y = (sums + bias if bias else sums).cast(DType.FLOAT32)
    y *= node[1] * node[4] * node.attribute("alpha", 1.0)
    return _coded(node, y, 7, x) if node.optional(7) else y


@converts("com.microsoft.MatMulIntegerToFloat")
def matmul_integer_to_float(node: Node) -> Tensor:
    sums = multiplied(node[0], node.optional(4), node[1], node.optional(5))
    y = sums.cast(DType.FLOAT32) * (node[2].widened() * node[3].widened())
    return (y + bias.widened() if (bias := node.optional(6)) else y).cast(node[2].dtype)


@converts("com.microsoft.DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: Node) -> Tensor:
    codes, scale, zero = dynamically_quantized(node[0])
    y = multiplied(codes, zero, node[1], node.optional(3)).cast(DType.FLOAT32) * (scale * node[2])
    return y + bias if (bias := node.optional(4)) else y
