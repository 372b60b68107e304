"""Operators that make a tensor from nothing, or from a shape."""

import math

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ..node import Node, converts
from ..reading import array_from_onnx

_LITERALS = {
    "value_float": DType.FLOAT32,
    "value_floats": DType.FLOAT32,
    "value_int": DType.INT64,
    "value_ints": DType.INT64,
}


@converts("Constant")
def constant(node: Node) -> Tensor:
    if node.has("value"):
        return node.builder.constant(array_from_onnx(node.required("value")))
    for name, dtype in _LITERALS.items():
        if node.has(name):
            return node.builder.constant(node.required(name), dtype)
    raise ModelError("only dense tensors of numbers are supported")


@converts("ConstantOfShape")
def constant_of_shape(node: Node) -> Tensor:
    value = array_from_onnx(node.required("value")) if node.has("value") else np.zeros(1, "f4")
    return node.builder.constant(np.broadcast_to(value.reshape(()), node.constant(0).tolist()))


@converts("Shape")
def shape(node: Node) -> Tensor:
    sizes = node[0].shape[node.attribute("start", 0) : node.attribute("end", node[0].rank)]
    return node.builder.constant(sizes, DType.INT64)


@converts("Size")
def size(node: Node) -> Tensor:
    return node.builder.constant(node[0].spec.size, DType.INT64)


@converts("Range")
def arange(node: Node) -> Tensor:
    start, limit, delta = (node.constant(position).item() for position in range(3))
    dtype = node[0].dtype
    count = math.ceil((limit - start) / delta) if dtype.is_float else -((start - limit) // delta)
    return (node.builder.iota([max(count, 0)], 0, dtype.widened) * delta + start).cast(dtype)
