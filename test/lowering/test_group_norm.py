"""Norms whose rows are long, or not contiguous."""

import numpy as np
import pytest
from graphs import Graph, scheduled

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules.gpu.group_norm import GroupNorm

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize(
    ("like", "dtype", "schedule"),
    [
        ("gpu", DType.FLOAT32, GroupNorm(4, 20, 32)),
        ("gpu", DType.BFLOAT16, GroupNorm(2, 10, 64, parts=3)),
        ("h100", DType.FLOAT16, GroupNorm(8, 40, 128, parts=40)),
        ("h100", DType.FLOAT16, GroupNorm(8, 40, 512, parts=2)),
        ("gpu", DType.FLOAT32, GroupNorm(4, 40, 16, parts=1201)),
    ],
    ids=str,
)
def test_parts_and_spans(like, dtype, schedule):
    g = Graph(dtype)
    g.output(g.input(2, 131, 40).apply(graph.GroupNormOp, 4) * g.constant(40))
    g.output(g.input(1, 1, 80).apply(graph.GroupNormOp, 16, centred=False))
    g.check(like, ["group_norm"], schedule)


@pytest.mark.parametrize("like", ["naive", "avx2", "mali-g52", "h100"])
def test_a_large_mean_and_an_outlier(like):
    g = Graph()
    x = g.random((1, 300, 6), DType.FLOAT32)
    x[0, 0, 0] = 1000
    g.output(g.given(x).apply(graph.GroupNormOp, 2))
    g.check(like)

    g = Graph()
    g.output(g.given(x[:, 1:] + 1000).apply(graph.GroupNormOp, 3))
    (actual,) = scheduled(g.program(), like).compile(optimize=False).run(g.inputs).values()
    (expected,) = g.program().compile("ref").run(g.inputs).values()
    np.testing.assert_allclose(actual, expected, atol=2e-3)  # a few ulp of the mean


@pytest.mark.parametrize("like", ["gpu", "h100"])
def test_other_norms_become_group_norms(like):
    g = Graph(DType.FLOAT16)
    g.output(g.input(2, 17_001).apply(graph.LayerNormOp, 1))
    g.output(g.input(1, 40_000).apply(graph.RmsNormOp, 1))
    g.output(g.input(2, 19, 3, 7).apply(graph.LayerNormOp, 1))
    rows = g.input(2, 5, 7, 24).move_axis(-1, 1).reshape([2, 4, -1]).widened()
    g.output(rows.apply(graph.LayerNormOp, 2).cast(g.dtype).reshape([2, 24, 5, 7]))
    assert str(scheduled(g.program(), like)).count("schedule<group_norm") == 4
    g.check(like)


@pytest.mark.parametrize("like", ["avx2", "h100"])
def test_open_sizes(like):
    g = Graph()
    batch, pixels = g.size("batch", 1, 3, 2), g.size("pixels", 9000, 1, 67)
    g.output(g.input(batch, pixels, 12).apply(graph.GroupNormOp, 3))
    g.check(like)
