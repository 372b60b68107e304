"""Whole networks as one resident launch."""

import pytest
from graphs import Graph, conv, packed, scheduled

from clave import DType
from clave.dialects import graph
from clave.frontends.layers.attention import repeat_heads
from clave.runtime.devices import choose_device

DEVICE = choose_device(None)
RUNS_RESIDENT = DEVICE.kind == "gpu" or DEVICE.handle.platform.name in ("rusticl", "Oclgrind")

pytestmark = [
    pytest.mark.kernel,
    pytest.mark.gpu,
    pytest.mark.skipif(not RUNS_RESIDENT, reason="needs a GPU, rusticl or Oclgrind"),
]

LAYERS = 4
LARGE = 3001 if DEVICE.kind == "gpu" else 301


def lowered(g):
    return str(scheduled(g.program(), "h100", resident=True).run_passes("lower"))


def encoder_layer(g, x):
    """Its result stays small, so that the roundings of all the layers stay within tolerance."""
    normed = x.apply(graph.LayerNormOp, 1)
    heads = (normed @ (g.constant(32, 32) / 8)).reshape([-1, 2, 16]).move_axis(1, 0)
    mixed = heads.apply(graph.AttentionOp, heads.value, heads.value, None, 0.25)
    return x + mixed.move_axis(0, 1).reshape([-1, 32]) @ (g.constant(32, 32) / 64)


@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT16], ids=str)
def test_an_encoder(dtype):
    g = Graph(dtype)
    x = g.input(19, 32)
    for _ in range(LAYERS):
        x = encoder_layer(g, x)
    g.output(x)
    assert lowered(g).count("host.chain") == 1
    g.check("h100", resident=True)


def test_convolutions_and_norms():
    g, same = Graph(DType.FLOAT16), {"padding": ((1, 1), (1, 1)), "channel_axis": 3}
    x = g.input(1, 5, 7, 16)
    for _ in range(LAYERS):
        y = conv(x, g.constant(16, 16, 3, 3) / 16, **same).apply(graph.ReluOp)
        y = y.reshape([1, 35, 16]).apply(graph.GroupNormOp, 2).reshape(x.shape)
        y = conv(y, g.constant(16, 1, 3, 3) / 4, groups=16, **same)
        x += conv(y, g.constant(16, 16, 1, 1) / 64, channel_axis=3)
    g.output(x)
    assert "host.chain" in lowered(g)
    g.check("h100", resident=True)


def test_large_open_sizes_are_launched_one_by_one():
    g = Graph()
    x = g.input(g.size("tokens", 19, 1, LARGE, 70), 32)
    for _ in range(LAYERS):
        x = encoder_layer(g, x)
    g.output(x)
    assert "_alone" in lowered(g)
    g.check("h100", resident=True)


def test_one_token():
    g = Graph()
    x, keys = g.input(1, 64), g.size("keys", 5, 1, 2100 if DEVICE.kind == "gpu" else 70)
    for _ in range(2):
        query = (x.apply(graph.RmsNormOp, 1) @ (g.constant(64, 64) / 8)).reshape([4, 1, 16])
        key, value = (repeat_heads(g.input(1, 2, keys, 16), 4).reshape([4, keys, 16]) for _ in "kv")
        x += query.apply(graph.AttentionOp, key.value, value.value, None, 0.25).reshape([1, 64])
        normed = x.apply(graph.RmsNormOp, 1) * g.constant(64)
        gate, up = (normed @ (g.constant(64, 96) / 8) for _ in range(2))
        x += (gate.apply(graph.TanhOp) * up) @ packed(g, 96, 64, bits=4, block=32)
    g.output(x)
    assert lowered(g).count("host.chain") == 1
    g.check("h100", ["matvec", "one_query"], resident=True)
