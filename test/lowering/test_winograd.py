"""Winograd's convolution, on sizes that fill no patch and no tile."""

import numpy as np
import pytest
from graphs import Graph, conv, scheduled

from clave.dialects import graph
from clave.lowering.schedules.cpu.winograd import Winograd

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("like", ["avx512", "avx2", "neon"])
def test_it_agrees_with_the_direct_convolution(like):
    g = Graph()
    x, uneven = g.input(1, 37, 19, 23), ((1, 1), (2, 0))
    g.output((conv(x, g.constant(37, 37, 3, 3), padding=uneven) + x).apply(graph.ReluOp))
    g.output(conv(g.input(3, 4, 15, 104), g.constant(72, 104, 3, 3), channel_axis=3))
    g.check(like, [Winograd.name])


@pytest.mark.parametrize("like", ["naive", "avx2", "gpu"])
def test_weights_that_are_not_constant(like):
    g = Graph()
    for pixels in 16, 36:
        weights = g.input(pixels, 5, 7).value
        g.output(g.input(2, 7, 5, 5).apply(graph.WinogradConvOp, weights, ((0, 1), (1, 1))))
    g.check(like)


@pytest.mark.parametrize("like", ["avx512", "avx2"])
def test_groups(like):
    g = Graph()
    g.output(conv(g.input(1, 120, 31, 30), g.constant(168, 40, 3, 3), groups=3) + 1)
    weights = g.input(16, 3, 10).value
    g.output(g.input(1, 7, 5, 6).apply(graph.WinogradConvOp, weights, ((0, 1), (1, 1)), 2))
    assert str(scheduled(g.program(), like)).count("schedule<winograd") == 2
    g.check(like)


def test_several_tiles_panels_and_blocks():
    g = Graph()
    g.output(conv(g.input(1, 35, 21, 18), g.constant(41, 35, 3, 3)))
    g.check("avx2", [Winograd.name], Winograd(4, 2, 3, tiles=2, panels=2, depth=12))


def test_a_nan_or_an_infinity_never_becomes_a_number():
    g = Graph()
    x = g.random((1, 32, 20, 20), g.dtype)
    x[0, 3, 2, 2], x[0, 5, 15, 9] = np.nan, np.inf
    g.output(conv(g.given(x), g.constant(32, 32, 3, 3)))
    program = g.program()
    (actual,), (expected,) = (program.compile(t).run(g.inputs).values() for t in ("auto", "ref"))
    assert not np.isfinite(actual[~np.isfinite(expected)]).any()
    assert np.isfinite(actual[:, :, 8:, 16:]).all()
