"""Operators that choose elements by computed positions."""

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ..node import Node, converts


@converts("Gather")
def gather(node: Node) -> Tensor:
    return node[0].gather(node[1], axis=node.axis(0))


@converts("GatherElements")
def gather_elements(node: Node) -> Tensor:
    positions = [node.builder.iota(node[1].shape, axis) for axis in range(node[0].rank)]
    positions[node.axis(0)] = node[1]
    return node[0].gather(*positions)


@converts("GatherND")
def gather_nd(node: Node) -> Tensor:
    indices = node[1]
    *shape, depth = indices.shape
    batch = [node.builder.iota(shape, axis) for axis in range(node.attribute("batch_dims", 0))]
    columns = [indices.narrow(len(shape), column, 1).reshape(shape) for column in range(depth)]
    return node[0].gather(*batch, *columns)


@converts("OneHot")
def one_hot(node: Node) -> Tensor:
    indices, depth = node[0].cast(DType.INT64), int(node.constant(1).item())
    off, on = (node[2].narrow(0, position, 1).reshape([]) for position in range(2))
    axis = node.axis(-1, indices.rank + 1)
    if node.opset >= 11:
        indices = (indices < 0).select(indices + depth, indices)
    shape = (*indices.shape[:axis], depth, *indices.shape[axis:])
    return node.builder.iota(shape, axis).compare("eq", indices.unsqueeze([axis])).select(on, off)


@converts("Trilu")
def trilu(node: Node) -> Tensor:
    x, diagonal = node[0], node.optional(1)
    rows, columns = (node.builder.iota(x.shape[-2:], axis) for axis in range(2))
    side = "ge" if node.flag("upper", True) else "le"
    return (columns - rows).compare(side, diagonal.reshape([]) if diagonal else 0).select(x, 0)
