"""One small, awkward problem for each schedule: what a slow driver or a simulator can afford."""

import pytest
from graphs import Graph

from clave import DType
from clave.api.verification import small_problems as small
from clave.lowering.schedules import SCHEDULES
from clave.lowering.schedules.gpu.attention import WgmmaAttention
from clave.lowering.schedules.gpu.tiles import WgmmaTile

pytestmark = pytest.mark.kernel

F32, F16 = DType.FLOAT32, DType.FLOAT16


OTHERS = "rows", "reduction", "vectorized", "merge_sort", "scatter"
TOO_LARGE_TO_BE_CHOSEN = WgmmaTile(64, 16, 64, 16, depth=16, stages=3), WgmmaAttention(64, 1, 16)
CASES = [
    (small.contractions, "avx2", F32, ["register_tile"]),
    (small.contractions, "gpu", F32, ["local_tile"]),
    (small.contractions, "a100", F16, ["mma_tile"]),
    (small.contractions, "h100", F16, ["wgmma_tile"]),
    (small.contractions, "radeon-7900", F16, ["row_mma_tile"]),
    (small.contractions, "mali-g52", F32, ["direct_tile"]),
    (small.suppression, "avx2", F32, ["suppression"]),
    (small.byte_products, "zen3", F32, ["register_tile"]),
    (small.contractions, "naive", F32, ["naive"]),
    (small.byte_products, "zen4", F32, ["register_tile"]),
    (small.byte_products, "gpu", F32, ["local_tile"]),
    (small.byte_products, "a100", F32, ["mma_tile"]),
    (small.depthwise, "avx2", F32, ["depthwise"]),
    (small.depthwise, "gpu", F16, ["depthwise"]),
    (small.pooled_convolution, "avx2", F32, ["line_buffered"]),
    (small.winograd, "avx2", F32, ["winograd"]),
    (small.attention, "avx2", F32, ["register_attention"]),
    (small.attention, "gpu", F32, ["local_attention"]),
    (small.attention, "a100", F16, ["mma_attention"]),
    (small.attention, "h100", F16, ["wgmma_attention"]),
    (small.one_token, "avx2", F32, ["append", "split_attention", "packed_dot"]),
    (small.one_token, "gpu", F32, ["append", "one_query", "matvec"]),
    (small.group_norms, "gpu", F32, ["group_norm"]),
    (small.rows_and_indices, "avx2", F32, OTHERS),
    (small.rows_and_indices, "h100", F32, OTHERS),
]


@pytest.mark.parametrize(("problem", "like", "dtype", "expected"), CASES)
def test_a_small_problem(problem, like, dtype, expected):
    problem(g := Graph(dtype))
    forced = next((each for each in TOO_LARGE_TO_BE_CHOSEN if each.name in expected), None)
    g.check(like, expected, forced)


def test_no_schedule_is_left_out():
    assert {name for *_, expected in CASES for name in expected} == set(SCHEDULES)
