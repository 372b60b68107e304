"""Activation functions."""

import math
from collections.abc import Callable

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...layers import functions
from ..node import Node, converts

Activation = Callable[[Node, Tensor], Tensor]


def activation(op_type: str) -> Callable[[Activation], Activation]:
    """Registers a function of the first input. Half types are rounded only at the end."""

    def register(function: Activation) -> Activation:
        @converts(op_type)
        def _(node: Node) -> Tensor:
            return function(node, node[0].widened()).cast(node[0].dtype)

        return function

    return register


@activation("LeakyRelu")
def leaky_relu(node: Node, x: Tensor) -> Tensor:
    return (x < 0).select(x * node.attribute("alpha", 0.01), x)


@activation("PRelu")
def parametric_relu(node: Node, x: Tensor) -> Tensor:
    return (x < 0).select(x * node[1].widened(), x)


@activation("ThresholdedRelu")
def thresholded_relu(node: Node, x: Tensor) -> Tensor:
    return (x > node.attribute("alpha", 1.0)).select(x, 0)


@activation("Elu")
def elu(node: Node, x: Tensor) -> Tensor:
    return functions.elu(x, node.attribute("alpha", 1.0))


@activation("Selu")
def selu(node: Node, x: Tensor) -> Tensor:
    return functions.selu(
        x, **{name: node.required(name) for name in ("alpha", "gamma") if node.has(name)}
    )


@activation("Celu")
def celu(node: Node, x: Tensor) -> Tensor:
    alpha = node.attribute("alpha", 1.0)
    return x.maximum(0) + ((x / alpha).apply(graph.Expm1Op) * alpha).minimum(0)


@activation("HardSigmoid")
def hard_sigmoid(node: Node, x: Tensor) -> Tensor:
    return (x * node.attribute("alpha", 0.2) + node.attribute("beta", 0.5)).clamp(0, 1)


@activation("HardSwish")
def hard_swish(node: Node, x: Tensor) -> Tensor:
    return x * (x * (1 / 6) + 0.5).clamp(0, 1)


@activation("Swish")
def swish(node: Node, x: Tensor) -> Tensor:
    return x * (x * node.attribute("alpha", 1.0)).apply(graph.SigmoidOp)


@activation("Softplus")
def softplus(node: Node, x: Tensor) -> Tensor:
    return functions.softplus(x)


@activation("Softsign")
def softsign(node: Node, x: Tensor) -> Tensor:
    return x / (abs(x) + 1)


@activation("Mish")
def mish(node: Node, x: Tensor) -> Tensor:
    return x * softplus(node, x).apply(graph.TanhOp)


@converts("Shrink")
def shrink(node: Node) -> Tensor:
    """ONNX's own definition casts the threshold and the bias to the input's type first."""
    dtype, limit, bias = node[0].dtype, node.attribute("lambd", 0.5), node.attribute("bias", 0.0)
    x = node[0].widened()
    if dtype.is_integer:
        return _shrunk_integers(x, limit, bias)
    return (x < -limit).select(x + bias, (x > limit).select(x - bias, 0)).cast(dtype)


def _shrunk_integers(x: Tensor, limit: float, bias: float) -> Tensor:
    """Without floats, which cannot hold every integer. The result is rounded towards zero."""
    if not (math.isfinite(limit) and math.isfinite(bias)):
        raise ModelError("on integers, lambd and bias should be finite")

    def moved(amount: float) -> Tensor:
        below = x.cast(DType.INT64) + math.floor(amount)
        is_negative = (below < 0) & (x.dtype is not DType.UINT64)
        return is_negative.select(below + (amount % 1 > 0), below).cast(x.dtype)

    def exceeds(bound: int) -> Tensor:
        inside = min(max(bound, x.dtype.lowest), x.dtype.highest)
        return (x > inside) | (bound < inside)

    return exceeds(-math.floor(limit) - 1).select(
        exceeds(math.floor(limit)).select(moved(-bias), 0), moved(bias)
    )


@converts("Gelu")
def gelu(node: Node) -> Tensor:
    approximate = node.choice("approximate", "none", "tanh") == "tanh"
    return node[0].apply(graph.GeluOp, "tanh" if approximate else "erf")


def _softmax_rows(node: Node, x: Tensor) -> tuple[Tensor, int]:
    """Before opset 13, a row is everything from `axis` on."""
    if node.opset >= 13:
        return x, node.axis(-1)
    axis = node.axis(1)
    return x.reshape([*x.shape[:axis], math.prod(x.shape[axis:])]), axis


@converts("Softmax")
def softmax(node: Node) -> Tensor:
    rows, axis = _softmax_rows(node, node[0])
    return rows.apply(graph.SoftmaxOp, axis).reshape(node[0].shape)


@activation("LogSoftmax")
def log_softmax(node: Node, x: Tensor) -> Tensor:
    rows, axis = _softmax_rows(node, x)
    return functions.log_softmax(rows, axis).reshape(x.shape)
