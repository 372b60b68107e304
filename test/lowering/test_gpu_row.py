"""A GPU's kernels for one row and for one query."""

import math

import numpy as np
import pytest
from graphs import Graph, dot, packed, scheduled

from clave import DType
from clave.dialects import graph
from clave.frontends.layers.attention import repeat_heads
from clave.lowering.schedules.gpu.matvec import MatVec
from clave.lowering.schedules.gpu.one_query import OneQuery
from clave.lowering.schedules.pointwise import Naive

pytestmark = pytest.mark.kernel

GPUS = ["gpu", "h100"]


def norm(x, kind=graph.RmsNormOp):
    return x.apply(kind, x.spec.rank - 1)


def products(dtype):
    g = Graph(dtype)
    g.output(g.input(1, 1, 523) @ g.constant(523, 37) + g.constant(37))
    g.output(g.input(1, 64) @ g.constant(64, 1200))
    g.output(g.input(1, 3) @ g.input(3, 21))
    g.output(dot(g.input(1, 301), g.input(19, 301), transpose_rhs=True))
    g.output(dot(g.input(40, 1), g.input(40, 1), transpose_lhs=True))
    return g


@pytest.mark.parametrize("like", GPUS)
@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16], ids=str)
def test_one_row(like, dtype):
    products(dtype).check(like, ["matvec"])


@pytest.mark.system
@pytest.mark.parametrize("schedule", [MatVec(32, 1, 3, 2), MatVec(128, 4, 1, 5)], ids=repr)
def test_one_row_as_a_user_schedules_it(schedule):
    g = products(DType.FLOAT32)
    g.output(g.input(1, 576) @ packed(g, 576, 70, bits=4, block=16, has_zeros=True))
    g.check("h100", ["matvec"], schedule)


@pytest.mark.parametrize("like", GPUS)
def test_one_row_of_packed_weights(like):
    g = Graph()
    g.output(g.input(1, 352) @ packed(g, 352, 37, bits=4, block=32) + g.constant(37))
    g.output(g.input(1, 96) @ packed(g, 96, 50, bits=8, block=48, has_zeros=True))
    halves = packed(g, 256, 16, bits=4, block=128, has_zeros=True, dtype=DType.FLOAT16)
    g.output(g.input(1, 256, dtype=DType.FLOAT16) @ halves)
    g.check(like, ["matvec"])


def test_byte_products_are_exact_where_the_row_is_bytes():
    g = Graph()
    for block, bits, has_zeros in (32, 4, False), (16, 4, True), (64, 8, False), (32, 8, True):
        codes = np.random.default_rng(block).integers(-126, 127, (5, 4, 16))
        codes[..., 5] = 127
        x = codes * np.reshape([0.5, -4, 0, 1, 2], (5, 1, 1))
        weights = packed(g, 320, 37, bits, block, has_zeros, byte_products=True)
        g.output(g.given(x.reshape(1, 320).astype(np.float32)) @ weights)
    assert "byte_products = 1" in str(scheduled(g.program(), "h100"))
    g.check("h100", ["matvec"])


def test_byte_products_keep_what_is_not_finite():
    g = Graph()
    for special in math.nan, -math.inf, 1e-42:
        x = np.full((1, 64), 1e-42, np.float32)
        x[0, 43] = special
        g.output(g.given(x) @ packed(g, 64, 20, 4, 32, byte_products=True))
    outputs = scheduled(g.program(), "h100").compile(optimize=False).run(g.inputs).values()
    assert [np.isfinite(y).sum() for y in outputs] == [0, 0, 20]


@pytest.mark.parametrize("like", GPUS)
def test_norms_before_one_row(like):
    g = Graph()
    x = norm(g.input(1, 1, 1030) + 100, graph.LayerNormOp) * g.constant(1030) + g.constant(1030)
    g.output(x @ g.constant(1030, 9), x @ g.constant(1030, 33))
    g.output(norm(g.input(1, 96)) @ packed(g, 96, 20, bits=4, block=32))
    assert "<rows" not in str(scheduled(g.program(), like))
    g.check(like, ["matvec"])


def test_a_norm_before_one_row_under_another_schedule():
    g = Graph()
    g.output(norm(g.input(1, 50), graph.LayerNormOp) @ g.constant(50, 9))
    g.check("gpu", ["naive"], Naive())


def one_query(dtype):
    g = Graph(dtype)
    keys = g.size("keys", 131, 1, 64, 1100)
    key, value = (repeat_heads(g.input(2, 2, keys, n), 6).value for n in (20, 40))
    mask = g.input(2, 6, 1, keys, dtype=DType.BOOL).value
    g.output(g.input(2, 6, 1, 20).apply(graph.AttentionOp, key, value, mask, zero_nan_rows=True))
    key, value, bias = (g.input(*shape).value for shape in ((67, 256), (67, 3), (1, 67)))
    g.output(g.input(1, 256).apply(graph.AttentionOp, key, value, bias, 0.03) * 2)
    return g


@pytest.mark.parametrize("like", GPUS)
@pytest.mark.parametrize("dtype", [DType.FLOAT32, DType.FLOAT16], ids=str)
def test_one_query(like, dtype):
    g = one_query(dtype)
    assert "heads = 3, runs" in str(scheduled(g.program(), like))
    g.check(like, ["one_query"])


@pytest.mark.system
@pytest.mark.parametrize("schedule", [OneQuery(32), OneQuery(64, runs=7, short=64)], ids=repr)
def test_one_query_as_a_user_schedules_it(schedule):
    one_query(DType.FLOAT32).check("gpu", ["one_query"], schedule)
