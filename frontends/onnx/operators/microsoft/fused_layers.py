"""Products, convolutions and pools, fused with transposes or an activation."""

import math

from .....dialects import graph
from .....dialects.graph import Tensor
from ....layers.named_activations import named_activation
from ....layers.windows import window_sizes
from ...node import Node
from ..windows import Window
from .common import as_standard, channels_first, converts, plus


def _activated(node: Node, x: Tensor, parameters: list[list[float]]) -> Tensor:
    if not (name := node.attribute("activation", "")):
        return x
    return named_activation(name, [iter(each) for each in parameters])(x.widened()).cast(x.dtype)


def activated_by_list(node: Node, x: Tensor) -> Tensor:
    """A convolution has its activation's parameters in one attribute."""
    parameters = node.attribute("activation_params", list[float]())
    return _activated(node, x, [parameters[:1], parameters[1:]])


@converts("FusedMatMul", "TransposeMatMul")
def fused_matmul(node: Node) -> Tensor:
    def operand(x: Tensor, side: str) -> Tensor:
        x = x.move_axis(0, -2) if node.flag(f"transBatch{side}") else x
        return x.move_axis(-1, -2) if node.flag(f"trans{side}") and x.rank > 1 else x

    return (operand(node[0], "A") @ operand(node[1], "B")) * node.attribute("alpha", 1.0)


@converts("FusedGemm")
def fused_gemm(node: Node) -> Tensor:
    """Selu has a gamma where other activations have a beta."""
    parameters = [
        [node.required(f"activation_{name}") for name in names if node.has(f"activation_{name}")]
        for names in (["alpha"], ["beta", "gamma"])
    ]
    return _activated(node, as_standard(node, "Gemm", *node.values), parameters)


@converts("GemmFastGelu")
def gemm_fast_gelu(node: Node) -> Tensor:
    x = plus((node[0] @ node[1]).widened(), node.optional(2))
    return x.apply(graph.GeluOp, "tanh").cast(node[0].dtype)


@converts("FusedConv", "NhwcFusedConv")
def fused_conv(node: Node) -> Tensor:
    def convolve(x: Tensor) -> Tensor:
        return as_standard(node, "Conv", x, node[1], node.optional(2))

    y = plus(channels_first(convolve, node[0], node.op_type != "FusedConv"), node.optional(3))
    return activated_by_list(node, y)


@converts("NhwcConv")
def channels_last_conv(node: Node) -> Tensor:
    """Unlike those of NhwcFusedConv, its weights have their channels last too."""
    weights, bias = node[1].move_axis(-1, 1), node.optional(2)
    return channels_first(lambda x: as_standard(node, "Conv", x, weights, bias), node[0])


def pooled(node: Node, op_type: str, x: Tensor) -> Tensor:
    """Unlike the standard average, onnxruntime's count what `ceil_mode` adds past the padding."""
    y = as_standard(node, op_type, x)
    if not (node.flag("ceil_mode") and node.flag("count_include_pad")):
        return y
    window = Window(node, tuple(node.required("kernel_shape")), x.shape[2:])
    counted = window_sizes(y, window.axes, window.padding, y.shape[2:], True)
    return y * (counted / math.prod(window.shape))


@converts("NhwcMaxPool")
def channels_last_max_pool(node: Node) -> Tensor:
    return channels_first(lambda x: as_standard(node, "MaxPool", x), node[0])
