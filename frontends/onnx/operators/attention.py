"""Attention and rotary embeddings."""

import math
from functools import reduce

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ...layers import attention as heads
from ..node import Node, converts


@converts("Attention")
def attention(node: Node) -> list[Tensor]:
    query, key, value = node[0], node[1], node[2]
    if is_joined := query.rank == 3:
        query = heads.split_heads(query, node.required("q_num_heads"))
        key, value = (heads.split_heads(x, node.required("kv_num_heads")) for x in (key, value))
    key, value = heads.with_past(node.optional(4), key), heads.with_past(node.optional(5), value)
    operands = [x.widened().cast(query.dtype.widened) for x in (query, key, value)]
    biases, scale = _biases(node, *operands[:2]), node.attribute("scale", query.shape[3] ** -0.5)
    if node.attribute("softcap", 0.0) > 0 or node.wants(3):
        result, shown = _step_by_step(node, operands, scale, biases)
    else:
        result, shown = heads.attend(*operands[:3], scale=scale, biases=biases), query
    result = heads.join_heads(result) if is_joined else result
    return [result.cast(query.dtype), key, value, shown.cast(query.dtype)]


def _biases(node: Node, query: Tensor, key: Tensor) -> list[Tensor]:
    biases: list[Tensor] = []
    if (mask := node.optional(3)) is not None:
        mask = heads.as_bias(mask, query) if mask.dtype is DType.BOOL else mask.cast(query.dtype)
        missing = key.shape[2] - mask.shape[-1]
        biases.append(mask.pad([*[(0, 0)] * (mask.rank - 1), (0, missing)], -math.inf))
    past, lengths, keeps = node.optional(4), node.optional(6), list[Tensor]()
    first_query: Tensor | int = past.shape[2] if past else 0
    if lengths is not None:
        lengths = lengths.reshape([-1, 1, 1, 1])
        keeps.append(node.builder.iota([key.shape[2]], 0) < lengths)
        first_query = lengths - query.shape[2]
    distances = heads.distances(query, key, first_query)
    if (left := node.attribute("left_window_size", -1)) >= 0:
        keeps.append(distances <= left)
    if (right := 0 if node.flag("is_causal") else node.attribute("right_window_size", -1)) >= 0:
        keeps.append(distances >= -right)
    return biases + ([heads.as_bias(reduce(Tensor.__and__, keeps), query)] if keeps else [])


def _step_by_step(
    node: Node, operands: list[Tensor], scale: float, biases: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """The result, and the step that the fourth output asks for."""
    query, key, value = (heads.repeat_heads(x, operands[0].shape[1]) for x in operands)
    scores = capped = query.apply(graph.DotOp, key.value, transpose_rhs=True) * scale
    if (cap := node.attribute("softcap", 0.0)) > 0:
        capped = (scores / cap).apply(graph.TanhOp) * cap
    masked = reduce(Tensor.__add__, biases, capped)
    weights = masked.apply(graph.SoftmaxOp, 3)
    weights = masked.reduce("max", [3], keep_axes=True).compare("eq", -math.inf).select(0, weights)
    steps = scores, capped, masked, weights
    return weights @ value, steps[node.attribute("qk_matmul_output_mode", 0)]


@converts("RotaryEmbedding")
def rotary_embedding(node: Node) -> Tensor:
    x, is_joined = node[0].widened(), node[0].rank == 3
    x = heads.split_heads(x, node.required("num_heads")) if is_joined else x
    size, positions = node.attribute("rotary_embedding_dim", 0) or x.shape[3], node.optional(3)
    cos, sin = (
        (table.gather(positions) if positions else table)
        .widened()
        .unsqueeze([1])
        .narrow(3, 0, size // 2)
        for table in (node[1], node[2])
    )
    pair_axis = 4 if node.flag("interleaved") else 3
    pairs = x.narrow(3, 0, size).reshape([*x.shape[:3], *((-1, 2) if pair_axis == 4 else (2, -1))])
    real, imaginary = pairs.unstack(pair_axis)
    turned = [cos * real - sin * imaginary, sin * real + cos * imaginary]
    pieces = node.builder.stack(turned, pair_axis).reshape([*x.shape[:3], size])
    result = node.builder.concat([pieces, x.narrow(3, size, x.shape[3] - size)], 3)
    return (heads.join_heads(result) if is_joined else result).cast(node[0].dtype)
