"""One small, awkward problem for each schedule: what a slow driver or a simulator can afford."""

import numpy as np
import pytest
from graphs import Graph, conv, dot, packed, suppress

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules import SCHEDULES
from clave.lowering.schedules.gpu.tiles import WgmmaTile

pytestmark = pytest.mark.kernel

F32, F16 = DType.FLOAT32, DType.FLOAT16


def contractions(g):
    settings = {"strides": (2, 1), "padding": ((1, 1), (2, 0)), "channel_axis": 3}
    g.output(conv(g.input(1, 5, 3, 8), g.constant(11, 8, 3, 2), **settings) + g.constant(11))
    g.output(g.input(67, 72) @ g.input(72, 19))


def bytes_multiplied(g):
    x, weights = g.input(13, 68, dtype=DType.UINT8), g.constant(68, 35, dtype=DType.INT8)
    g.output(dot(x, weights, integer=True))


def depthwise(g):
    g.output(conv(g.input(1, 19, 5, 11), g.constant(19, 1, 3, 3), groups=19, padding=((1, 1),) * 2))


def winograd(g):
    weights = g.input(36, 5, 7).value
    g.output(g.input(1, 7, 5, 5).apply(graph.WinogradConvOp, weights, ((0, 1), (1, 1))))


def attention(g):
    q, k, v = g.input(1, 67, 16), g.input(1, 37, 16), g.input(1, 37, 16)
    g.output(q.apply(graph.AttentionOp, k.value, v.value, scale=0.25))


def one_step(g):
    key, value = (
        g.input(2, 34, 16).apply(graph.AppendOp, g.input(2, 1, 16).value, 1) for _ in "kv"
    )
    seen = (x.move_axis(0, 1).value for x in (key, value))
    g.output(g.input(2, 1, 16).apply(graph.AttentionOp, *seen, scale=0.25))
    g.output(g.input(3, 64) @ packed(g, 64, 19, bits=4, block=32), g.input(1, 21) @ g.input(21, 5))


def group_norms(g):
    g.output(
        g.input(2, 37, 12).apply(graph.GroupNormOp, 3),
        g.input(1, 7001, 4).apply(graph.GroupNormOp, 2),
    )


def suppression(g):
    g.output(suppress(g, 1, 2, 37, most=11))


def the_rest(g):
    x = g.input(7, 131)
    g.output(x.apply(graph.SoftmaxOp, 1), x.reduce("add", [0]), x.move_axis(0, 1) * 3)
    g.output(g.input(2, 37).apply(graph.SortOp, "ascending", 1))
    g.output(g.input(5, 3).scatter(g.input(2, 3), g.given(np.array([4, 1]))))


OTHERS = "rows", "reduction", "vectorized", "merge_sort", "scatter"
CASES = [
    (contractions, "avx2", F32, ["register_tile"]),
    (contractions, "gpu", F32, ["local_tile"]),
    (contractions, "a100", F16, ["mma_tile"]),
    (contractions, "h100", F16, ["wgmma_tile"]),
    (contractions, "radeon-780m", F16, ["row_mma_tile"]),
    (contractions, "mali-g52", F32, ["direct_tile"]),
    (suppression, "avx2", F32, ["suppression"]),
    (bytes_multiplied, "zen3", F32, ["register_tile"]),
    (contractions, "naive", F32, ["naive"]),
    (bytes_multiplied, "zen4", F32, ["register_tile"]),
    (bytes_multiplied, "gpu", F32, ["local_tile"]),
    (bytes_multiplied, "a100", F32, ["mma_tile"]),
    (depthwise, "avx2", F32, ["depthwise"]),
    (depthwise, "gpu", F16, ["depthwise"]),
    (winograd, "avx2", F32, ["winograd"]),
    (attention, "avx2", F32, ["register_attention"]),
    (attention, "gpu", F32, ["local_attention"]),
    (attention, "a100", F16, ["mma_attention"]),
    (attention, "h100", F16, ["wgmma_attention"]),
    (one_step, "avx2", F32, ["append", "split_attention", "packed_dot"]),
    (one_step, "gpu", F32, ["append", "one_query", "matvec"]),
    (group_norms, "gpu", F32, ["group_norm"]),
    (the_rest, "avx2", F32, OTHERS),
    (the_rest, "h100", F32, OTHERS),
]


@pytest.mark.parametrize(("problem", "like", "dtype", "expected"), CASES)
def test_a_small_problem(problem, like, dtype, expected):
    problem(g := Graph(dtype))
    forced = WgmmaTile(64, 16, 64, 16, depth=16, stages=3) if "wgmma_tile" in expected else None
    g.check(like, expected, forced)


def test_no_schedule_is_left_out():
    assert {name for *_, expected in CASES for name in expected} == set(SCHEDULES)
