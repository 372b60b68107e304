"""Attention and MultiHeadAttention, with their quantised, packed and decoding forms."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from .....support.errors import ModelError
from .....support.sizes import example, required, same, same_shape
from ....converting import positive, with_rank
from ....layers import attention as heads
from ....layers.counts import count_of
from ...node import Node
from ..quantized import multiplied
from .common import converts, plus
from .packing import with_padding, without_padding

_ROTARY_BASE = 10000


class Past(NamedTuple):
    """The keys and values of earlier steps."""

    key: Tensor
    value: Tensor
    length: Tensor | None = None
    """How many rows are in use, if these are buffers that the present shares."""
    beams: Tensor | None = None
    """For each beam of each sequence, the beam that holds each of its rows."""


class Attended(NamedTuple):
    result: Tensor
    key: Tensor
    value: Tensor
    scores: Tensor


@converts("Attention", "DecoderMaskedSelfAttention")
def attention(node: Node) -> list[Tensor]:
    length = node[6] if node.flag("past_present_share_buffer") else None
    past = _stacked_past(node.optional(4), length, node.optional(8))
    joined = plus(node[0] @ node[1], node.optional(2))
    return _self_attention(node, joined, node.optional(3), node.optional(5), past)


@converts("QAttention")
def quantized_attention(node: Node) -> list[Tensor]:
    node.expect("past_present_share_buffer", 0)  # it has no input for the length
    sums = multiplied(node[0], node.optional(6), node[1], node.optional(7)).cast(DType.FLOAT32)
    joined = plus(sums * (node[3].widened() * node[4].widened()), node[2]).cast(node[2].dtype)
    return _self_attention(node, joined, node.optional(5), None, _stacked_past(node.optional(8)))


@converts("PackedAttention")
def packed_attention(node: Node) -> Tensor:
    joined = with_padding(plus(node[0] @ node[1], node[2]), node[3])
    result, *_ = _self_attention(node, joined, _lengths(node[4]), node.optional(5), None)
    return without_padding(result, node[3], node[0].shape[0])


@converts("MultiHeadAttention")
def multi_head_attention(node: Node) -> Sequence[Tensor]:
    parts = _heads_of(node, [node.optional(n) for n in range(3)], node.optional(3))
    key, past = node.optional(6), None
    if key is not None:
        past = Past(*_caches(key, node[7]), node.optional(8), node.optional(9))
    return _attend(node, parts, node.optional(4), node.optional(5), past)


@converts("DecoderMaskedMultiHeadAttention")
def decoder_masked_multi_head_attention(node: Node) -> Sequence[Tensor]:
    node.ignore("output_qk")  # the outputs say so too
    parts = _heads_of(node, [node.optional(n) for n in range(3)], node.optional(10))
    length = node.optional(7) if node.flag("past_present_share_buffer") else None
    key, past = node.optional(5), None
    if key is not None:
        past = Past(*_caches(key, node[6]), length, node.optional(9))
    return _attend(node, parts, node.optional(3), node.optional(4), past)


@converts("PackedMultiHeadAttention")
def packed_multi_head_attention(node: Node) -> Tensor:
    given = [x and with_padding(x, node[4]) for x in map(node.optional, range(3))]
    parts = _heads_of(node, given, node.optional(3))
    attended = _attend(node, parts, _lengths(node[5]), node.optional(6), None)
    return without_padding(attended.result, node[4], node[0].shape[0])


def _lengths(starts: Tensor) -> Tensor:
    batch = with_rank(starts, 1, "the starts of the sequences").shape[0] - 1
    return starts.narrow(0, 1, batch) - starts.narrow(0, 0, batch)


def _stacked_past(
    both: Tensor | None, length: Tensor | None = None, beams: Tensor | None = None
) -> Past | None:
    return both and Past(*_caches(both.take(0, 0), both.take(0, 1)), length, beams)


def _caches(key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    return with_rank(key, 4, "the past keys"), with_rank(value, 4, "the past values")


def _split_projections(node: Node, joined: Tensor) -> list[Tensor]:
    """The heads of a query, a key and a value that lie side by side."""
    channels = with_rank(joined, 3, "the projected input").shape[2]
    sizes = node.attribute("qkv_hidden_sizes", [channels // 3] * 3)
    if len(sizes) != 3 or sum(sizes) != channels:
        raise ModelError(f"{channels} channels cannot hold a query, key and value of {sizes}")
    return [
        heads.split_heads(joined.narrow(2, sum(sizes[:part]), size), node.required("num_heads"))
        for part, size in enumerate(sizes)
    ]


def _self_attention(
    node: Node, joined: Tensor, mask: Tensor | None, bias: Tensor | None, past: Past | None
) -> list[Tensor]:
    query, key, value = _split_projections(node, joined)
    size = node.attribute("rotary_embedding_dim", 0) or query.shape[3]
    if node.flag("do_rotary"):
        query, key = (_rotated(x, size, _first_position(past)) for x in (query, key))
    result, key, value, _ = _attend(node, [query, key, value], mask, bias, past)
    return [result, node.builder.stack([key, value], 0)] if node.wants(1) else [result]


def _rotated(x: Tensor, size: int, first: Tensor | int) -> Tensor:
    """As in GPT-NeoX, whose frequencies need no table."""
    positions = (x.builder.iota([1, x.shape[2], 1], 1) + first).cast(DType.FLOAT32)
    angles = positions * _ROTARY_BASE ** (-np.arange(0, size, 2) / size)
    return heads.rotated(x, angles.apply(graph.CosOp), angles.apply(graph.SinOp), False)


def _heads_of(node: Node, inputs: Sequence[Tensor | None], bias: Tensor | None) -> list[Tensor]:
    """The last input may hold the rest too. One that already has its heads has its bias."""
    given = [x for x in inputs if x is not None]
    if len(given) == 1 and given[0].rank == 3:
        return _split_projections(node, plus(given[0], bias))
    if given and given[-1].rank == 5:
        given[-1:] = [heads.join_heads(x.move_axis(2, 1)) for x in given[-1].unstack(3)]
    if len(given) != 3:
        raise ModelError("its inputs should hold a query, a key and a value")
    start, parts = 0, list[Tensor]()
    for x in given:
        if x.rank == 3:
            own = bias and bias.narrow(0, start, x.shape[2])
            start += x.shape[2]
            x = heads.split_heads(plus(x, own), node.required("num_heads"))
        parts.append(with_rank(x, 4, "an input that has its heads"))
    return parts


def _first_position(past: Past | None) -> Tensor | int:
    if past is None:
        return 0
    return past.length.cast(DType.INT64).reshape([]) if past.length else past.key.shape[2]


def _attend(
    node: Node, parts: Sequence[Tensor], mask: Tensor | None, bias: Tensor | None, past: Past | None
) -> Attended:
    query, *new = parts
    first = _first_position(past)
    key, value = seen = _after(past, *new)
    if past and past.beams and isinstance(first, Tensor):
        seen = _from_beams(key, past.beams, first), _from_beams(value, past.beams, first)
    scale = node.attribute("scale", 0.0) or positive(query.shape[3], "the size of a head") ** -0.5
    end, wide = first + new[0].shape[2], query.widened() if node.wants(3) else query
    if bias is not None and isinstance(end, Tensor):
        bias = heads.resized(bias, -1, key.shape[2])
    biases = [*filter(None, [bias]), *_masks(node, mask, wide, key, first, end)]
    if not node.wants(3):
        result = heads.attend(query, *seen, scale, biases)
        return Attended(heads.join_heads(result), key, value, query)
    steps = heads.attend_in_steps(query, *seen, scale, biases)
    total = count_of(node.builder, end) if isinstance(end, Tensor) else end
    scores = steps.masked.narrow(3, 0, total).maximum(-wide.dtype.limits.largest)
    result = heads.join_heads(steps.result)
    return Attended(result.cast(query.dtype), key, value, scores.cast(query.dtype))


def _after(past: Past | None, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    if past is None:
        return key, value
    if isinstance(first := _first_position(past), Tensor):
        return heads.written_at(past.key, key, first), heads.written_at(past.value, value, first)
    return heads.with_past(past.key, key), heads.with_past(past.value, value)


def _masks(
    node: Node,
    mask: Tensor | None,
    query: Tensor,
    key: Tensor,
    first: Tensor | int,
    end: Tensor | int,
) -> Iterator[Tensor]:
    """As biases. The new keys are those from `first` to `end`."""
    masked = max(node.attribute("mask_filter_value", -10000.0), -query.dtype.limits.largest)
    if mask is not None and not same_shape(
        mask.shape[1:], [1]
    ):  # one for all keys would change nothing
        yield heads.as_bias(kept_keys(mask, query, key, first), query, masked)
    if isinstance(end, Tensor):
        yield heads.as_bias(heads.key_positions(key) < end, query)
    if node.flag("unidirectional"):
        kept, queries = heads.distances(query, key, first) >= 0, query.shape[2]
        # onnxruntime hides no new key from the last query.
        if isinstance(first, Tensor) or isinstance(end, Tensor) or not same(first + queries, end):
            kept |= node.builder.iota(kept.shape, 0).compare("eq", queries - 1)
        yield heads.as_bias(kept, query)


def _from_beams(buffer: Tensor, beams: Tensor, length: Tensor) -> Tensor:
    """Each of the first `length` rows comes from the beam that wrote it."""
    shape, width = (buffer.shape[0], buffer.shape[2]), with_rank(beams, 3, "the beams").shape[1]
    own, rows = (buffer.builder.iota(shape, axis) for axis in range(2))
    sources = (rows < length).select(
        own / width * width + beams.cast(own.dtype).reshape(shape), own
    )
    return buffer.move_axis(2, 1).gather(sources, rows).move_axis(1, 2)


def kept_keys(mask: Tensor, query: Tensor, key: Tensor, first: Tensor | int = 0) -> Tensor:
    """A mask has ones for the keys that count, or else their ends and perhaps their starts."""
    (batch, _, queries, _), keys = query.shape, key.shape[2]
    if mask.rank == 4:  # for all positions that there may be
        mask = mask.take(1, 0).gather(mask.builder.iota([queries], 0) + first, axis=1)
        mask = mask.narrow(2, 0, keys)
    if mask.rank in (2, 3):
        mask = heads.resized(mask, -1, keys) if isinstance(first, Tensor) else mask
        return (mask > 0).unsqueeze([1] if mask.rank == 3 else [1, 2])
    lengths = batch, 2 * batch, 3 * batch + 2
    length = next((n for n in lengths if example(n) == example(mask.spec.size)), batch)
    with required():
        fits = mask.shape == (length,)
    if not fits:
        raise ModelError(f"a mask of shape {list(mask.shape)} is not supported")
    positions, limits = mask.builder.iota([keys], 0, mask.dtype), mask.unsqueeze([1, 2, 3])
    kept = positions < limits.narrow(0, 0, batch)
    return kept & (positions >= limits.narrow(0, batch, batch)) if same(length, 2 * batch) else kept
