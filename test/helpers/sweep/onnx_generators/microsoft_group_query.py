"""GroupQueryAttention."""

import numpy as np

from ..comparing import assert_same
from ..onnx_cases import generator
from ..unfused import ints, judged_by
from .microsoft_attention import REAL, attention_bias
from .quantized import codes

SIZE = 16


@generator("com.microsoft.GroupQueryAttention", weight=8)
def group_query_attention(d):
    return d.choice(*[_step] * 5, _padded_chunk, _sliding_cache, _quantized_cache, _normalized)(d)


def _step(d):
    dtype, (batch, shared, group) = d.dtype(among=REAL), d.integers(3, 1, 3)
    heads, step = shared * group, d.choice("prompt", "token", "token", "chunk")
    batch, rows = 1 if step == "chunk" else batch, 1 if step == "token" else d.integer(1, 4)
    past = 0 if step == "prompt" else d.integer(1, 4)
    total = past + rows
    lengths = np.int32(d.shuffled([total, *d.integers(batch - 1, 1, total)]))

    def real(*shape):
        return d.array(shape, dtype, -1, 1)

    operands = [real(batch, rows, count * SIZE) for count in (heads, shared, shared)]
    operands = [np.concatenate(operands, 2), None, None] if d.chance() else operands
    capacity = d.choice(past, total + d.integer(0, 2))
    caches = [real(batch, shared, capacity, SIZE) for _ in range(2)]
    caches = [None, None] if step == "prompt" and d.chance(0.3) else caches
    is_rotary, is_causal = d.flag(), d.option(1, 1, 0)
    tables = [real(12, 8), real(12, 8)] if is_rotary else [None, None]
    positions = d.maybe(d.array([batch, rows], np.int64, 0, 7), 0.3 * bool(is_rotary))
    window = d.maybe(d.integer(1, 3), 0.3 * (is_causal != 0))
    has_idle_rows = window and min(lengths) < rows  # the padding may have no key in its window
    shown = None if has_idle_rows else d.option(None, 1, 2)
    case = d.node(
        *(*operands, *caches, lengths - 1, np.int32(total), *tables, positions),
        *(attention_bias(d, batch, heads, rows, total, dtype), d.maybe(real(heads), 0.2)),
        outputs=4 if shown else 3,
        num_heads=heads,
        kv_num_heads=shared,
        scale=d.option(0.4),
        softcap=d.maybe(0.8, 0.2),
        causal=is_causal,
        local_window_size=window,
        do_rotary=is_rotary,
        rotary_interleaved=d.flag(),
        smooth_softmax=d.maybe(d.choice(0, 1), 0.3),
        qk_output=shown,
    )
    return _specified_for(case, lengths, lengths) if has_idle_rows else case


def _node(d, rows, ends, caches, *rest, total=None, **attributes):
    """With four heads that share two, and with rotation. `rest` starts at the positions."""
    operands = [d.array([len(ends), rows, n * SIZE], np.float32, -1, 1) for n in (4, 2, 2)]
    tables = [d.array([24, SIZE // 2], np.float32, -1, 1) for _ in range(2)]
    lengths = np.int32(ends) - 1, np.int32(total or max(ends))
    settings = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, **attributes}
    return d.node(*operands, *caches, *lengths, *tables, *rest, outputs=3, **settings)


def _caches(d, batch, capacity):
    return [d.array([batch, 2, capacity, SIZE], np.float32, -1, 1) for _ in range(2)]


def _specified_for(case, queries, cached):
    """Compares only so many rows of the result and of the caches, for each sequence."""

    def specified(results):
        assert len(results[0]) == len(queries)
        rows = [result[:count] for result, count in zip(results[0], queries)]
        return rows + [x[:, :count] for cache in results[1:] for x, count in zip(cache, cached)]

    case.compare = lambda got, wanted: assert_same(
        specified(got), specified(wanted), case.tolerance
    )
    return case


def _padded_chunk(d):
    batch, rows = d.integer(1, 3), d.integer(1, 4)
    queries = d.integers(batch, 1, rows)
    ends = [count + d.integer(0, 4) for count in queries]
    positions, window = d.maybe(d.array([batch, rows], np.int64, 0, 7)), d.option(2)
    rest = positions, *[None] * 6, np.int32(queries)
    case = _node(d, rows, ends, _caches(d, batch, 8), *rest, total=8, local_window_size=window)
    return _specified_for(case, queries, ends)


def _sliding_cache(d):
    rows, window = d.choice(1, 1, 2, 6), d.integer(1, 3)
    capacity, ends = window + d.integer(0, 2), d.integers(1 + (rows == 1), rows, 14)
    bias = attention_bias(d, len(ends), 4, rows, max(ends), np.float32)
    caches, dropped = _caches(d, len(ends), capacity), capacity - window + 1
    case = _node(
        d, rows, ends, caches, None, bias, local_window_size=window, sliding_window_cache=1
    )
    cached = [end - max(-((capacity - end) // dropped), 0) * dropped for end in ends]
    return _specified_for(case, [rows] * len(ends), cached)


def _quantized_cache(d):
    bits, kind, rows = d.choice(4, 8), d.choice("PER_TENSOR", "PER_CHANNEL"), d.integer(1, 3)
    end, dtype = rows + d.integer(0, 3), np.int8 if bits == 8 else np.uint8
    caches = [codes(d, [1, 2, 6, SIZE * bits // 8], dtype) for _ in range(2)]
    shape = [1] if kind == "PER_TENSOR" else [1, 2, 1, SIZE]
    scales = [d.array(shape, np.float32, 1, 3) / 2**bits for _ in range(2)]
    kinds = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    return _specified_for(
        _node(d, rows, [end], caches, None, None, None, *scales, **kinds), [rows], [end]
    )


def _normalized(d):
    """onnxruntime has these norms only on a GPU."""
    rest = *[None] * 5, d.array([SIZE]), d.array([SIZE])
    case = _node(d, 1, [3, 2], _caches(d, 2, 4), *rest, qk_norm_epsilon=0.1, k_norm_epsilon=0.5)
    norms = "".join(
        f"""split{n} = Reshape(x{n}, apart)
        normal{n} = SimplifiedLayerNormalization<epsilon = {epsilon}>(split{n}, x{14 + n})
        joined{n} = Reshape(normal{n}, together)
        """
        for n, epsilon in enumerate([0.1, 0.5])
    )
    return judged_by(
        case,
        f"""{ints("apart", 0, 0, -1, SIZE)} {ints("together", 0, 0, -1)} {norms}
        y0, y1, y2 = com.microsoft.GroupQueryAttention
            <num_heads = 4, kv_num_heads = 2, do_rotary = 1>
            (joined0, joined1, x2, x3, x4, x5, x6, x7, x8)""",
    )
