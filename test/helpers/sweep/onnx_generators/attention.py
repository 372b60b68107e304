"""The standard Attention and RotaryEmbedding."""

import numpy as np

from ..onnx_cases import generator, int64


def joined(x):
    """From `[batch, heads, rows, n]` to `[batch, rows, heads * n]`."""
    return x.swapaxes(1, 2).reshape(x.shape[0], x.shape[2], x.shape[1] * x.shape[3])


@generator("Attention", weight=4)
def attention(d):
    dtype, (batch, shared, group), (queries, keys) = (
        d.dtype(),
        d.integers(3, 1, 3),
        d.integers(2, 1, 5),
    )
    size, value_size, past = d.choice(4, 8), d.choice(4, 8), d.option(0, 1, 3)
    shapes = (shared * group, queries, size), (shared, keys, size), (shared, keys, value_size)
    operands, counts = [d.array([batch, *shape], dtype, -1, 1) for shape in shapes], {}
    if d.chance():
        operands = list(map(joined, operands))
        counts = {"q_num_heads": shared * group, "kv_num_heads": shared}
    total, mask = keys + (past or 0), None
    if d.chance(0.6):
        outer = d.broadcastable([batch, shared * group])
        mask = d.array([*outer, queries, total], d.choice(bool, dtype))
    pasts, lengths = [None, None], None
    if past is not None:
        pasts = [d.array([batch, shared, past, n], dtype, -1, 1) for n in (size, value_size)]
    elif d.opset >= 24 and d.chance(0.4):
        lengths = int64(d.integers(batch, 1, keys))
    outputs = [True, past is not None, past is not None, d.chance(0.4)]
    return d.node(
        *(*operands, mask, *pasts, lengths),
        outputs=outputs if outputs[3] else sum(outputs),
        is_causal=d.flag(),
        scale=d.option(0.3),
        softcap=d.option(0.0, 1.5),
        softmax_precision=d.option(1),
        qk_matmul_output_mode=d.option(0, 1, 2, 3),
        left_window_size=d.maybe(d.integer(-1, 3), 0.3) if d.opset >= 25 else None,
        right_window_size=d.maybe(d.integer(-1, 3), 0.3) if d.opset >= 25 else None,
        **counts,
    )


@generator("RotaryEmbedding")
def rotary_embedding(d):
    dtype, (batch, heads, rows), size = d.dtype(), d.integers(3, 1, 4), d.choice(4, 8)
    x, turned = d.array([batch, heads, rows, size], dtype), d.option(0, 2, 4)
    positions = d.maybe(d.array([batch, rows], np.int64, 0, 6))
    shape = [*([batch, rows] if positions is None else [7]), (turned or size) // 2]
    is_joined = d.chance()
    return d.node(
        joined(x) if is_joined else x,
        *(d.array(shape, dtype, -1, 1), d.array(shape, dtype, -1, 1), positions),
        interleaved=d.flag(),
        rotary_embedding_dim=turned,
        num_heads=d.maybe(heads, 1 if is_joined else 0.5),
    )
