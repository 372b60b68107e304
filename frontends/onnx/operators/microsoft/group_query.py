"""GroupQueryAttention, whose cache has a length of its own for each sequence of the batch.

The lengths are data. They decide where new rows are written and which keys count, but no shape.
"""

from functools import reduce

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.errors import ModelError
from .....support.sizes import same
from ....converting import with_rank
from ....layers import attention as heads
from ....layers.counts import count_of
from ...node import Node
from .cache import Cache, Step, step_of, updated
from .common import converts


@converts("GroupQueryAttention")
def group_query_attention(node: Node) -> list[Tensor]:
    query, key, value = _projections(node)
    step = step_of(node)
    query, key = _normalized(node, query, "q", 14), _normalized(node, key, "k", 15)
    query, key = _rotated(node, [query, key], step)
    keys, values = updated(node, "k", key, step), updated(node, "v", value, step)
    result, scores = _attend(node, query, keys, values.seen, step)
    result, scores = heads.join_heads(result).cast(query.dtype), scores.cast(query.dtype)
    return [result, keys.present, values.present, scores]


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


def _rotated(node: Node, parts: list[Tensor], step: Step) -> list[Tensor]:
    is_interleaved, rows = node.flag("rotary_interleaved"), parts[0].shape[2]
    if not node.flag("do_rotary"):
        return parts
    counted = node.builder.iota([1, rows], 1)
    if (positions := node.optional(9)) is None:
        positions = counted + step.first.unsqueeze([1])
        positions = (positions < step.end.maximum(rows).unsqueeze([1])).select(positions, 0)
    elif node.optional(16) is None:  # a first prompt counts on from the first of them
        is_prompt = node[6].reshape([]).compare("eq", rows)
        positions = is_prompt.select(counted + positions.reshape([-1]).take(0, 0), positions)
    cos, sin = (with_rank(node[n], 2, "each table").gather(positions) for n in (7, 8))
    return [x if same(x.shape[2], 0) else heads.rotated(x, cos, sin, is_interleaved) for x in parts]


def _attend(
    node: Node, query: Tensor, keys: Cache, value: Tensor, step: Step
) -> tuple[Tensor, Tensor]:
    """The result, and the scores that the fourth output asks for."""
    key = keys.seen
    first, end = ((x - keys.origin).unsqueeze([1, 2, 3]) for x in (step.first, step.end))
    distances, keeps = heads.distances(query, key, first), [heads.key_positions(key) < end]
    if node.flag("causal", True):
        keeps.append(distances >= 0)
    if (window := node.attribute("local_window_size", -1)) >= 0:
        keeps.append(distances < window)
    kept = reduce(Tensor.__and__, keeps)
    biases = [heads.as_bias(kept, query)]
    if (bias := node.optional(10)) is not None:
        biases.append(_columns_for(keys, bias))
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
    if shown not in (1, 2) or isinstance(keys.origin, Tensor):
        raise ModelError("its fourth output needs a qk_output of 1 or 2, and a whole cache")
    scores = kept.select(steps.masked, 0) if shown == 1 else steps.weights
    return steps.result, scores.narrow(3, 0, count_of(node.builder, node[6]))


def _columns_for(keys: Cache, bias: Tensor) -> Tensor:
    """A bias has a column for each position, whether or not the cache holds it."""
    batch, _, count, _ = keys.seen.shape
    if not isinstance(keys.origin, Tensor):
        return heads.resized(bias, -1, count)
    columns = bias.broadcast_to([batch, *bias.shape[1:]]).move_axis(3, 2)
    return heads.rows_from(columns, keys.origin, count).move_axis(2, 3)
