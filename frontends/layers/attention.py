"""Attention over several heads, with operands of shape `[batch, heads, rows, n]`."""

import math
from collections.abc import Sequence
from functools import reduce

from ...dialects import graph
from ...dialects.graph import Tensor


def split_heads(x: Tensor, heads: int) -> Tensor:
    batch, rows, width = x.shape
    return x.reshape([batch, rows, heads, width // heads]).move_axis(2, 1)


def join_heads(x: Tensor) -> Tensor:
    batch, heads, rows, width = x.shape
    return x.move_axis(1, 2).reshape([batch, rows, heads * width])


def repeat_heads(x: Tensor, heads: int) -> Tensor:
    """For keys and values that several heads share."""
    batch, own, rows, width = x.shape
    repeated = x.broadcast([batch, own, heads // own, rows, width], [0, 1, 3, 4])
    return x if own == heads else repeated.reshape([batch, heads, rows, width])


def with_past(past: Tensor | None, x: Tensor) -> Tensor:
    return x if past is None else x.builder.concat([past, x], 2)


def distances(query: Tensor, key: Tensor, first_query: Tensor | int) -> Tensor:
    """How far each key lies before each query."""
    rows, columns = (query.builder.iota([query.shape[2], key.shape[2]], axis) for axis in range(2))
    return rows - columns + first_query


def as_bias(keep: Tensor, like: Tensor, masked: float = -math.inf) -> Tensor:
    return keep.select(like.builder.constant(0, like.dtype), masked)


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
