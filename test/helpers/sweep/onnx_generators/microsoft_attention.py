"""The attentions of com.microsoft, and their embeddings of positions."""

import numpy as np

from ..onnx_cases import generator, type_code
from ..unfused import floats, ints, judged_by, listed
from .attention import joined
from .quantized import BYTES, codes, microsoft, scale, weight_codes

REAL = "float32", "float16"


def _mask(d, batch, queries, keys):
    """In any of its forms. Each query keeps the first key, or it would see only rounding."""
    ends, ones = d.integers(batch, 1, keys), d.array([batch, queries, keys], np.int32, 0, 1)
    ones[..., 0] = 1
    starts = np.arange(batch + 1)
    forms = ends, ones[:, 0].copy(), ones, [*ends, *starts * queries, *starts * keys]
    return d.maybe(np.int32(d.choice(*forms)), 0.7)


def attention_bias(d, batch, heads, queries, keys, dtype):
    return d.maybe(d.array([d.choice(1, batch), d.choice(1, heads), queries, keys], dtype), 0.4)


def _with_typed_scores(case):
    """onnxruntime cannot infer the type of the fourth output."""
    for output in case.model.graph.output:
        if output.name == "y3":
            output.type.tensor_type.elem_type = type_code(case.inputs[0].dtype)
    return case


def _settings(d, heads):
    return {
        "num_heads": heads,
        "scale": d.option(0.3),
        "mask_filter_value": d.option(-3.0, -1e9),
        "unidirectional": d.flag(),
    }


@generator("com.microsoft.Attention", "com.microsoft.QAttention", weight=3)
def attention(d):
    if d.op_type == "Attention" and d.chance(0.25):
        return generating_attention(d)
    (batch, heads, rows), size, past = d.integers(3, 1, 4), d.choice(4, 8), d.option(None, 0, 1, 3)
    total, sizes, attributes = rows + (past or 0), [heads * size] * 3, _settings(d, heads)
    mask, is_quantized = _mask(d, batch, rows, total), d.op_type == "QAttention"
    if not attributes["unidirectional"] and d.chance(0.2):
        ends = d.integers(batch, 1, total)
        mask = np.int32([*ends, *(d.integer(0, end - 1) for end in ends)])
    if past is None and not is_quantized and d.chance(0.3):
        sizes[2] = heads * 6
        attributes["qkv_hidden_sizes"] = sizes
    state = None if past is None else d.array([2, batch, heads, past, size], np.float32, -1, 1)
    bias, shapes = d.array([sum(sizes)], np.float32, -1, 1), ([batch, rows, 6], [6, sum(sizes)])
    if is_quantized:
        dtype, each = d.choice(*BYTES), d.choice([], [sum(sizes)])
        inputs = codes(d, shapes[0], np.uint8), weight_codes(d, shapes[1], dtype), bias
        zeros = d.maybe(codes(d, [], np.uint8)), d.maybe(weight_codes(d, each, dtype))
        inputs += scale(d) / 8, scale(d, each) / 8, mask, *zeros, state
    else:
        x, w = (d.array(shape, np.float32, -1, 1) for shape in shapes)
        added = attention_bias(d, batch, heads, rows, total, np.float32) if past is None else None
        inputs = x, w, bias, mask, state, added
    return d.node(
        *inputs,
        outputs=1 + (past is not None or (sizes[0] == sizes[2] and d.chance())),
        **attributes,
    )


@microsoft("DecoderMaskedSelfAttention")
def generating_attention(d):
    """What onnxruntime has only on a GPU: rotation, a shared buffer, and a mask for all steps."""
    (batch, heads, rows, past), capacity, is_rotary = d.integers(4, 1, 3), 7, d.choice(0, 1)
    rows, turned = (rows, d.choice(4, 8)) if d.op_type == "Attention" else (1, 8)
    total, buffer = past + rows, d.array([2, batch, heads, capacity, 8], np.float32, -1, 1)
    mask = d.array([batch, 1, capacity, capacity], np.int32, 0, 1)
    mask[..., 0] = 1
    shapes = [batch, rows, 6], [6, heads * 24], [heads * 24]
    inputs = *(d.array(shape, np.float32, -1, 1) for shape in shapes), mask, buffer
    attributes = {"num_heads": heads, "do_rotary": is_rotary, "past_present_share_buffer": 1}
    if turned != 8:
        attributes["rotary_embedding_dim"] = turned
    angles = (
        np.outer(np.arange(capacity), 10000.0 ** (-np.arange(0, turned, 2) / turned)) * is_rotary
    )
    rotation = (
        f"com.microsoft.RotaryEmbedding<num_heads = {heads}, rotary_embedding_dim = {turned}>"
    )
    return judged_by(
        d.node(*inputs, None, np.int32([past]), outputs=2, **attributes),
        f"""{ints("zero", 0)} {ints("one", 1)} {ints("past", past)} {ints("rows", 3)}
        {ints("from", past, 0)} {ints("to", total, total)} {ints("axes", 2, 3)}
        {ints("pads", 0, capacity - total)}
        {floats("cos", np.cos(angles))} {floats("sin", np.sin(angles))}
        product = MatMul(x0, x1)
        joined = Add(product, x2)
        q, k, v = Split<axis = 2, num_outputs = 3>(joined)
        turned_q = {rotation}(q, past, cos, sin)
        turned_k = {rotation}(k, past, cos, sin)
        used = Slice(x4, zero, past, rows)
        k5, v5 = Split<num_outputs = 2>(used)
        old_k = Squeeze(k5, zero)
        old_v = Squeeze(v5, zero)
        part = Slice(x3, from, to, axes)
        mask = Squeeze(part, one)
        y0, all_k, all_v = com.microsoft.MultiHeadAttention<num_heads = {heads}>(
            turned_q, turned_k, v, "", mask, "", old_k, old_v)
        both = SequenceConstruct(all_k, all_v)
        present = ConcatFromSequence<axis = 0, new_axis = 1>(both)
        y1 = Pad(present, pads, "", rows)""",
    )


@generator("com.microsoft.MultiHeadAttention", weight=5)
def multi_head_attention(d):
    if d.chance(0.15):
        return _interleaved_attention(d)
    dtype, (batch, heads), (queries, keys) = (
        d.dtype(among=REAL),
        d.integers(2, 1, 3),
        d.integers(2, 1, 5),
    )
    form = d.choice("apart", "apart", "past", "past", "with heads")
    size, value_size = 4, d.choice(4, 8) if form == "apart" else 4

    def rows(count, width=size):
        return d.array([batch, heads, count, width], dtype, -1, 1)

    operands, past = (
        [rows(queries), rows(keys), rows(keys, value_size)],
        d.integer(0, 3) * (form == "past"),
    )
    operands = [joined(x) if n == 0 or form != "with heads" else x for n, x in enumerate(operands)]
    bias = d.maybe(d.array([heads * (2 * size + value_size)], dtype, -1, 1))
    masks = (
        _mask(d, batch, queries, past + keys),
        attention_bias(d, batch, heads, queries, past + keys, dtype),
    )
    pasts = [rows(past), rows(past)] if form == "past" else []
    has_present = form == "past" or (form == "apart" and d.chance())
    outputs = [True, has_present, has_present, True] if d.chance(0.3) else 1 + 2 * has_present
    case = d.node(*operands, bias, *masks, *pasts, outputs=outputs, **_settings(d, heads))
    return _with_typed_scores(case)


def _interleaved_attention(d):
    """Each head's key and value lie together, and perhaps its query too."""
    (batch, heads, rows), count = d.integers(3, 1, 3), d.choice(2, 3)
    packed = d.array([batch, rows, heads, count, 4], np.float32, -1, 1)
    inputs = [packed] if count == 3 else [d.array([batch, 2, heads * 4]), packed]
    pieces, attributes = ", ".join(["q5", "k5", "v5"][-count:]), _settings(d, heads)
    return judged_by(
        d.node(*inputs, **attributes),
        f"""{ints("shape", batch, rows, heads * 4)}
        {pieces} = Split<axis = 3, num_outputs = {count}>(x{3 - count})
        {"q = Reshape(q5, shape)" if count == 3 else "q = Identity(x0)"}
        k = Reshape(k5, shape)
        v = Reshape(v5, shape)
        y0 = com.microsoft.MultiHeadAttention<{listed(attributes)}>(q, k, v)""",
    )


@microsoft("DecoderMaskedMultiHeadAttention")
def decoding_step(d):
    """One query, and buffers that the past and the present share."""
    (batch, beams, heads, past), capacity = d.integers(4, 1, 3), 5
    operands = [d.array([batch * beams, 1, heads * 4], np.float32, -1, 1) for _ in range(3)]
    buffers = [d.array([batch * beams, heads, capacity, 4], np.float32, -1, 1) for _ in range(2)]
    for buffer in buffers:
        buffer[:, :, past:] = 0
    mask = d.array([batch, past + 1], np.int32, 0, 1).repeat(beams, 0)
    mask[:, 0] = 1
    shows_scores = d.choice(0, 1)
    sources = d.array([batch, beams, capacity], np.int32, 0, beams - 1)
    case = d.node(
        *(
            *operands,
            d.maybe(mask),
            attention_bias(d, batch * beams, heads, 1, past + 1, np.float32),
        ),
        *(*buffers, np.int32([past]), np.int32([beams]), sources, d.maybe(d.array([heads * 12]))),
        outputs=3 + shows_scores,
        output_qk=shows_scores,
        num_heads=heads,
        scale=d.option(0.3),
        past_present_share_buffer=1,
    )
    return _with_typed_scores(case)


@microsoft("RotaryEmbedding")
def rotary_embedding(d):
    dtype, (batch, heads, rows), size = d.dtype(among=REAL), d.integers(3, 1, 4), d.choice(4, 8)
    x, turned = d.array([batch, heads, rows, size], dtype), d.option(0, 2, 4)
    positions = d.array(d.choice([batch, rows], [1]), np.int64, 0, 4)
    tables = [d.array([8, (turned or size) // 2], dtype, -1, 1) for _ in range(2)]
    return d.node(
        *(d.choice(x, joined(x)), positions, *tables),
        interleaved=d.flag(),
        rotary_embedding_dim=turned,
        num_heads=d.maybe(heads, 1 if turned else 0.5),
        is_packed_batching=d.flag(),
        scale=d.option(1.0),
    )
