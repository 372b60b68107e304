"""GroupQueryAttention, whose cache has a length of its own for each sequence of the batch.

The lengths are data. They decide where new rows are written and which keys count, but no shape.
"""

from functools import reduce

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from .....support.errors import ModelError
from ....layers import attention as heads
from ...node import Node
from .common import converts


@converts("GroupQueryAttention")
def group_query_attention(node: Node) -> list[Tensor]:
    query, key, value = _projections(node)
    total = node[5].cast(DType.INT64).reshape([-1]) + 1
    given = node.optional(16)
    first = total - (given.cast(DType.INT64) if given else total.minimum(query.shape[2]))
    query, key = _normalized(node, query, "q", 14), _normalized(node, key, "k", 15)
    query, key = _rotated(node, [query, key], first)
    key, value = (_cached(node, x, node.optional(n), first) for n, x in ((3, key), (4, value)))
    result, scores = _attend(node, query, key, value, first, total)
    return [heads.join_heads(result).cast(query.dtype), key, value, scores.cast(query.dtype)]


def _projections(node: Node) -> list[Tensor]:
    counts = [node.required("num_heads"), *[node.required("kv_num_heads")] * 2]
    if node.optional(1) is not None:
        return [heads.split_heads(node[n], count) for n, count in enumerate(counts)]
    packed = heads.split_heads(node[0], sum(counts))
    return [packed.narrow(1, sum(counts[:n]), count) for n, count in enumerate(counts)]


def _normalized(node: Node, x: Tensor, name: str, position: int) -> Tensor:
    epsilon = node.attribute(f"{name}_norm_epsilon", node.attribute("qk_norm_epsilon", 1e-6))
    if (scale := node.optional(position)) is None:
        return x
    return (x.widened().apply(graph.RmsNormOp, 3, epsilon) * scale.widened()).cast(x.dtype)


def _rotated(node: Node, parts: list[Tensor], first: Tensor) -> list[Tensor]:
    is_interleaved = node.flag("rotary_interleaved")
    if not node.flag("do_rotary"):
        return parts
    rows = node.builder.iota([1, parts[0].shape[2]], 1)
    positions = node.optional(9) or rows + first.unsqueeze([1])
    cos, sin = node[7].gather(positions), node[8].gather(positions)
    return [heads.rotated(x, cos, sin, is_interleaved) for x in parts]


def _cached(node: Node, x: Tensor, past: Tensor | None, first: Tensor) -> Tensor:
    """A past that has room keeps its length, and any other grows to the total."""
    if past is None:
        return x
    length = int(node.builder.value_of(node[6].reshape([]).maximum(past.shape[2])))
    return heads.written_at(heads.resized(past, 2, length), x, first)


def _attend(
    node: Node, query: Tensor, key: Tensor, value: Tensor, first: Tensor, total: Tensor
) -> tuple[Tensor, Tensor]:
    """The result, and the scores that the fourth output asks for."""
    distances = heads.distances(query, key, first.unsqueeze([1, 2, 3]))
    keeps = [heads.key_positions(key) < total.unsqueeze([1, 2, 3])]
    if node.flag("causal", True):
        keeps.append(distances >= 0)
    if (window := node.attribute("local_window_size", -1)) >= 0:
        keeps.append(distances < window)
    kept = reduce(Tensor.__and__, keeps)
    biases = [heads.as_bias(kept, query)]
    if (bias := node.optional(10)) is not None:
        biases.append(heads.resized(bias, -1, key.shape[2]))
    scale = node.attribute("scale", 0.0) or query.shape[3] ** -0.5
    softcap, shown = node.attribute("softcap", 0.0), node.attribute("qk_output", 0)
    sinks = node.optional(11)
    if node.attribute("smooth_softmax", -1) == 1 and sinks is None:
        sinks = node.builder.constant(0, query.dtype)
    if not (softcap > 0 or sinks or node.wants(3)):
        return heads.attend(query, key, value, scale, biases), query
    steps = heads.attend_in_steps(query, key, value, scale, biases, softcap, sinks)
    if not node.wants(3):
        return steps.result, query
    if shown not in (1, 2):
        raise ModelError("its fourth output needs a qk_output of 1 or 2")
    scores = kept.select(steps.masked, 0) if shown == 1 else steps.weights
    return steps.result, scores.narrow(3, 0, int(node.constant(6).item()))
