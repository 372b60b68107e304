"""Gates in the epilogues of their layers, and layers of widened half values."""

import pytest
from graphs import Graph, conv, scheduled

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules.pointwise import Naive

pytestmark = pytest.mark.kernel


def gated(y):
    half = y.shape[-1] // 2
    gate, up = y.narrow(y.rank - 1, 0, half), y.narrow(y.rank - 1, half, half)
    return gate * gate.apply(graph.SigmoidOp) * up


@pytest.mark.parametrize(
    ("like", "dtype"), [("gpu", DType.FLOAT32), ("a100", DType.FLOAT16), ("h100", DType.FLOAT16)]
)
def test_gates(like, dtype):
    g = Graph(dtype)
    g.output(gated(g.input(67, 24) @ g.constant(24, 38) + g.constant(38)))
    g.output(gated(g.input(3, 900) @ g.constant(900, 48)))
    g.output(gated(conv(g.input(1, 9, 8), g.constant(10, 8, 3), channel_axis=2)))
    regions = scheduled(g.program(), like)
    assert str(regions).count("host.dispatch") == 3
    g.check(like)


def test_the_naive_schedule_takes_pairs():
    g = Graph()
    g.output(gated(g.input(5, 7) @ g.constant(7, 6)))
    g.check("gpu", ["naive"], Naive())


@pytest.mark.parametrize("dtype", [DType.FLOAT16, DType.BFLOAT16])
def test_widened_operands_stay_on_the_tensor_cores(dtype):
    g = Graph(dtype)
    g.output(g.input(24, 67).widened().move_axis(0, 1) @ g.input(24, 19).widened())
    g.output(conv(g.input(1, 8, 5, 5).widened(), g.constant(11, 8, 3, 3).widened()))
    assert "local_tile" not in str(scheduled(g.program(), "a100"))
    g.check("a100", ["mma_tile"])
