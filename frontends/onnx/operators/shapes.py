"""Operators that rearrange elements in a way that is fixed at compile time."""

import math

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.errors import ModelError
from ....support.sizes import Dim, Span, maximum, minimum, required, same
from ...converting import from_front, matched, with_length
from ...layers import arranging
from ..node import Node, converts


def _needed(node: Node, name: str, position: int) -> list[int]:
    if (values := node.integers(name, position)) is None:
        raise ModelError(f"{name!r} is missing")
    return values


@converts("Reshape")
def reshape(node: Node) -> Tensor:
    x, shape = node[0], node.sizes(1) if node.optional(1) else _needed(node, "shape", 1)
    if not node.flag("allowzero"):
        shape = [_unless_zero(size, x, axis) for axis, size in enumerate(shape)]
    return x.reshape(shape)


def _unless_zero(size: int, x: Tensor, axis: int) -> int:
    """A zero stands for the input's own size, so an open one may be zero only if it is that."""
    if isinstance(size, Dim) and not (axis < x.rank and same(size, x.shape[axis])):
        with required():
            return size or x.shape[from_front(axis, x.rank)]
    return x.shape[from_front(axis, x.rank)] if same(size, 0) else size


@converts("Flatten")
def flatten(node: Node) -> Tensor:
    x, axis = node[0], node.attribute("axis", 1)
    axis = axis if axis == x.rank else from_front(axis, x.rank)
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze")
def squeeze(node: Node) -> Tensor:
    return arranging.squeeze(node[0], node.integers("axes", 1))


@converts("Unsqueeze")
def unsqueeze(node: Node) -> Tensor:
    x, axes = node[0], _needed(node, "axes", 1)
    return x.unsqueeze(from_front(axis, x.rank + len(axes)) for axis in axes)


@converts("Transpose")
def transpose(node: Node) -> Tensor:
    return node[0].transpose(node.attribute("perm", list(range(node[0].rank))[::-1]))


@converts("Expand")
def expand(node: Node) -> Tensor:
    shape = tuple(node.sizes(1))
    return node[0].broadcast_to(graph.broadcast_shapes(node[0].shape, shape))


@converts("Tile")
def tile(node: Node) -> Tensor:
    return arranging.tile(node[0], node.sizes(1))


@converts("Concat")
def concat(node: Node) -> Tensor:
    return node.builder.concat(node.inputs, node.axis(0))


@converts("Split")
def split(node: Node) -> list[Tensor]:
    x, axis, sizes = node[0], node.axis(0), node.integers("split", 1)
    total, pieces = x.shape[axis], len(node.outputs)
    node.expect("num_outputs", pieces)
    if not sizes:
        each = -(-total // pieces)
        sizes = [maximum(0, minimum(each, total - each * piece)) for piece in range(pieces)]
    return arranging.split(x, axis, sizes)


@converts("Slice", "DynamicSlice")
def slice_(node: Node) -> Tensor:
    x, starts, ends = node[0], _needed(node, "starts", 1), _needed(node, "ends", 2)
    axes = node.integers("axes", 3) or range(len(starts))
    steps = node.integers("steps", 4) or [1] * len(starts)
    spans = x.spans
    for axis, start, end, step in matched(axes=axes, starts=starts, ends=ends, steps=steps):
        axis = from_front(axis, x.rank)
        # Unlike in Python, a backward slice that starts before the axis still takes element 0.
        start = maximum(start + x.shape[axis], 0) if step < 0 and start < 0 else start
        spans[axis] = Span.sliced(x.shape[axis], start, end, step)
    return x.slice(spans)


@converts("Pad")
def pad(node: Node) -> Tensor:
    x, pads = node[0], _needed(node, "pads", 1)
    axes = node.integers("axes", 3) or range(x.rank)
    widths = [(0, 0)] * x.rank
    for axis, low, high in zip(axes, with_length(pads, 2 * len(axes), "pads"), pads[len(axes) :]):
        widths[from_front(axis, x.rank)] = (low, high)
    given = node.optional(2)
    value = given.reshape([]) if given and given.spec.size else node.attribute("value", 0.0)
    mode = node.choice("mode", "constant", "edge", "reflect", "wrap")
    if mode != "constant":  # what is cropped must not be copied
        x = x.pad([(minimum(low, 0), minimum(high, 0)) for low, high in widths])
        widths = [(maximum(low, 0), maximum(high, 0)) for low, high in widths]
    return x.pad(widths, value, mode)


@converts("DepthToSpace", "SpaceToDepth")
def move_blocks(node: Node) -> Tensor:
    move = arranging.depth_to_space if node.op_type == "DepthToSpace" else arranging.space_to_depth
    return move(node[0], node.required("blocksize"), node.choice("mode", "DCR", "CRD") == "CRD")
