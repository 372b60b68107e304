"""Operators that make tensors, or rearrange them in a way that is fixed at compile time."""

import math

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.limits import checked_pieces
from ....support.sizes import Size, Span, is_open, required, same
from ...converting import from_front, matched, positive, single, with_least_rank, with_rank
from ...layers import arranging
from ...layers.counts import value_if_fixed
from ..node import Node, converts
from ..reading import array_from_tf


@converts("Const")
def constant(node: Node) -> Tensor:
    return node.builder.constant(array_from_tf(node.required("value", "tensor")))


@converts("Shape", "ShapeN", "Size", "Rank")
def shape(node: Node) -> list[Tensor]:
    facts = [{"Size": x.spec.size, "Rank": x.rank}.get(node.op_type, x.shape) for x in node.inputs]
    return [node.builder.constant(fact, node.dtype("out_type", DType.INT32)) for fact in facts]


@converts("Fill")
def fill(node: Node) -> Tensor:
    return node[1].broadcast_to(node.sizes(0))


@converts("ZerosLike", "OnesLike")
def filled_like(node: Node) -> Tensor:
    return node.builder.full(node[0].shape, node.op_type == "OnesLike", node[0].dtype)


@converts("Range")
def arange(node: Node) -> Tensor:
    """Floats are counted in their own type, in which 0.3 / 0.1 is 3."""
    dtype, b = node[0].dtype, node.builder
    start, limit, delta = (value_if_fixed(b, node[position]) for position in range(3))
    if delta is not None and single(delta, "its step") == 0:
        raise ModelError("its step is 0")
    if start is None or limit is None or delta is None:
        return arranging.arange_of(b, node[0], node[1], node[2])
    first, end = single(start, "its start"), single(limit, "its limit")
    if not dtype.is_float:
        return arranging.arange(b, first, end, delta.item(), dtype)
    with np.errstate(all="ignore"):
        steps = ((limit - start) / delta).item()
    return arranging.progression(b, first, delta.item(), steps, dtype)


@converts("Reshape")
def reshape(node: Node) -> Tensor:
    """Beside a size of 0, a -1 stands for what the sizes that are not 0 leave."""
    x, sizes = node[0], node.sizes(1)
    if any(same(size, 0) for size in sizes) and sizes.count(-1) == 1:
        sizes[sizes.index(-1)] = math.prod(filter(None, x.shape)) // -math.prod(filter(None, sizes))
    return x.reshape(sizes)


@converts("ExpandDims")
def expand_dims(node: Node) -> Tensor:
    return node[0].unsqueeze([node.axis(1, node[0].rank + 1)])


@converts("Squeeze")
def squeeze(node: Node) -> Tensor:
    return arranging.squeeze(node[0], node.attribute("squeeze_dims", list[int]()) or None)


@converts("Transpose", "ConjugateTranspose")
def transpose(node: Node) -> Tensor:
    return node[0].transpose(from_front(axis, node[0].rank) for axis in node.integers(1))


@converts("BroadcastTo")
def broadcast_to(node: Node) -> Tensor:
    return node[0].broadcast_to(node.sizes(1))


@converts("Tile")
def tile(node: Node) -> Tensor:
    return arranging.tile(node[0], node.sizes(1))


@converts("ReverseV2")
def reverse(node: Node) -> Tensor:
    return node[0].reverse(from_front(axis, node[0].rank) for axis in node.integers(1))


@converts("Concat", "ConcatV2")
def concat(node: Node) -> Tensor:
    axis, pieces = (0, node.inputs[1:]) if node.op_type == "Concat" else (-1, node.inputs[:-1])
    return node.builder.concat(pieces, node.axis(axis, pieces[0].rank))


@converts("Pack")
def pack(node: Node) -> Tensor:
    return node.builder.stack(node.inputs, from_front(node.attribute("axis", 0), node[0].rank + 1))


@converts("Unpack")
def unpack(node: Node) -> list[Tensor]:
    x, axis = node[0], from_front(node.attribute("axis", 0), node[0].rank)
    if is_open([x.shape[axis]]):
        return arranging.unstacked(x, axis, node.required("num", "i"))
    return _as_many_as(node, "num", x.unstack(axis))


def _as_many_as(node: Node, attribute: str, pieces: list[Tensor]) -> list[Tensor]:
    if (count := node.attribute(attribute, len(pieces))) != len(pieces):
        raise ModelError(f"attribute {attribute!r} is {count}, but there are {len(pieces)} pieces")
    return pieces


@converts("Split")
def split(node: Node) -> list[Tensor]:
    x, axis, count = node[1], node.axis(0, node[1].rank), node.required("num_split", "i")
    size = x.shape[axis] // positive(count, "num_split")
    return arranging.split(x, axis, [size] * checked_pieces(count))


@converts("SplitV")
def split_unevenly(node: Node) -> list[Tensor]:
    x, axis, sizes = node[0], node.axis(2), node.integers(1)
    sizes = [x.shape[axis] - sum(sizes) - 1 if same(n, -1) else n for n in sizes]
    return _as_many_as(node, "num_split", arranging.split(x, axis, sizes))


@converts("Slice")
def slice_(node: Node) -> Tensor:
    bounds = matched(starts=node.integers(1), sizes=node.sizes(2), axes=node[0].shape)
    return node[0].slice(
        [Span.between(start, whole if same(n, -1) else start + n) for start, n, whole in bounds]
    )


@converts("StridedSlice")
def strided_slice(node: Node) -> Tensor:
    """Bit `i` of each mask speaks of entry `i`, as in a NumPy subscript."""
    entries = matched(starts=node.integers(1), ends=node.integers(2), strides=node.integers(3))
    kinds = "begin", "end", "ellipsis", "new_axis", "shrink_axis"
    masks = {kind: node.attribute(f"{kind}_mask", 0) for kind in kinds}

    def has(mask: str, entry: int) -> bool:
        return bool(masks[mask] >> entry & 1)

    sizes, spans, shape = list(node[0].shape), list[Span](), list[int]()
    for entry, (begin, end, step) in enumerate(entries):
        if has("ellipsis", entry):
            later = sum(not has("new_axis", other) for other in range(entry + 1, len(entries)))
            skipped, sizes = sizes[: len(sizes) - later], sizes[len(sizes) - later :]
            spans, shape = [*spans, *(Span(0, size) for size in skipped)], shape + skipped
        elif has("new_axis", entry):
            shape.append(1)
        elif not sizes:
            raise ModelError(f"it slices more axes than the {node[0].rank} of its input")
        elif has("shrink_axis", entry):
            spans.append(Span(_position(begin, sizes.pop(0)), 1))
        else:
            start, stop = None if has("begin", entry) else begin, None if has("end", entry) else end
            spans.append(Span.sliced(sizes.pop(0), start, stop, step))
            shape.append(spans[-1].count)
    return node[0].slice([*spans, *(Span(0, size) for size in sizes)]).reshape(shape + sizes)


def _position(index: Size, size: Size) -> Size:
    position = index if index >= 0 else index + size
    with required():
        fits = 0 <= position < size
    if not fits:
        raise ModelError(f"index {index} is outside an axis of {size}")
    return position


def _pairs(node: Node, position: int) -> list[tuple[int, int]]:
    values = node.integers(position)
    return matched(befores=values[::2], afters=values[1::2])


@converts("Pad", "PadV2")
def pad(node: Node) -> Tensor:
    return node[0].pad(_pairs(node, 1), node[2] if node.op_type == "PadV2" else 0)


@converts("MirrorPad")
def mirror_pad(node: Node) -> Tensor:
    x = node[0]
    if node.choice("mode", ("REFLECT", "SYMMETRIC")) == "REFLECT":
        return x.pad(_pairs(node, 1), mode="reflect")
    for axis, (low, high) in enumerate(_pairs(node, 1)):
        before, after = x.narrow(axis, 0, low), x.narrow(axis, x.shape[axis] - high, high)
        x = node.builder.concat([before.reverse([axis]), x, after.reverse([axis])], axis)
    return x


@converts("DepthToSpace", "SpaceToDepth")
def move_blocks(node: Node) -> Tensor:
    move = arranging.depth_to_space if node.op_type == "DepthToSpace" else arranging.space_to_depth
    x = with_rank(node[0], 4).move_axis(node.channel_axis, 1)
    (size,) = _block([node.required("block_size", "i")])
    return move(x, size).move_axis(1, node.channel_axis)


def _block(sizes: list[int]) -> list[int]:
    if not is_open(sizes) and min(sizes, default=1) < 1:
        raise ModelError(f"a block's sizes should be positive, not {sizes}")
    return sizes


@converts("SpaceToBatchND")
def space_to_batch(node: Node) -> Tensor:
    block = _block(node.integers(1))
    rest = node[0].rank - 1 - len(block)
    x = node[0].pad([(0, 0), *_pairs(node, 2), *[(0, 0)] * rest])
    coarse = [size // step for size, step in zip(x.shape[1:], block)]
    trailing, count = x.shape[1 + len(block) :], 2 * len(block)
    x = x.reshape([x.shape[0], *(n for pair in zip(coarse, block) for n in pair), *trailing])
    order = [*range(2, count + 1, 2), 0, *range(1, count, 2), *range(count + 1, x.rank)]
    return x.transpose(order).reshape([x.shape[0] * math.prod(block), *coarse, *trailing])


@converts("BatchToSpaceND")
def batch_to_space(node: Node) -> Tensor:
    block, count = _block(node.integers(1)), node[1].spec.size
    with_least_rank(node[0], 1 + count)
    x = node[0].reshape([*block, node[0].shape[0] // math.prod(block), *node[0].shape[1:]])
    pairs = [axis for n in range(count) for axis in (count + 1 + n, n)]
    x = x.transpose([count, *pairs, *range(2 * count + 1, x.rank)])
    fine = [size * step for size, step in zip(node[0].shape[1:], block)]
    x = x.reshape([x.shape[0], *fine, *node[0].shape[1 + count :]])
    crops = [(-low, -high) for low, high in _pairs(node, 2)]
    return x.pad([(0, 0), *crops, *[(0, 0)] * (x.rank - 1 - count)])
