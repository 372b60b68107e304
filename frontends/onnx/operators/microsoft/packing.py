"""Batches without their padding, as one row for each real token.

Their `offsets`, of shape `[batch, length]`, list the places of the real tokens in the padded batch,
and then those of the padding.
"""

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from ....converting import with_least_rank
from ....layers.counts import count_of
from ...node import Node
from .common import converts


def without_padding(x: Tensor, offsets: Tensor, tokens: int) -> Tensor:
    rows = x.reshape([offsets.spec.size, *x.shape[2:]])
    return rows.gather(offsets.reshape([-1]).narrow(0, 0, tokens))


def with_padding(x: Tensor, offsets: Tensor) -> Tensor:
    tokens, *row = with_least_rank(x, 1).shape
    zeros = x.builder.full([offsets.spec.size, *row], 0, x.dtype)
    rows = zeros.scatter(x, offsets.reshape([-1]).narrow(0, 0, tokens))
    return rows.reshape([*offsets.shape, *row])


@converts("RemovePadding")
def remove_padding(node: Node) -> list[Tensor]:
    b, lengths, shape = node.builder, node[1], node[0].shape[:2]
    is_padding = (b.iota(shape, 1, lengths.dtype) >= lengths.unsqueeze([1])).cast(DType.INT32)
    order = is_padding.reshape([-1]).apply(graph.SortOp, "ascending", 0)
    offsets = order.cast(DType.INT32).reshape(shape)
    tokens = count_of(b, lengths.reduce("add", [0]))
    starts = lengths.pad([(1, 0)]).apply(graph.ScanOp, "add", 0)
    longest = lengths.reduce("max", [0], keep_axes=True)
    return [without_padding(node[0], offsets, tokens), offsets, starts, longest]


@converts("RestorePadding")
def restore_padding(node: Node) -> Tensor:
    return with_padding(node[0], node[1])
