"""Operators that rearrange elements in a way that is fixed at compile time."""

import math
from itertools import accumulate

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.errors import ModelError
from ..node import Node, converts, from_front


def _needed(node: Node, name: str, position: int) -> list[int]:
    if (values := node.integers(name, position)) is None:
        raise ModelError(f"{name!r} is missing")
    return values


@converts("Reshape")
def reshape(node: Node) -> Tensor:
    x, shape = node[0], _needed(node, "shape", 1)
    if not node.flag("allowzero"):
        shape = [size or x.shape[axis] for axis, size in enumerate(shape)]
    return x.reshape(shape)


@converts("Flatten")
def flatten(node: Node) -> Tensor:
    x, axis = node[0], node.attribute("axis", 1)
    return x.reshape([math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])


@converts("Squeeze")
def squeeze(node: Node) -> Tensor:
    x, axes = node[0], node.integers("axes", 1)
    if axes is None:
        return x.reshape([size for size in x.shape if size != 1])
    return x.reshape(graph.without_axes(x.shape, [from_front(axis, x.rank) for axis in axes]))


@converts("Unsqueeze")
def unsqueeze(node: Node) -> Tensor:
    x, axes = node[0], _needed(node, "axes", 1)
    return x.unsqueeze(from_front(axis, x.rank + len(axes)) for axis in axes)


@converts("Transpose")
def transpose(node: Node) -> Tensor:
    return node[0].transpose(node.attribute("perm", list(range(node[0].rank))[::-1]))


@converts("Expand")
def expand(node: Node) -> Tensor:
    shape = tuple(_needed(node, "shape", 1))
    return node[0].broadcast_to(graph.broadcast_shapes(node[0].shape, shape))


@converts("Tile")
def tile(node: Node) -> Tensor:
    x = node[0]
    pairs = list(zip(_needed(node, "repeats", 1), x.shape, strict=True))
    repeated = x.broadcast([size for pair in pairs for size in pair], range(1, 2 * x.rank, 2))
    return repeated.reshape([math.prod(pair) for pair in pairs])


@converts("Concat")
def concat(node: Node) -> Tensor:
    return node.builder.concat(node.inputs, node.axis(0))


@converts("Split")
def split(node: Node) -> list[Tensor]:
    x, axis, sizes = node[0], node.axis(0), node.integers("split", 1)
    total, pieces = x.shape[axis], len(node.outputs)
    if not sizes:
        each = -(-total // pieces)
        sizes = [max(0, min(each, total - each * piece)) for piece in range(pieces)]
    if sum(sizes) != total or min(sizes) < 0:
        raise ModelError(f"pieces of sizes {sizes} do not make up an axis of {total}")
    return [x.narrow(axis, start, n) for start, n in zip(accumulate(sizes, initial=0), sizes)]


@converts("Slice")
def slice_(node: Node) -> Tensor:
    x, starts, ends = node[0], _needed(node, "starts", 1), _needed(node, "ends", 2)
    axes = node.integers("axes", 3) or range(len(starts))
    steps = node.integers("steps", 4) or [1] * len(starts)
    ranges = [range(size) for size in x.shape]
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        axis = from_front(axis, x.rank)
        # Unlike in Python, a backward slice that starts before the axis still takes element 0.
        ranges[axis] = ranges[axis][max(start, -x.shape[axis]) : end : step]
    return x.slice(ranges)


@converts("Pad")
def pad(node: Node) -> Tensor:
    x, pads = node[0], _needed(node, "pads", 1)
    axes = node.integers("axes", 3) or range(x.rank)
    widths = [(0, 0)] * x.rank
    for axis, low, high in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        widths[from_front(axis, x.rank)] = (low, high)
    given = node.optional(2)
    value = given.reshape([]) if given and given.spec.size else node.attribute("value", 0.0)
    mode = node.choice("mode", "constant", "edge", "reflect", "wrap")
    if mode != "constant":  # what is cropped must not be copied
        x = x.pad([(min(low, 0), min(high, 0)) for low, high in widths])
        widths = [(max(low, 0), max(high, 0)) for low, high in widths]
    return x.pad(widths, value, mode)


@converts("DepthToSpace")
def depth_to_space(node: Node) -> Tensor:
    (batch, depth, height, width), block = node[0].shape, node.required("blocksize")
    channels = depth // block**2
    if node.choice("mode", "DCR", "CRD") == "DCR":
        split, order = [block, block, channels], [0, 3, 4, 1, 5, 2]
    else:
        split, order = [channels, block, block], [0, 1, 4, 2, 5, 3]
    blocks = node[0].reshape([batch, *split, height, width]).transpose(order)
    return blocks.reshape([batch, channels, height * block, width * block])


@converts("SpaceToDepth")
def space_to_depth(node: Node) -> Tensor:
    (batch, channels, height, width), block = node[0].shape, node.required("blocksize")
    order = [0, 3, 5, 1, 2, 4] if node.choice("mode", "DCR", "CRD") == "DCR" else [0, 1, 3, 5, 2, 4]
    rows, columns = height // block, width // block
    blocks = node[0].reshape([batch, channels, rows, block, columns, block]).transpose(order)
    return blocks.reshape([batch, channels * block**2, rows, columns])
