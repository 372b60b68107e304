"""The operators that onnxruntime's quantisers write for integer activations."""

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from ....converting import with_rank
from ...node import Node
from ..quantized import dynamically_multiplied, multiplied
from ..recurrent import Product, recurrence
from .common import as_standard, channels_first, converts, plus
from .fused_layers import pooled


def _real(node: Node, position: int) -> Tensor:
    """An input that its scale and its zero point follow."""
    codes = node[position]
    zero = node.optional(position + 2) or node.builder.constant(0, codes.dtype)
    return codes.scaled(graph.DequantizeOp, node[position + 1].reshape([]), zero.reshape([]))


def _coded(node: Node, x: Tensor, position: int, like: Tensor) -> Tensor:
    zero = node.optional(position + 1) or node.builder.constant(0, like.dtype)
    return x.scaled(graph.QuantizeOp, node[position].reshape([]), zero.reshape([]))


def _in_float(node: Node, *inputs: Tensor) -> Tensor:
    return as_standard(node, node.op_type.removeprefix("QLinear"), *inputs)


@converts("QLinearAdd", "QLinearMul")
def binary(node: Node) -> Tensor:
    return _coded(node, _in_float(node, _real(node, 0), _real(node, 3)), 6, node[0])


@converts("QLinearSigmoid", "QLinearLeakyRelu", "QLinearReduceMean")
def unary(node: Node) -> Tensor:
    return _coded(node, _in_float(node, _real(node, 0)), 3, node[0])


@converts("QLinearSoftmax")
def softmax(node: Node) -> Tensor:
    """Before opset 13, a row is everything from `axis` on."""
    x, axis = _real(node, 0), node.axis(-1)
    rows = x if node.required("opset") >= 13 else x.reshape([*x.shape[:axis], -1])
    return _coded(node, rows.apply(graph.SoftmaxOp, axis).reshape(x.shape), 3, node[0])


@converts("QLinearAveragePool", "QLinearGlobalAveragePool")
def pool(node: Node) -> Tensor:
    op_type, are_last = node.op_type.removeprefix("QLinear"), node.flag("channels_last")
    y = channels_first(lambda x: pooled(node, op_type, x), _real(node, 0), are_last)
    return _coded(node, y, 3, node[0])


@converts("QLinearConv")
def conv(node: Node) -> Tensor:
    def convolve(x: Tensor) -> Tensor:
        return as_standard(node, "QLinearConv", x, *node.values[1:])

    return channels_first(convolve, node[0], node.flag("channels_last"))


@converts("QLinearConcat")
def concat(node: Node) -> Tensor:
    pieces = (_real(node, position) for position in range(2, len(node.values), 3))
    return _coded(node, _in_float(node, *pieces), 0, node[2])


@converts("QLinearWhere")
def where(node: Node) -> Tensor:
    return _coded(node, node[0].select(_real(node, 1), _real(node, 4)), 7, node[1])


@converts("QGemm")
def gemm(node: Node) -> Tensor:
    x, w = (
        node[n].move_axis(0, 1) if node.flag(flag) else node[n]
        for n, flag in ((0, "transA"), (3, "transB"))
    )
    sums, bias = multiplied(x, node[2], w, node[5]), node.optional(6)
    y = (sums + bias if bias else sums).cast(DType.FLOAT32)
    y *= node[1] * node[4] * node.attribute("alpha", 1.0)
    return _coded(node, y, 7, x) if node.optional(7) else y


@converts("MatMulIntegerToFloat")
def matmul_integer_to_float(node: Node) -> Tensor:
    sums = multiplied(node[0], node.optional(4), node[1], node.optional(5))
    y = sums.cast(DType.FLOAT32) * (node[2].widened() * node[3].widened())
    return plus(y, node.optional(6)).cast(node[2].dtype)


@converts("DynamicQuantizeMatMul")
def dynamic_quantize_matmul(node: Node) -> Tensor:
    y = dynamically_multiplied(node[0], node[1], node[2], node.optional(3))
    return plus(y, node.optional(4))


@converts("DynamicQuantizeLSTM")
def dynamic_quantize_lstm(node: Node) -> list[Tensor]:
    """The input is quantised once, and the hidden state at each step."""

    def product(position: int, direction: int) -> Product:
        places = position, 6 + 2 * position, 7 + 2 * position
        weights, scale, zero = (node[place].take(0, direction) for place in places)
        return lambda x, _: dynamically_multiplied(x, weights, scale, zero)

    return recurrence(node, "LSTM", with_rank(node[2], 3, "R").shape[1], product)
