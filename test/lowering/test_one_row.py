"""The kernels of a language model's step: packed weights, few queries, and appending."""

import dataclasses
import math

import numpy as np
import pytest
from graphs import Graph, kind_for, packed, scheduled

from clave import DType
from clave.dialects import graph
from clave.frontends.layers.attention import repeat_heads
from clave.lowering.schedules.cpu.packed_dot import PackedDot
from clave.support.device import NAMED_DEVICES

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("like", ["zen4", "avx2", "neon", "gpu", "h100", "naive"])
def test_packed_weights(like):
    g = Graph()
    rows = g.size("rows", 23, 1, 2, 0, low=0)
    g.output(g.input(rows, 96) @ packed(g, 96, 37, bits=4, block=32) + g.constant(37))
    g.output(g.input(1, 48) @ packed(g, 48, 50, bits=8, block=16, has_zeros=True))
    halves = packed(g, 128, 16, bits=4, block=64, has_zeros=True, dtype=DType.FLOAT16)
    g.output(g.input(7, 128, dtype=DType.FLOAT16) @ halves)
    g.output(packed(g, 32, 70, 4, 32).move_axis(0, 1).gather(g.given(np.array([69, 0, 17]))))
    g.check(like, ["packed_dot"] * (like in ("zen4", "avx2", "neon")))


def test_byte_products_are_exact_where_the_inputs_are_bytes():
    g = Graph()
    for rows, bits, has_zeros in (1, 4, False), (13, 4, True), (5, 8, False), (1, 8, True):
        codes = np.random.default_rng(rows).integers(-126, 127, (rows, 3, 32))
        codes[:, :, 5] = 127, -127, 127
        x = g.given((codes * [[0.5], [4], [0]]).reshape(rows, 96).astype(np.float32))
        g.output(x @ packed(g, 96, 37, bits, 32, has_zeros, byte_products=True))
    assert "byte_products = 1" in str(scheduled(g.program(), "zen4"))
    g.check("zen4", ["packed_dot"])


# PoCL 5.0 aborts on this assembly outside a chain, where no real device has it.
@pytest.mark.parametrize("features", [(), ("x86", "chains")], ids=["imitated", "avx2"])
def test_products_in_pairs_never_saturate(features, monkeypatch):
    monkeypatch.setitem(
        NAMED_DEVICES, "avx2", dataclasses.replace(NAMED_DEVICES["avx2"], features=features)
    )
    g = Graph()
    for rows, bits, block, has_zeros in (1, 4, 32, 0), (5, 4, 128, 1), (3, 8, 64, 0), (2, 8, 16, 1):
        x = np.random.default_rng(rows).integers(-126, 127, (rows, 256)).astype(np.float32)
        x[:, ::16], x[0] = 127, (-1) ** rows * 127
        highest = np.full((17, 32 * bits), 255, np.uint8), np.ones((17, 256 // block), np.float32)
        g.output(g.given(x) @ graph.packed_matrix(g.builder, *highest, None, bits, True))
        g.output(g.given(x) @ packed(g, 256, 37, bits, block, has_zeros, byte_products=True))
    g.check("avx2", ["packed_dot"], PackedDot(2, 1, 2, byte_products=1, pairs=1))


def test_byte_products_keep_what_is_not_finite():
    g, x = Graph(), np.ones((4, 32), np.float32)
    x[0, 3], x[1, 30], x[2] = math.nan, -math.inf, 1e-42
    g.output(g.given(x) @ packed(g, 32, 160, 4, 32, byte_products=True))
    (y,) = scheduled(g.program(), "zen4").compile("cpu", optimize=False).run(g.inputs).values()
    assert not np.isfinite(y[:2]).any()
    assert np.isfinite(y[2:]).all()


@pytest.mark.parametrize("like", ["avx512", "avx2", "neon"])
def test_few_queries(like):
    g = Graph()
    keys = g.size("keys", 131, 1, 64)
    key, value = (repeat_heads(g.input(2, 2, keys, n), 6).value for n in (20, 40))
    mask = g.input(2, 6, 1, keys, dtype=DType.BOOL).value
    g.output(g.input(2, 6, 1, 20).apply(graph.AttentionOp, key, value, mask, zero_nan_rows=True))
    key, value, bias = (g.input(*shape).value for shape in ((67, 32), (67, 16), (1, 67)))
    g.output(g.input(1, 32).apply(graph.AttentionOp, key, value, bias, 0.3) * 2)
    assert "heads = 3" in str(scheduled(g.program(), like))
    g.check(like, ["split_attention"])


def test_a_query_or_many_under_one_mask():
    g = Graph()
    queries, past = g.size("queries", 70, 1, 2, 1), g.size("past", 64, 0, 0, 300, low=0)
    mask = g.input(queries, past + queries).broadcast([1, 4, queries, past + queries], [2, 3])
    key, value = (repeat_heads(g.input(1, 1, past + queries, 16), 4).value for _ in range(2))
    g.output(g.input(1, 4, queries, 16).apply(graph.AttentionOp, key, value, mask.value, 0.25))
    assert "one_query = 1" in str(scheduled(g.program(), "avx512"))
    g.check("avx512", ["register_attention"])


@pytest.mark.parametrize("like", ["avx512", "gpu", "naive"])
def test_appending(like):
    g = Graph()
    past, new = g.size("past", 5, 0, 37, low=0), g.size("new", 3, 1, 1)
    for shape, axis in ([2, 3, 0, 19], 2), ([0], 0), ([3, 0], 1):
        old, added = (g.input(*shape[:axis], n, *shape[axis + 1 :]) for n in (past, new))
        g.output(old.apply(graph.AppendOp, (added * 2).value, axis) + 1)
    g.check(like)


@pytest.mark.parametrize("like", ["zen4", "avx2"])
def test_weights_that_a_half_type_holds_exactly_are_stored_in_it(like):
    g = Graph()
    rows, past = g.size("rows", 7, 1), g.size("past", 3, 0, low=0)
    g.output(g.builder.concat([g.input(past, 130), x := g.input(rows, 130)], 0))
    for dtype in DType.BFLOAT16, DType.FLOAT16, DType.FLOAT32:
        g.output(x @ g.builder.constant(g.random((130, 131), dtype).astype(np.float32)))
    (almost := np.ones((130, 1031), np.float32))[-1, -1] += 2**-20
    g.output(x @ g.builder.constant(almost))
    lowered = scheduled(g.program().run_passes("make-state"), like).run_passes("lower")
    buffers = lowered.compile(kind_for(like), optimize=False).manifest.buffers
    stored = sorted(str(buffer.spec.dtype) for buffer in buffers if buffer.weights)
    assert stored == ["bf16", "f16", "f32", "f32"]
    g.check(like, ["register_tile"], passes="make-state")
