"""Operators and settings that ONNX's node cases leave out, against onnxruntime."""

import numpy as np
import pytest
from onnx_models import assert_close, make_model, node, random, run_onnxruntime

import clave

X, HALF = random(2, 5, 16), random(2, 5, 16, dtype=np.float16)
MASK = np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
SCALE, SHIFT, BIAS = random(3, 16)
CODES = np.random.default_rng(0).integers(256, size=(7, 3, 8), dtype=np.uint8)
WEIGHTS, QKV_BIAS = random(16, 48) / 4, random(48)


def microsoft(operator, *inputs, outputs=1, **attributes):
    return standard(operator, *inputs, outputs=outputs, domain="com.microsoft", **attributes)


def standard(operator, *inputs, outputs=1, **attributes):
    """The first input is fed, and the others are constants."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    results = [f"y{n}" for n in range(outputs)]
    constants = {name: x for name, x in zip(names[1:], inputs[1:]) if name}
    feed = {"x0": inputs[0]}
    model = make_model([node(operator, names, results, **attributes)], feed, results, constants)
    return pytest.param(model, feed, id=operator)


def recurrent(operator, gates, directions=1, extra=(), **attributes):
    weights = random(directions, gates * 4, 16) / 4, random(directions, gates * 4, 4) / 2
    bias, lengths = random(directions, gates * 8), np.int32([2, 1, 2, 2, 1])
    inputs = X, *weights, bias, lengths, random(directions, 5, 4), *extra
    return standard(operator, *inputs, outputs=2, hidden_size=4, **attributes)


CASES = [
    standard("Pow", np.float16([-1, -1]), np.int64([2049, 2050])),
    standard("ReduceMean", np.int32([2**30, 2**30, 2**30, 2**30])),
    standard("Flatten", X, axis=3),
    microsoft("Gelu", X),
    microsoft("BiasGelu", X, BIAS),
    microsoft("FastGelu", X, BIAS),
    microsoft("QuickGelu", X),
    microsoft("SkipLayerNormalization", X, X[::-1].copy(), SCALE, SHIFT, BIAS),
    microsoft("SkipLayerNormalization", HALF, HALF[::-1].copy(), SCALE.astype(np.float16)),
    microsoft("SkipSimplifiedLayerNormalization", X, X[::-1].copy(), SCALE),
    microsoft(
        "EmbedLayerNormalization",
        *(MASK * 6, MASK, random(7, 16), random(5, 16), random(2, 16), SCALE, SHIFT, MASK),
        outputs=2,
    ),
    microsoft("FusedMatMul", X, random(2, 3, 16), transB=1, alpha=0.5),
    microsoft("FusedMatMul", X, random(5, 3), transA=1),
    microsoft("MatMulNBits", random(3, 40), CODES, random(21), K=40, N=7, bits=4, block_size=16),
    microsoft(
        "MatMulNBits",
        *(random(3, 48), CODES, random(21), CODES[:, 0, :2].ravel(), None, random(7)),
        K=48,
        N=7,
        bits=4,
        block_size=16,
    ),
    microsoft("Attention", X, WEIGHTS, QKV_BIAS, MASK, num_heads=2),
    microsoft("Attention", X, WEIGHTS, QKV_BIAS, np.int32([3, 5]), num_heads=4),
    microsoft(
        "Attention",
        *(X, WEIGHTS, QKV_BIAS, None, random(2, 2, 2, 3, 8)),
        outputs=2,
        num_heads=2,
        unidirectional=1,
    ),
    microsoft("MultiHeadAttention", X, X / 2, X + 1, QKV_BIAS, MASK, num_heads=2),
    microsoft(
        "MultiHeadAttention",
        *(X, random(2, 3, 16), random(2, 3, 8), None, None, random(1, 2, 5, 3)),
        num_heads=2,
        scale=0.3,
    ),
    recurrent("RNN", 1, direction="reverse", activations=["LeakyRelu"], activation_alpha=[0.2]),
    recurrent("GRU", 3, 2, direction="bidirectional", linear_before_reset=1),
    recurrent("GRU", 3, clip=0.5),
    recurrent("LSTM", 4, 2, [random(2, 5, 4) / 2, random(2, 12)], direction="bidirectional"),
    recurrent("LSTM", 4, input_forget=1),
]


@pytest.mark.parametrize("target", ["ref", "auto"])
@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_agrees_with_onnxruntime(model, inputs, target):
    actual = clave.InferenceSession(model, target).run(None, inputs)
    assert_close(actual, run_onnxruntime(model, inputs))


@pytest.mark.parametrize("length", [4096, 2 * 1021])
def test_a_long_fourier_transform(length):
    x = random(1, length, 2)
    model = make_model([node("DFT", ["x"], ["y"])], {"x": x})
    (y,) = clave.InferenceSession(model).run(None, {"x": x})
    expected = np.fft.fft(x[..., 0].astype(float) + 1j * x[..., 1])
    np.testing.assert_allclose(
        y[..., 0] + 1j * y[..., 1], expected, atol=1e-5 * abs(expected).max()
    )
