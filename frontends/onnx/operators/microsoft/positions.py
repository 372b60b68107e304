"""Rotary embeddings, and biases by relative position."""

import math

import numpy as np

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from ....converting import positive, with_rank
from ....layers import attention as heads
from ...node import Node
from .common import converts, plus
from .packing import with_padding


@converts("RotaryEmbedding")
def rotary_embedding(node: Node) -> Tensor:
    node.expect("scale", 1.0)
    node.ignore("is_packed_batching")  # it only lifts a check of the sequence's length
    x, positions, is_joined = node[0], node[1], node[0].rank == 3
    size, count = node.attribute("rotary_embedding_dim", 0), node.attribute("num_heads", 0)
    pairs = size // 2 or with_rank(node[2], 2, "each table").shape[1]
    if is_joined:
        x = heads.split_heads(x, count or x.shape[2] // (2 * pairs))
    if positions.rank < 2:  # where each sequence starts
        positions = node.builder.iota([1, x.shape[2]], 1) + positions.reshape([])
    cos, sin = (table.gather(positions).narrow(2, 0, pairs) for table in (node[2], node[3]))
    result = heads.rotated(x, cos, sin, node.flag("interleaved"))
    return heads.join_heads(result) if is_joined else result


@converts("RelativePositionBias")
def relative_position_bias(node: Node) -> Tensor:
    """T5's buckets. The table is declared as `[buckets, heads]`, but stored the other way round."""
    b, (buckets, count) = node.builder, with_rank(node[0], 2, "the table").shape
    shape = [*(node.integers("query_length", 1) or []), *(node.integers("key_length", 2) or [])]
    ahead, farthest = b.iota(shape, 1) - b.iota(shape, 0), node.required("max_distance")
    if node.flag("is_bidirectional"):
        half = buckets // 2
        chosen = _bucket(abs(ahead), half, farthest) + (ahead > 0).cast(ahead.dtype) * half
    else:
        chosen = _bucket((-ahead).maximum(0), buckets, farthest)
    return node[0].reshape([count, buckets]).gather(chosen, axis=1).unsqueeze([0])


def _bucket(distances: Tensor, buckets: int, farthest: int) -> Tensor:
    """Half of the buckets hold one distance each, and the rest grow geometrically.

    They are looked up, since a device's logarithm could fall on the other side of a boundary.
    """
    exact, farthest = positive(buckets // 2, "half the buckets"), positive(farthest, "max_distance")
    far = np.arange(exact, farthest + 1, dtype=np.float32)
    steps = np.log(far / exact) / np.float32(math.log(farthest / exact)) * (buckets - exact)
    table = np.concatenate([np.arange(exact), np.minimum(exact + steps.astype(int), buckets - 1)])
    return distances.builder.constant(table, DType.INT64).gather(distances.minimum(farthest))


@converts("GatedRelativePositionBias")
def gated_relative_position_bias(node: Node) -> Tensor:
    query = plus(node[0].widened(), node[1])
    if (offsets := node.optional(6)) is not None:
        query = with_padding(query, offsets)
    weights = with_rank(node[3], 2, "the weights").widened()
    logits = plus(heads.split_heads(query, node.required("num_heads")) @ weights, node[4])
    halves = logits.reshape([*logits.shape[:3], 2, logits.shape[3] // 2])
    update, reset = halves.reduce("add", [4], keep_axes=True).apply(graph.SigmoidOp).unstack(3)
    gate = update * (reset * node[5].widened() - 1) + 2
    return (gate * node[2].widened()).cast(node[0].dtype)
