"""Windows that are fused with the convolutions around them."""

import numpy as np
import pytest
from graphs import Graph, conv, scheduled

from clave.dialects import graph
from clave.lowering.fusion import line_buffers
from clave.lowering.schedules.cpu import line_layers

pytestmark = pytest.mark.kernel


@pytest.fixture(autouse=True)
def fuse_small_images(monkeypatch):
    monkeypatch.setattr(line_buffers, "CACHED_BYTES", 0)
    monkeypatch.setattr(line_buffers, "MOST_REPEATED", 10)


def bottleneck(g, x, wide, outputs, window, **settings):
    y = conv(x, g.constant(wide, x.shape[-1], 1, 1), channel_axis=3) + g.constant(wide)
    y = conv(y.clamp(0, 6), g.constant(wide, 1, *window), groups=wide, channel_axis=3, **settings)
    y = y * y.apply(graph.SigmoidOp)
    return conv(y, g.constant(outputs, wide, 1, 1), channel_axis=3)


def check(g, like, count):
    assert str(scheduled(g.program(), like)).count("schedule<line_buffered") == count
    g.check(like)


@pytest.mark.parametrize("like", ["avx512", "avx2"])
def test_bottlenecks(like):
    g = Graph()
    x = g.input(2, 13, 11, 7)
    g.output(bottleneck(g, x, 48, 7, (3, 3), padding=((1, 1), (1, 1))) + x)
    g.output(bottleneck(g, x, 20, 37, (5, 3), strides=(2, 3), padding=((4, 1), (0, 2))))
    g.output(bottleneck(g, g.input(1, 1, 1, 3), 8, 1, (3, 3), padding=((1, 1), (1, 1))))
    check(g, like, 3)


@pytest.mark.parametrize("like", ["zen4", "neon"])
def test_pools(like):
    g, stem = Graph(), {"strides": (2, 2), "padding": ((3, 3), (3, 2))}
    x = g.random((1, 3, 29, 31), g.dtype)
    x[0, 1, 9, 9] = np.nan
    for kind, padding in ("max", ((1, 1), (1, 1))), ("add", ((0, 2), (0, 0))):
        y = conv(g.given(x), g.constant(24, 3, 7, 7), **stem) - 9
        g.output(y.apply(graph.PoolOp, kind, (3, 3), strides=(2, 2), padding=padding) * 2)
    check(g, like, 2)


def test_open_images():
    g, same = Graph(), {"padding": ((1, 1), (1, 1))}
    x = g.input(1, g.size("height", 9, 1, 4, 23), g.size("width", 14, 1, 257, 128), 4)
    g.output(bottleneck(g, x, 16, 4, (3, 3), **same) + x)
    g.output(bottleneck(g, x, 8, 5, (3, 5), strides=(2, 2), padding=((1, 1), (7, 6))))
    y = conv(x, g.constant(8, 4, 3, 3), channel_axis=3, strides=(2, 2), **same)
    g.output(y.apply(graph.PoolOp, "max", (3, 3), strides=(2, 2), channel_axis=3, **same))
    check(g, "zen3", 3)


def test_rows_too_long_to_hold(monkeypatch):
    monkeypatch.setattr(line_layers, "MOST_LINE_BYTES", 5000)
    g = Graph()
    g.output(bottleneck(g, g.input(2, 5, 37, 3), 16, 7, (3, 3), padding=((1, 1), (2, 1))))
    assert "pixels = 16" in str(scheduled(g.program(), "zen4"))
    check(g, "zen4", 1)


def test_an_open_batch():
    g = Graph()
    x = g.input(g.size("batch", 1, 3), 9, 8, 4)
    g.output(bottleneck(g, x, 16, 4, (3, 3), padding=((1, 1), (1, 1))))
    check(g, "zen3", 1)
