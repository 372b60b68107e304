"""Tensor lists, with which Keras's recurrent layers read and collect their steps.

A list is one tensor, with its elements along the first axis.
"""

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.sizes import Size, lowest
from ..node import Node, converts


def _element_shape(node: Node, position: int) -> list[Size] | None:
    """None if a size or the rank is left open."""
    sizes = node.builder.integers_of(node[position]) if node[position].rank else [-1]
    return None if any(lowest(size) < 0 for size in sizes) else sizes


def _dtype(node: Node) -> DType:
    node.ignore("shape_type")
    return node.dtype("element_dtype")


def _with_elements(node: Node, shape: list[Size] | None) -> Tensor:
    """The node's list. If nothing is in it yet, it has zeros of this shape."""
    dtype = _dtype(node)
    if node[0].value not in node.scope.unshaped_lists:
        return node[0]
    if shape is None:
        raise ModelError("the shape of the list's elements is not known")
    return node.builder.full([node[0].shape[0], *shape], 0, dtype)


@converts("TensorListFromTensor")
def from_tensor(node: Node) -> Tensor:
    return node[0].cast(_dtype(node))


@converts("TensorListReserve")
def reserve(node: Node) -> Tensor:
    (length,), shape = node.sizes(1), _element_shape(node, 0)
    zeros = node.builder.full([length, *([0] if shape is None else shape)], 0, _dtype(node))
    if shape is None:
        node.scope.unshaped_lists.add(zeros.value)
    return zeros


@converts("TensorListLength")
def length(node: Node) -> Tensor:
    return node.builder.constant(node[0].shape[0], DType.INT32)


@converts("TensorListGetItem", "TensorListGather")
def get_items(node: Node) -> Tensor:
    is_unshaped = node[0].value in node.scope.unshaped_lists
    return _with_elements(node, _element_shape(node, 2) if is_unshaped else None).gather(node[1])


@converts("TensorListSetItem")
def set_item(node: Node) -> Tensor:
    if node.attribute("resize_if_index_out_of_bounds", False):
        raise ModelError("a list that grows is not supported")
    items = _with_elements(node, list(node[2].shape))
    return items.scatter(node[2].unsqueeze([0]), node[1].reshape([1]))


@converts("TensorListStack")
def stack(node: Node) -> Tensor:
    node.ignore("num_elements")
    is_unshaped = node[0].value in node.scope.unshaped_lists
    return _with_elements(node, _element_shape(node, 1) if is_unshaped else None)
