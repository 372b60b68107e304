"""Activations, most with a bias before them."""

import math

from .....dialects import graph
from .....dialects.graph import Tensor
from ....converting import positive
from ...node import Node
from .common import converts, plus


@converts("Gelu", "BiasGelu", "FastGelu")
def gelu(node: Node) -> Tensor:
    kind = "tanh" if node.op_type == "FastGelu" else "erf"
    return plus(node[0].widened(), node.optional(1)).apply(graph.GeluOp, kind).cast(node[0].dtype)


@converts("QuickGelu")
def quick_gelu(node: Node) -> Tensor:
    x = node[0].widened()
    return (x * (x * node.attribute("alpha", 1.702)).apply(graph.SigmoidOp)).cast(node[0].dtype)


@converts("BiasSplitGelu")
def bias_split_gelu(node: Node) -> Tensor:
    x = plus(node[0].widened(), node[1])
    values, gates = x.reshape([*x.shape[:-1], 2, x.shape[-1] // 2]).unstack(-2)
    return (values * gates.apply(graph.GeluOp, "erf")).cast(node[0].dtype)


@converts("BiasAdd")
def bias_add(node: Node) -> Tensor:
    return plus(plus(node[0].widened(), node[1]), node[2]).cast(node[0].dtype)


@converts("BiasSoftmax")
def bias_softmax(node: Node) -> Tensor:
    """A row is all from `axis` on. Neighbouring rows share a bias, or else the biases repeat."""
    x, width = node[0].widened(), math.prod(node[0].shape[node.axis(1) :])
    count = node[1].spec.size // positive(width, "the length of a row")
    if node.required("is_inner_broadcast"):
        rows = plus(x.reshape([count, -1, width]), node[1].reshape([count, 1, width]))
    else:
        rows = plus(x.reshape([-1, count, width]), node[1].reshape([count, width]))
    return rows.apply(graph.SoftmaxOp, 2).reshape(x.shape).cast(node[0].dtype)
