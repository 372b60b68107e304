"""Reductions, scans, softmax and norms."""

import numpy as np
import pytest
from graphs import Graph

from clave import DType
from clave.dialects import graph
from clave.extend import Team
from clave.lowering.schedules.reduction import Reduction

pytestmark = pytest.mark.kernel

devices = pytest.mark.parametrize("like", ["avx512", "gpu", "naive"])


@devices
def test_each_set_of_axes(like):
    g = Graph()
    for axes in [0], [1], [2], [0, 1], [0, 2], [1, 2], [0, 1, 2]:
        g.output(g.input(5, 37, 21).reduce("add", axes))
    g.output((g.input(3, 130, 32) * g.input(32)).reduce("max", [1]) + 1)
    g.check(like, [] if like == "naive" else ["reduction"])


@devices
def test_each_combiner_and_type(like):
    g = Graph()
    with_nan = g.random((4, 45), DType.FLOAT32)
    with_nan[1, 44] = with_nan[2, 0] = np.nan
    g.output(*(g.given(with_nan).reduce(kind, [1]) for kind in ("max", "min", "mul")))
    g.output(g.input(3, 41, dtype=DType.INT8).reduce("add", [1]))
    g.output(g.input(41, 3, dtype=DType.INT64).reduce("min", [0]))
    g.output(g.input(9, 3, dtype=DType.BOOL).reduce("min", [1]))
    g.output(g.input(20, 9, dtype=DType.BOOL).reduce("max", [0]))
    g.output(g.input(2, 999, dtype=DType.FLOAT16).reduce("add", [1]))
    g.check(like)


@pytest.mark.parametrize("like", ["gpu", "h100"])
def test_short_rows_of_bytes_whose_addresses_nvidia_confused(like):
    g = Graph()
    for length in 3, 5, 9:
        x = (g.input(17, length, dtype=DType.UINT8).cast(DType.INT32) - 4).cast(DType.FLOAT32) / 64
        g.output((x * x).mean([1]) + 0.01)
    g.check(like, ["reduction"])


@pytest.mark.parametrize("like", ["avx2", "gpu"])
def test_long_reductions_in_two_stages(like):
    g = Graph()
    g.output(abs(g.input(70_001)).reduce("add", [0]), g.input(17_011, 5).reduce("max", [0]))
    g.check(like)


@pytest.mark.parametrize("schedule", [Reduction(4, 32, 2, 3), Reduction(2, 1, 4, 7)], ids=str)
def test_parts_that_do_not_divide(schedule):
    g = Graph()
    g.output(g.input(3, 101).reduce("add", [1]), g.input(5, 7).reduce("min", [0]))
    g.check("gpu", ["reduction"], schedule)


@devices
def test_positions_and_scans(like):
    g = Graph()
    ties = np.array([[1, 3, 3, np.nan, np.nan], [2, 0, 2, 0, 1]], np.float32)
    g.output(*(g.given(ties).apply(graph.ArgReduceOp, kind, 1) for kind in ("max", "min")))
    g.output(g.input(7, 3, dtype=DType.INT32).apply(graph.ArgReduceOp, "max", 0))
    g.output(g.input(3, 19, 2).apply(graph.ScanOp, "add", 1) * 2)
    g.check(like)


@devices
def test_rows(like):
    g = Graph()
    for op in graph.SoftmaxOp, graph.LayerNormOp, graph.RmsNormOp:
        g.output(g.input(7, 37).apply(op, 1) * g.constant(37), g.input(2, 1100).apply(op, 1))
    g.output(g.input(3, 5, 4).apply(graph.SoftmaxOp, 1), g.input(5, 1).apply(graph.SoftmaxOp, 1))
    g.output((g.input(3, 40, dtype=DType.FLOAT16) * 512).apply(graph.LayerNormOp, 1))
    masked = np.array([[0, -np.inf, 1000], [-np.inf] * 3, [1, np.nan, 2]], np.float32)
    g.output(g.given(masked).apply(graph.SoftmaxOp, 1))
    g.check(like, [] if like == "naive" else ["rows"])


@devices
def test_attention(like):
    g = Graph()
    query, key, value = g.input(2, 3, 7, 5), g.input(2, 3, 19, 5), g.input(2, 3, 19, 6)
    keep = np.random.default_rng(0).random((7, 19)) < 0.7
    keep[3] = False
    for mask in g.input(19), g.given(keep):
        mask = mask.broadcast_to([2, 3, 7, 19]).value
        settings = {"scale": 0.4, "zero_nan_rows": True}
        g.output(query.apply(graph.AttentionOp, key.value, value.value, mask, **settings))
    g.check(like)


def test_attention_of_no_depth_gives_the_mean_of_its_values():
    g = Graph()
    g.output(g.input(2, 7, 0).apply(graph.AttentionOp, *(g.input(2, 5, n).value for n in (0, 4))))
    g.check("avx512")


@pytest.mark.system
@pytest.mark.parametrize("size", [6, 17, 35])
def test_a_team_of_any_size(size, monkeypatch):
    launch = Team.launch
    monkeypatch.setattr(Team, "launch", lambda k, device, n, *_: launch(k, device, n, size, 2))
    g = Graph()
    g.output(g.input(5, 17_001).apply(graph.SoftmaxOp, 1))
    g.check("h100", ["rows"])
