"""The int8 layers that onnxruntime's optimiser fuses for cuBLASLt. They have no zero points."""

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from .....support.errors import ModelError
from ....layers import attention as heads
from ...node import Node
from ..quantized import multiplied
from .attention import kept_keys
from .common import as_standard, converts, plus

_BY_COLUMNS, _BY_ROWS = 0, 1


def _expect_rows(node: Node, *names: str) -> None:
    for name in names:
        node.expect(f"order_{name}", _BY_ROWS)


def _real(codes: Tensor, scale: Tensor) -> Tensor:
    return codes.scaled(
        graph.DequantizeOp, scale.reshape([]), codes.builder.constant(0, DType.INT8)
    )


def _coded(x: Tensor, scale: Tensor) -> Tensor:
    return x.scaled(graph.QuantizeOp, scale.reshape([]), x.builder.constant(0, DType.INT8))


def _rounded(x: Tensor, scale: Tensor | None) -> Tensor:
    return x if scale is None else _real(_coded(x, scale), scale)


def _product(node: Node, weights: Tensor, scale: Tensor) -> Tensor:
    """Of the first input. The weights lie column by column, whatever their shape says."""
    weights = weights.reshape(weights.shape[::-1]).transpose([1, 0])
    return multiplied(node[0], None, weights, None).cast(DType.FLOAT32) * (node[1] * scale)


@converts("QOrderedMatMul")
def matmul(node: Node) -> Tensor:
    _expect_rows(node, "A", "Y")
    node.expect("order_B", _BY_COLUMNS)
    y, skip = plus(_product(node, node[2], node[3]), node.optional(5)), node.optional(6)
    return _coded(plus(y, skip and _real(skip, node[7])), node[4])


@converts("QOrderedGelu")
def gelu(node: Node) -> Tensor:
    _expect_rows(node, "X", "Y")
    return _coded(_real(node[0], node[1]).apply(graph.GeluOp, "erf"), node[2])


@converts("QOrderedLayerNormalization")
def layer_normalization(node: Node) -> Tensor:
    _expect_rows(node, "X", "Y")
    y = as_standard(node, "LayerNormalization", _real(node[0], node[1]), node[2], node.optional(3))
    return _coded(y, node[4])


@converts("QOrderedAttention")
def attention(node: Node) -> Tensor:
    """Each step is rounded to int8, as in the graph that it was fused from."""
    _expect_rows(node, "input", "output")
    node.expect("order_weight", _BY_COLUMNS)
    node.ignore("qkv_hidden_sizes")  # the weights say so too
    if node.optional(18) is not None:
        raise ModelError("a past is not supported")

    def projected(part: int) -> Tensor:
        x = plus(_product(node, node[5 + part], node[8 + part]), node[11 + part])
        return heads.split_heads(_rounded(x, node[2 + part]), node.required("num_heads"))

    query, key, value = map(projected, range(3))
    scores = _rounded(query.apply(graph.DotOp, key.value, transpose_rhs=True), node.optional(14))
    scores = plus(scores * query.shape[3] ** -0.5, node.optional(19))
    if (mask := node.optional(17)) is not None:
        scores += heads.as_bias(kept_keys(mask, query, key), query, -10000)
    if node.flag("unidirectional"):
        scores += heads.as_bias(heads.distances(query, key, 0) >= 0, query)
    weights = _rounded(scores.apply(graph.SoftmaxOp, 3), node.optional(15))
    return _coded(heads.join_heads(weights @ value), node[16])
