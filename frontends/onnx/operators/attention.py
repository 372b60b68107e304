"""Attention and rotary embeddings."""

import math
from functools import reduce

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...converting import with_rank
from ...layers import attention as heads
from ...layers.arranging import of_shape
from ..node import Node, converts


@converts("Attention")
def attention(node: Node) -> list[Tensor]:
    query, key, value = node[0], node[1], node[2]
    if is_joined := query.rank == 3:
        query = heads.split_heads(query, node.required("q_num_heads"))
        key, value = (heads.split_heads(x, node.required("kv_num_heads")) for x in (key, value))
    query, key = with_rank(query, 4, "the queries"), with_rank(key, 4, "the keys")
    value = of_shape(value, [*key.shape[:3], with_rank(value, 4, "the values").shape[3]])
    key, value = heads.with_past(node.optional(4), key), heads.with_past(node.optional(5), value)
    operands = [x.widened().cast(query.dtype.widened) for x in (query, key, value)]
    biases, scale = _biases(node, *operands[:2]), node.attribute("scale", 0.0)
    if not node.has("scale"):
        operands[0], scale = heads.usually_scaled(operands[0])
    softcap, step = node.attribute("softcap", 0.0), node.attribute("qk_matmul_output_mode", 0)
    if step not in range(4):
        raise ModelError(f"qk_matmul_output_mode should be 0, 1, 2 or 3, not {step}")
    if softcap > 0 or node.wants(3):
        *steps, result = heads.attend_in_steps(
            *operands[:3], scale=scale, biases=biases, softcap=softcap
        )
        shown = steps[step]
    else:
        result, shown = heads.attend(*operands[:3], scale=scale, biases=biases), query
    result = heads.join_heads(result) if is_joined else result
    return [result.cast(query.dtype), key, value, shown.cast(query.dtype)]


def _biases(node: Node, query: Tensor, key: Tensor) -> list[Tensor]:
    biases: list[Tensor] = []
    if (mask := node.optional(3)) is not None:
        mask = heads.as_bias(mask, query) if mask.dtype is DType.BOOL else mask.cast(query.dtype)
        biases.append(heads.resized(mask, -1, key.shape[2], -math.inf))
    past, lengths, keeps = node.optional(4), node.optional(6), list[Tensor]()
    first_query: Tensor | int = past.shape[2] if past else 0
    if lengths is not None:
        lengths = lengths.reshape([-1, 1, 1, 1])
        keeps.append(heads.key_positions(key) < lengths)
        first_query = lengths - query.shape[2]
    distances = heads.distances(query, key, first_query)
    if (left := node.attribute("left_window_size", -1)) >= 0:
        keeps.append(distances <= left)
    right = node.attribute("right_window_size", -1)
    if (right := 0 if node.flag("is_causal") else right) >= 0:
        keeps.append(distances >= -right)
    return biases + ([heads.as_bias(reduce(Tensor.__and__, keeps), query)] if keeps else [])


@converts("RotaryEmbedding")
def rotary_embedding(node: Node) -> Tensor:
    x, is_joined = node[0], node[0].rank == 3
    count = node.attribute("num_heads", 0)
    x = heads.split_heads(x, count or node.required("num_heads")) if is_joined else x
    x = with_rank(x, 4)
    size, positions = node.attribute("rotary_embedding_dim", 0) or x.shape[3], node.optional(3)
    cos, sin = (
        with_rank(table.gather(positions) if positions else table, 3, "each table").narrow(
            2, 0, size // 2
        )
        for table in (node[1], node[2])
    )
    result = heads.rotated(x, cos, sin, node.flag("interleaved"))
    return heads.join_heads(result) if is_joined else result
