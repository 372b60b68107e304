"""Fused attention, on lengths that fill no tile."""

import numpy as np
import pytest
from graphs import Graph, scheduled

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules.cpu.attention import RegisterAttention
from clave.lowering.schedules.gpu.attention import LocalAttention, MmaAttention, WgmmaAttention
from clave.lowering.schedules.pointwise import Naive
from clave.runtime.devices import list_devices

pytestmark = pytest.mark.kernel

SCHEDULES = [
    ("avx512", DType.FLOAT32, RegisterAttention(16, 2, 7, keys=252, bands=2)),
    ("neon", DType.BFLOAT16, RegisterAttention(4, 3, 5, keys=20, bands=1)),
    ("gpu", DType.FLOAT32, LocalAttention(8, 2, 16)),
    ("iris-xe", DType.FLOAT16, LocalAttention(16, 1, 32, columns=16, stages=1)),
    ("gpu", DType.FLOAT32, Naive()),
    ("h100", DType.FLOAT32, LocalAttention(16, 2, 32)),
    ("h100", DType.FLOAT16, MmaAttention(16, 4, 32)),
    # With one team, Intel's CPU runtime corrupts its heap, though Oclgrind finds no fault.
    ("h100", DType.BFLOAT16, MmaAttention(32, 2, 64)),
    ("h100", DType.FLOAT16, WgmmaAttention(64, 1, 32)),
    ("h100", DType.FLOAT16, WgmmaAttention(64, 1, 16, multiple=32)),
    ("h100", DType.FLOAT16, WgmmaAttention(64, 2, 64, overlap=1)),
]
HAS_GPU = any(device.kind == "gpu" for device in list_devices())
NEEDS_GPU = [pytest.mark.gpu, pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")]


def schedules(*imitated):
    """A CPU takes long to imitate an H100, so it does so only for these schedules."""
    cases = [
        pytest.param(*case, marks=NEEDS_GPU * (case[0] == "h100" and case[2] not in imitated))
        for case in SCHEDULES
    ]
    return pytest.mark.parametrize(("like", "dtype", "schedule"), cases, ids=str)


def attend(g, queries, keys, depth, width, mask=None, **settings):
    q, k, v = g.input(2, queries, depth), g.input(2, keys, depth), g.input(2, keys, width)
    mask = mask and mask.broadcast_to((2, queries, keys)).value
    return q.apply(graph.AttentionOp, k.value, v.value, mask, scale=depth**-0.5, **settings)


@schedules(
    LocalAttention(16, 2, 32),
    MmaAttention(16, 4, 32),
    WgmmaAttention(64, 2, 64, overlap=1),
    WgmmaAttention(64, 1, 16, multiple=32),
)
def test_sizes(like, dtype, schedule):
    g = Graph(dtype)
    g.output(attend(g, 1, 1, 1, 1), attend(g, 67, 131, 64, 64), attend(g, 5, 37, 19, 40))
    heads = g.input(1, 21, 3, 2, 32).transpose([2, 0, 3, 1, 4]).unstack(0)
    joined = heads[0].apply(graph.AttentionOp, heads[1].value, heads[2].value, scale=0.2)
    g.output(joined.transpose([0, 2, 1, 3]).reshape([21, 64]))
    g.check(like, [schedule.name], schedule)


@schedules(MmaAttention(16, 4, 32))
def test_masks(like, dtype, schedule):
    g = Graph(dtype)
    late = np.arange(70) >= np.arange(9)[:, None] * 9  # whole steps are masked, and the last row
    added = np.where(late, 0, -np.inf).astype(dtype.numpy)
    g.output(attend(g, 9, 70, 16, 16, g.given(late)))
    g.output(attend(g, 9, 70, 16, 16, g.given(late), masked_score=-1e4))
    g.output(attend(g, 9, 70, 16, 16, g.given(added), zero_nan_rows=True))
    g.output(attend(g, 9, 70, 16, 16, g.input(70)))
    g.check(like, [schedule.name], schedule)


@pytest.mark.parametrize("like", ["avx2", "zen4", "mali-g52", "a100", "h100"])
def test_defaults(like):
    g = Graph(DType.FLOAT16)
    g.output(attend(g, 33, 45, 80, 80), attend(g, 1, 197, 32, 32), attend(g, 3, 5, 300, 300))
    g.check(like)


@schedules(WgmmaAttention(64, 1, 32))
def test_keys_that_a_mask_hides_are_skipped(like, dtype, schedule):
    g, rows = Graph(dtype), np.arange(150)[:, None] * 2
    causal, window = np.arange(300) <= rows, abs(np.arange(300) - rows) < 100
    # Rows that see nothing, and a hole, which no range describes.
    ragged = causal & (np.arange(300) >= 70) & (np.arange(300) != 200)
    lowest = np.where(ragged, 0, -dtype.limits.largest).astype(dtype.numpy)
    g.output(attend(g, 150, 300, 16, 16, g.builder.constant(window)))
    g.output(attend(g, 150, 300, 16, 16, g.given(lowest)))
    g.output(attend(g, 150, 300, 16, 16, g.given(ragged), zero_nan_rows=True))
    assert str(scheduled(g.program(), like)).count("graph.ranged_mask") == 3
    g.check(like, [schedule.name], schedule)


@schedules()
def test_a_cap_and_scores_that_keep_growing(like, dtype, schedule):
    g = Graph(dtype)
    g.output(attend(g, 9, 70, 16, 16, g.input(70, dtype=DType.FLOAT32), softcap=0.7))
    g.output(attend(g, 9, 70, 16, 16, g.input(70), masked_score=0.0, mask_replaces=True))
    g.output(attend(g, 9, 140, 16, 16, g.given(np.linspace(-60, 60, 140, dtype=np.float32))))
    g.check(like, [schedule.name], schedule)


@pytest.mark.parametrize("like", ["mali-g52", "h100"])
def test_heads_of_any_depth_are_fused(like):
    g = Graph(DType.FLOAT16)
    depths = [40, 160, 256, *[512] * (like == "h100")]
    g.output(*(attend(g, 9, 37, depth, depth) for depth in depths))
    regions = g.program().run_passes(f"describe-device{{like={like}}},decompose")
    assert str(regions).count("= graph.attention") == len(depths)
    g.check(like)
