"""Dots and convolutions, on sizes that fill no tile."""

import numpy as np
import pytest
from graphs import Graph, conv, dot

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules.cpu.register_tile import RegisterTile
from clave.lowering.schedules.depthwise import Depthwise

pytestmark = pytest.mark.kernel

SCHEDULES = {
    "avx512": "register_tile",
    "avx2": "register_tile",
    "gpu": "local_tile",
    "h100": "local_tile",
    "naive": "naive",
}
devices = pytest.mark.parametrize("like", SCHEDULES)


@devices
def test_dots(like):
    g = Graph()
    for m, k, n in (1, 1, 1), (1, 67, 35), (37, 19, 1), (13, 530, 71), (67, 8, 132):
        g.output(g.input(m, k) @ g.constant(k, n))
    g.output(g.input(3, 2, 7, 9) @ g.input(3, 2, 9, 21))
    g.output(dot(g.input(11, 5), g.input(23, 11), transpose_lhs=True, transpose_rhs=True))
    g.output(dot(g.input(2, 5, 12), g.constant(17, 12), transpose_rhs=True))
    g.check(like, [SCHEDULES[like]])


@devices
def test_convolutions(like):
    g = Graph()
    padded = {"strides": (2, 2), "padding": ((3, 2), (0, 3))}
    g.output(conv(g.input(2, 3, 13, 11), g.constant(19, 3, 5, 4), **padded))
    g.output(conv(g.input(1, 8, 5, 7), g.constant(33, 8, 1, 1), strides=(2, 3)))
    g.output(conv(g.input(1, 12, 9, 9), g.input(10, 6, 3, 2), groups=2, dilations=(2, 3)))
    g.output(conv(g.input(3, 5, 31), g.constant(7, 5, 3), padding=((1, 1),)))
    g.output(conv(g.input(1, 4, 4, 5, 6), g.constant(6, 4, 2, 3, 2), padding=((1, 0),) * 3))
    g.output(conv(g.input(1, 1, 1, 4), g.constant(5, 4, 3, 3), channel_axis=3, **padded))
    g.check(like, [SCHEDULES[like]])


@devices
def test_transposed_convolutions(like):
    g = Graph()
    settings = {"strides": (2, 3), "padding": ((1, 0), (2, -1)), "groups": 2}
    for weights, options in [
        (g.constant(4, 3, 3, 4), settings),
        (g.constant(4, 5, 2, 2), {"strides": (2, 2)}),
        (g.constant(4, 9, 3, 7), {**settings, "padding": ((5, -3), (-4, 9))}),
        (g.input(4, 3, 1, 3), {"strides": (3, 1), "padding": ((1, 1), (0, 3))}),
        (g.input(4, 2, 2, 3), {"strides": (3, 1), "dilations": (2, 2)}),
    ]:
        g.output(g.input(2, 4, 5, 3).apply(graph.ConvTransposeOp, weights.value, **options))
    g.check(like)


@devices
def test_work_around_a_contraction(like):
    g = Graph()
    x = g.input(1, 5, 7, 7)
    y = conv(x, g.constant(5, 5, 3, 3), padding=((1, 1), (1, 1))) + g.constant(5, 1, 1)
    g.output(y, (y + x).apply(graph.ReluOp))
    product = g.input(9, 6, 4).transpose([1, 0, 2]).narrow(1, 2, 7) @ g.constant(4, 18)
    g.output((product * 2).reshape([6, 7, 3, 6]).transpose([2, 0, 3, 1]))
    g.check(like)


@devices
def test_other_element_types(like):
    g = Graph()
    for dtype in DType.FLOAT16, DType.BFLOAT16, DType.INT32, DType.UINT8:
        g.output(g.input(7, 20, dtype=dtype) @ g.constant(20, 19, dtype=dtype))
    g.output(
        conv(g.input(1, 3, 6, 5, dtype=DType.FLOAT16), g.input(9, 3, 3, 3, dtype=DType.FLOAT16))
    )
    g.check(like)


@devices
def test_a_nan_stays_in_its_row_and_column(like):
    g = Graph()
    a, b = g.random((7, 13), DType.FLOAT32), g.random((13, 19), DType.FLOAT32)
    a[6, 12], b[12, 18], a[0, 0] = np.nan, np.nan, np.inf
    g.output(g.given(a) @ g.given(b), g.given(a) @ g.builder.constant(b))
    g.check(like)


@pytest.mark.parametrize("like", ["avx512", "neon", "gpu", "h100"])
def test_depthwise(like):
    g = Graph()
    same = {"padding": ((1, 1), (1, 1))}
    g.output(conv(g.input(2, 19, 7, 11), g.constant(19, 1, 3, 3), groups=19, **same))
    g.output(conv(g.input(1, 32, 9, 9), g.constant(32, 1, 3, 3), groups=32, strides=(2, 2), **same))
    g.output(conv(g.input(1, 6, 8, 9), g.input(12, 1, 2, 3), groups=6, dilations=(2, 2)))
    g.output(conv(g.input(1, 8, 41), g.constant(8, 1, 9), groups=8, padding=((4, 4),)))
    g.check(like, [Depthwise.name])


def test_half_vectors_that_start_anywhere():
    g = Graph(DType.FLOAT16)
    g.output(conv(g.input(2, 20, 7, 21), g.constant(20, 1, 3, 3), groups=20, padding=((1, 1),) * 2))
    g.check("avx2", schedule=Depthwise(width=8, pixels=3, taps=3))


@pytest.mark.parametrize(
    ("like", "schedule"),
    [
        ("avx2", RegisterTile(width=4, vectors=3, rows=5, tiles=2, depth=4)),
        ("avx2", RegisterTile(width=1, vectors=1, rows=1, tiles=7, depth=36)),
    ],
    ids=str,
)
def test_each_tile(like, schedule):
    g = Graph()
    g.output(g.input(131, 36) @ g.constant(36, 133))
    g.check(like, [schedule.name], schedule)


@pytest.mark.parametrize("like", ["zen4", "avx2"])
def test_bfloat16_in_pairs(like):
    g = Graph(DType.BFLOAT16)
    g.output(g.input(13, 530) @ g.constant(530, 71), g.input(5, 7) @ g.constant(7, 3))
    g.output(g.input(9, 13).narrow(1, 1, 12) @ g.constant(12, 24))
    g.output(dot(g.input(10, 9), g.constant(17, 10), transpose_lhs=True, transpose_rhs=True))
    g.output(conv(g.input(1, 12, 9, 9), g.constant(10, 6, 3, 2), groups=2, padding=((1, 0),) * 2))
    g.check(like, ["register_tile"])


def test_the_portable_spelling_of_pairs():
    g = Graph(DType.BFLOAT16)
    g.output(g.input(13, 36) @ g.constant(36, 71))
    g.check("avx2", ["register_tile"], RegisterTile(8, 2, 3, tiles=2, depth=12, group=2))


@pytest.mark.parametrize("like", ["avx512", "neon"])
def test_images_of_a_few_colours(like):
    g = Graph()
    for colours in 1, 3, 4:
        x = g.input(2, colours, 5, 37)
        g.output(conv(x, g.constant(9, colours, 3, 3), padding=((1, 1), (2, 0))))
        g.output(x.move_axis(1, -1) * g.constant(colours))
    g.check(like)


def test_operands_that_a_work_group_gathers_lane_by_lane():
    g = Graph()
    x = g.input(17, 8, 24)
    g.output(conv(x, g.constant(4, 2, 3), groups=4, padding=((1, 1),)) + g.constant(4, 1))
    g.check("radeon-780m", ["local_tile"])
