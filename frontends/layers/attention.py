"""Attention over several heads, with operands of shape `[batch, heads, rows, n]`."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from ...dialects import graph
from ...dialects.graph import Tensor
from ...support.sizes import is_open, minimum, same
from ..converting import from_front, positive, with_rank


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, rows, width = with_rank(x, 3, "an operand with its heads joined").shape
    depth = width // positive(heads, "the number of heads")
    return x.reshape([batch, rows, heads, depth]).move_axis(2, 1)


def join_heads(x: Tensor) -> Tensor:
    batch, heads, rows, width = x.shape
    return x.move_axis(1, 2).reshape([batch, rows, heads * width])


def repeat_heads(x: Tensor, heads: int) -> Tensor:
    """For keys and values that several heads share."""
    batch, own, rows, width = x.shape
    positive(own, "the number of key heads")
    if is_open([own, heads]) and not same(own, heads):
        return x.gather(x.builder.iota([heads], 0) / (heads // own), axis=1)
    repeated = x.broadcast([batch, own, heads // own, rows, width], [0, 1, 3, 4])
    return x if own == heads else repeated.reshape([batch, heads, rows, width])


def with_past(past: Tensor | None, x: Tensor) -> Tensor:
    return x if past is None else x.builder.concat([past, x], 2)


def resized(x: Tensor, axis: int, size: int, fill: float = 0) -> Tensor:
    """Cut, or padded at its end."""
    axis, widths = from_front(axis, x.rank), [(0, 0)] * x.rank
    kept = minimum(size, x.shape[axis])
    widths[axis] = (0, size - kept)
    return x.narrow(axis, 0, kept).pad(widths, fill)


def key_positions(key: Tensor) -> Tensor:
    return key.builder.iota([key.shape[2]], 0)


def rows_from(x: Tensor, first: Tensor, count: int) -> Tensor:
    """`count` rows from `first`, which is data, one for each of the batch. Zeros lie around `x`."""
    b, (batch, _, rows, _) = x.builder, x.shape
    wanted = b.iota([batch, count], 1) + first.reshape([-1, 1])
    taken = x.move_axis(2, 1).gather(b.iota([batch, count], 0), wanted.clamp(0, rows - 1))
    return ((wanted >= 0) & (wanted < rows)).unsqueeze([2, 3]).select(taken, 0).move_axis(1, 2)


def written_at(buffer: Tensor, x: Tensor, start: Tensor) -> Tensor:
    """The rows of `buffer` before `start`, then those of `x`, and zeros to fill the buffer."""
    is_past = key_positions(buffer).unsqueeze([1]) < start.reshape([-1, 1, 1, 1])
    return is_past.select(buffer, rows_from(x, -start, buffer.shape[2]))


def rotated(x: Tensor, cos: Tensor, sin: Tensor, is_interleaved: bool) -> Tensor:
    """A rotary embedding, for angles of shape `[batch, rows, pairs]`. Further channels stay."""
    size, pair_axis = 2 * cos.shape[2], 4 if is_interleaved else 3
    wide, pair_shape = x.widened(), (size // 2, 2) if is_interleaved else (2, size // 2)
    cos, sin = (table.cast(wide.dtype).unsqueeze([1]) for table in (cos, sin))
    pairs = wide.narrow(3, 0, size).reshape([*x.shape[:3], *pair_shape])
    real, imaginary = pairs.unstack(pair_axis)
    turned = x.builder.stack(
        [cos * real - sin * imaginary, sin * real + cos * imaginary], pair_axis
    )
    pieces = [turned.reshape([*x.shape[:3], size]), wide.narrow(3, size, x.shape[3] - size)]
    return x.builder.concat(pieces, 3).cast(x.dtype)


def distances(query: Tensor, key: Tensor, first_query: Tensor | int) -> Tensor:
    """How far each key lies before each query."""
    rows, columns = (query.builder.iota([query.shape[2], key.shape[2]], axis) for axis in range(2))
    return rows - columns + first_query


def as_bias(keep: Tensor, like: Tensor, masked: float = -math.inf) -> Tensor:
    return keep.select(like.builder.constant(0, like.dtype), masked)


def usually_scaled(query: Tensor) -> tuple[Tensor, float]:
    """A query and a scale that together divide by the root of the depth, which may be open."""
    if not is_open([depth := query.shape[3]]):
        return query, max(depth, 1) ** -0.5
    return query * query.builder.constant(depth, query.dtype).apply(graph.RsqrtOp), 1.0


def attend(
    query: Tensor, key: Tensor, value: Tensor, scale: float, biases: Sequence[Tensor]
) -> Tensor:
    """A row that is all masked gives zeros."""
    key, value = (repeat_heads(x, query.shape[1]) for x in (key, value))
    shape = (*query.shape[:-1], key.shape[2])
    mask = reduce(Tensor.__add__, biases).broadcast_to(shape).value if biases else None
    return query.apply(
        graph.AttentionOp, key.value, value.value, mask, scale, zero_nan_rows=bool(biases)
    )


class Steps(NamedTuple):
    """What attention computes on its way, in float32 for the half types."""

    scores: Tensor
    capped: Tensor
    masked: Tensor
    weights: Tensor
    result: Tensor


def attend_in_steps(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
    biases: Sequence[Tensor],
    softcap: float = 0,
    sinks: Tensor | None = None,
) -> Steps:
    """For what `graph.attention` lacks. A head's sink is a score that has no key or value."""
    query, key, value = (repeat_heads(x.widened(), query.shape[1]) for x in (query, key, value))
    scores = query.apply(graph.DotOp, key.value, transpose_rhs=True) * scale
    capped = (scores / softcap).apply(graph.TanhOp) * softcap if softcap > 0 else scores
    masked = reduce(Tensor.__add__, map(Tensor.widened, biases), capped)
    if sinks is None:
        weights = masked.apply(graph.SoftmaxOp, 3)
    else:
        column = sinks.cast(masked.dtype).reshape([-1, 1, 1]).broadcast_to([*masked.shape[:3], 1])
        weights = query.builder.concat([masked, column], 3).apply(graph.SoftmaxOp, 3)
        weights = weights.narrow(3, 0, key.shape[2])
    weights = masked.reduce("max", [3], keep_axes=True).compare("eq", -math.inf).select(0, weights)
    return Steps(scores, capped, masked, weights, weights @ value)
