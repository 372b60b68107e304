"""Sequences and optionals, which are resolved to tensors during the import."""

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.limits import checked_pieces
from ...converting import from_front, positive
from ...layers import arranging
from ...pieces import Value
from ..node import Node, converts


def _position(node: Node, given_at: int, length: int, default: int, past_end: bool = False) -> int:
    position = default if node.optional(given_at) is None else node.scalar(given_at)
    if not -length <= position < length + past_end:
        raise ModelError(f"position {position} is outside a sequence of {length}")
    return position


@converts("SequenceConstruct", "SequenceEmpty")
def construct(node: Node) -> list[Value]:
    node.ignore("dtype")  # an empty list has no type
    return [node.inputs if node.values else []]


@converts("SequenceLength")
def length(node: Node) -> Tensor:
    return node.builder.constant(len(node.sequence(0)), DType.INT64)


@converts("SequenceAt")
def at(node: Node) -> Tensor:
    return node.sequence(0)[_position(node, 1, len(node.sequence(0)), 0)]


@converts("SequenceInsert")
def insert(node: Node) -> list[Value]:
    tensors = list(node.sequence(0))
    tensors.insert(_position(node, 2, len(tensors), len(tensors), past_end=True), node[1])
    return [tensors]


@converts("SequenceErase")
def erase(node: Node) -> list[Value]:
    tensors = list(node.sequence(0))
    del tensors[_position(node, 1, len(tensors), -1)]
    return [tensors]


@converts("ConcatFromSequence")
def concat(node: Node) -> Tensor:
    tensors, stacks = node.sequence(0), node.flag("new_axis")
    axis = from_front(node.required("axis"), tensors[0].rank + stacks)
    return node.builder.stack(tensors, axis) if stacks else node.builder.concat(tensors, axis)


@converts("SplitToSequence")
def split(node: Node) -> list[Value]:
    x, axis, keeps_axis = node[0], node.axis(0), node.flag("keepdims", True)
    if node.optional(1) is None and not keeps_axis:
        return [x.unstack(axis)]
    total, sizes = x.shape[axis], node.integers("split", 1) or [1]
    if node.optional(1) is None or node[1].rank == 0:
        checked_pieces(len(starts := range(0, total, positive(sizes[0], "the size of a piece"))))
        sizes = [min(sizes[0], total - start) for start in starts]
    return [arranging.split(x, axis, sizes)]


@converts("Optional")
def optional(node: Node) -> list[Value]:
    node.ignore("type")
    return node.values or [None]


@converts("OptionalHasElement")
def has_element(node: Node) -> Tensor:
    return node.builder.constant(any(value is not None for value in node.values))


@converts("OptionalGetElement")
def get_element(node: Node) -> list[Value]:
    if not node.values or node.values[0] is None:
        raise ModelError("the optional holds nothing")
    return node.values
