"""Operators that make a tensor from nothing, or from a shape."""

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...layers import arranging
from ..node import Node, converts

_LITERALS = {
    "value_float": DType.FLOAT32,
    "value_floats": DType.FLOAT32,
    "value_int": DType.INT64,
    "value_ints": DType.INT64,
}


@converts("Constant")
def constant(node: Node) -> Tensor:
    for name in filter(node.has, ["value", "sparse_value"]):
        return node.builder.constant(node.array(name))
    for name, dtype in _LITERALS.items():
        if node.has(name):
            return node.builder.constant(node.required(name), dtype)
    raise ModelError("only tensors of numbers are supported")


@converts("ConstantOfShape")
def constant_of_shape(node: Node) -> Tensor:
    value = node.array("value") if node.has("value") else np.zeros(1, "f4")
    return node.builder.constant(value.reshape(())).broadcast(node.sizes(0), [])


@converts("Shape")
def shape(node: Node) -> Tensor:
    sizes = node[0].shape[node.attribute("start", 0) : node.attribute("end", node[0].rank)]
    return node.builder.constant(sizes, DType.INT64)


@converts("Size")
def size(node: Node) -> Tensor:
    return node.builder.constant(node[0].spec.size, DType.INT64)


@converts("Range")
def arange(node: Node) -> Tensor:
    return arranging.arange_of(node.builder, node[0], node[1], node[2])


@converts("EyeLike")
def eye_like(node: Node) -> Tensor:
    rows, columns = (node.builder.iota(node[0].shape, axis) for axis in range(2))
    ones = (columns - rows).compare("eq", node.attribute("k", 0))
    return ones.cast(node.dtype("dtype", node[0].dtype))
