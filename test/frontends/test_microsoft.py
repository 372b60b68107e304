"""Corners of com.microsoft that the sweep found, and the values where onnxruntime is no judge."""

import numpy as np
import pytest
from onnx import numpy_helper
from onnx_models import assert_close, make_model, node, random, run_onnxruntime

import clave

BYTES = np.random.default_rng(0).integers(256, size=(4, 2, 8), dtype=np.uint8)
STEP, ZERO = np.float32(0.02), np.uint8(100)
TABLES = random(12, 8), random(2, 12, 8)[0]
GROUPS = {"num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}


def one_node(operator, *inputs, outputs=1, domain="com.microsoft", **attributes):
    """A model, and its inputs."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    feed = {name: np.asarray(x) for name, x in zip(names, inputs) if name}
    results = [f"y{n}" for n in range(outputs)]
    call = node(operator, names, results, domain=domain, **attributes)
    return make_model([call], feed, results, opset=23), feed


def run(model, feed):
    return clave.InferenceSession(model, "ref").run(None, feed)


def causal(queries, keys):
    operands = random(1, queries, 8), random(1, keys, 8), random(2, keys, 8)[1:]
    return one_node("MultiHeadAttention", *operands, num_heads=2, unidirectional=1)


def grouped(rows, capacity, ends, total, *rest, **attributes):
    caches = random(2, len(ends), 1, capacity, 16)
    inputs = random(len(ends), rows, 64), None, None, *caches, np.int32(ends) - 1, np.int32(total)
    return one_node(
        "GroupQueryAttention", *inputs, *TABLES, *rest, outputs=3, **GROUPS, **attributes
    )


CASES = {
    "causal with more keys than queries": causal(3, 5),
    "causal with one query": causal(1, 5),
    "a cache that grows": grouped(1, 3, [4, 2], 4),
    "a cache with room": grouped(1, 8, [4, 2], 4),
    "the positions of a first prompt": grouped(3, 0, [3], 3, np.int64([[2, 0, 7]])),
    "rotation from a start": one_node("RotaryEmbedding", random(2, 3, 32), np.int64([6]), *TABLES),
    "a table with an index outside it": one_node(
        "GatherBlockQuantized",
        BYTES.reshape(4, 16),
        np.int64([-1, 4, 0]),
        random(4, 2),
        block_size=16,
    ),
    "quantised attention": one_node(
        "QAttention",
        BYTES,
        np.tile(BYTES[:, :, :3].reshape(8, 3), 4),
        random(12),
        STEP,
        STEP / 99,
        num_heads=2,
    ),
    "the axis of an old softmax": one_node(
        "QLinearSoftmax", BYTES, STEP, ZERO, np.float32(1 / 256), np.uint8(0), opset=11
    ),
    "a window beyond the padding": one_node(
        "QLinearAveragePool",
        BYTES,
        STEP,
        ZERO,
        STEP * 1.1,
        ZERO,
        kernel_shape=[3],
        strides=[3],
        ceil_mode=1,
        count_include_pad=1,
    ),
    "the mean of a simplified norm": one_node(
        "SkipSimplifiedLayerNormalization", *random(2, 1, 3, 8), random(8), outputs=4
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnxruntime(name):
    assert_close(run(*CASES[name]), run_onnxruntime(*CASES[name]))


def test_the_lengths_in_a_cache_are_data():
    model, _ = grouped(1, 8, [1, 1], 8)
    model.graph.initializer.append(numpy_helper.from_array(np.int32(8), "x6"))
    model.graph.input.remove(next(x for x in model.graph.input if x.name == "x6"))
    session = clave.InferenceSession(model, "ref")
    for ends in [8, 2], [3, 8], [5, 5]:
        feed = {name: x for name, x in grouped(1, 8, ends, 8)[1].items() if name != "x6"}
        assert_close(session.run(None, feed), run_onnxruntime(model, feed))
    assert len(session.programs) == 1


def test_groups_of_weights_have_their_zero_points():
    weights = np.zeros((1, 2, 8), np.uint8), np.float32([[1, 100]]), np.uint8([[0x21]])
    inputs = np.eye(32, dtype=np.float32), *weights, np.int32([0, 1] * 16)
    (y,) = run(*one_node("MatMulNBits", *inputs, K=32, N=1, block_size=16))
    assert y.ravel().tolist() == [-1, -200] * 16


def test_prepacked_weights_are_refused():
    inputs = random(1, 32), BYTES, random(4, 2)
    with pytest.raises(clave.Error, match="weight_prepacked"):
        run(*one_node("MatMulNBits", *inputs, K=32, N=4, block_size=16, weight_prepacked=1))


def test_a_lone_causal_query_does_not_see_later_keys():
    query, new, past = (np.zeros((1, 1, rows, 4), np.float32) for rows in (1, 3, 1))
    attributes = {"is_causal": 1, "qk_matmul_output_mode": 2}
    inputs = query, new, new, None, past, past
    *_, scores = run(*one_node("Attention", *inputs, outputs=4, domain="", **attributes))
    assert scores.ravel().tolist() == [0, 0, -np.inf, -np.inf]


def test_each_beam_has_its_own_mask_and_bias():
    """With beams that keep to themselves, the result is that of a plain batch."""
    mask = np.int32([[1, 1, 1], [1, 0, 1], [0, 1, 1], [1, 1, 0]])
    inputs = *random(3, 4, 1, 8), mask, random(4, 1, 1, 3), *random(2, 4, 2, 5, 4), np.int32([2])
    beams = np.int32([2]), np.int32([[[0] * 5, [1] * 5]] * 2)
    attributes = {"outputs": 3, "num_heads": 2, "past_present_share_buffer": 1}
    operator = "DecoderMaskedMultiHeadAttention"
    expected = run_onnxruntime(*one_node(operator, *inputs, **attributes))
    assert_close(run(*one_node(operator, *inputs, *beams, **attributes))[:1], expected[:1])
