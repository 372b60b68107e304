"""Layers that write their results straight into a concat."""

import pytest
from graphs import Graph, conv, scheduled

from clave import DType
from clave.dialects import graph

pytestmark = pytest.mark.kernel
SAME = {"padding": ((1, 1), (1, 1)), "channel_axis": 3}


def check(g, like, count):
    joined = scheduled(g.program(), like).run_passes("concat-in-place")
    assert str(joined).count("host.join") == count
    g.check(like)


def branches(g, x):
    wide = conv(x, g.constant(19, 8, 3, 3), **SAME).apply(graph.ReluOp)
    narrow = conv(wide, g.constant(5, 19, 1, 1), channel_axis=3)
    return [x * 2, wide, narrow, x.apply(graph.PoolOp, "max", (3, 3), **SAME)]


@pytest.mark.parametrize(
    ("like", "dtype"), [("zen4", DType.FLOAT32), ("gpu", DType.FLOAT32), ("h100", DType.FLOAT16)]
)
def test_pieces_of_awkward_sizes(like, dtype):
    g = Graph(dtype)
    g.output(g.builder.concat(branches(g, g.input(2, 7, 5, 8)), 3))
    first, second = (g.input(rows, 24) @ g.constant(24, 40) for rows in (3, 67))
    g.output(g.builder.concat([first, second, first], 0), second)
    g.output(g.builder.concat([g.input(9, 24) @ g.constant(24, n) for n in (1, 8, 1)], 1))
    check(g, like, 3)


@pytest.mark.parametrize("like", ["avx2", "h100"])
def test_open_sizes(like):
    g = Graph()
    height, rows = g.size("height", 7, 1, 20), g.size("rows", 9, 0, 33, low=0)
    g.output(g.builder.concat(branches(g, g.input(1, height, 5, 8)), 3))
    first, second = (g.input(count, 6) @ g.constant(6, 7) for count in (rows, height))
    g.output(g.builder.concat([first, second], 0))
    check(g, like, 2)
