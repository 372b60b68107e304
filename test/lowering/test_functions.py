"""The error bounds of Clave's own transcendental functions."""

import math

import numpy as np
import pytest
from graphs import Graph, kind_for, scheduled
from onnx_models import make_model, node

import clave
from clave.dialects import graph

pytestmark = pytest.mark.kernel

FLUSHED = 2e-38
FUNCTIONS = [
    (graph.ExpOp, np.exp, 4),
    (graph.SigmoidOp, lambda x: 1 / (1 + np.exp(-x)), 6),
    (graph.ErfOp, np.vectorize(math.erf), 8),
    (graph.TanhOp, np.tanh, 8),
]


def computed(op, x):
    g = Graph()
    g.output(g.given(x).apply(op))
    return next(
        iter(
            scheduled(g.program(), "avx512")
            .compile(kind_for("avx512") or "auto")
            .run(g.inputs)
            .values()
        )
    )


@pytest.mark.parametrize(("op", "exact", "ulps"), FUNCTIONS, ids=lambda x: getattr(x, "name", ""))
def test_error_bounds(op, exact, ulps):
    sizes = np.concatenate([np.geomspace(1e-30, 3e38, 20000), np.linspace(0, 100, 100000)])
    x = np.concatenate([sizes, -sizes, [np.inf, -np.inf, np.nan]]).astype(np.float32)
    with np.errstate(over="ignore"):
        expected = exact(x.astype(np.float64))
        rounded = expected.astype(np.float32)
    actual, finite = computed(op, x), np.isfinite(rounded)
    np.testing.assert_array_equal(actual[~finite], rounded[~finite])
    np.testing.assert_array_equal(actual[-3:], rounded[-3:])
    allowed = ulps * np.spacing(np.abs(rounded[finite])) + FLUSHED
    assert (np.abs(actual[finite] - expected[finite]) / allowed).max() <= 1


@pytest.mark.parametrize("kind", ["erf", "tanh"])
def test_a_gpus_gelu_of_every_half(kind):
    x = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    g = Graph()
    g.output(g.given(x).apply(graph.GeluOp, kind))
    (actual,) = scheduled(g.program(), "h100").compile(optimize=False).run(g.inputs).values()
    (expected,) = g.program().compile("ref", optimize=False).run(g.inputs).values()
    np.testing.assert_allclose(actual, expected, rtol=2**-10, atol=1e-5)


@pytest.mark.parametrize("operator", ["Sin", "Cos", "Tan"])
def test_a_huge_angle_leaves_its_neighbours_alone(operator):
    x = np.tile(np.float32([1e-4, 0.5, 1e-3, 1e-6, 0.01, -1e-4, 2, 3]), (4, 2))
    x[:, -1] = 1e6, 2**23, 1e9, np.inf
    model = make_model([node(operator, ["x"], ["y"])], {"x": x})
    (y,) = clave.InferenceSession(model).run(None, {"x": x})
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(y, getattr(np, operator.lower())(x), rtol=1e-5)
