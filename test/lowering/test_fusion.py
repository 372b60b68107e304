"""What a layer on a GPU takes in: gates, casts, upsampling and concats."""

import numpy as np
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


@pytest.mark.parametrize(("like", "side"), [("gpu", 25), ("a100", 24), ("gpu", 5), ("avx2", 25)])
def test_upsampling_is_left_to_the_convolution_after_it(like, side):
    g = Graph(DType.FLOAT16 if like == "a100" else DType.FLOAT32)
    x = g.input(1, side, side + 1, 8)
    for axis in 1, 2:
        x = x.gather(g.builder.constant(np.arange(x.shape[axis]).repeat(2)), axis=axis)
    g.output(
        conv(x, g.constant(12, 8, 3, 3), padding=((1, 1),) * 2, channel_axis=3) + g.constant(12)
    )
    regions = str(scheduled(g.program(), like))
    assert regions.count("host.dispatch") == 1
    assert ("x48xf" in regions) == (like != "avx2" and side > 5)
    g.check(like)


def test_a_group_norm_and_a_convolution_both_read_a_concat_in_place():
    g = Graph(DType.FLOAT16)
    both = g.builder.concat([g.input(2, 3, 5, 8), g.input(2, 3, 5, 16)], 3)
    g.output(both.reshape([2, 15, 24]).apply(graph.GroupNormOp, 4))
    g.output(conv(both, g.constant(8, 24, 1, 1), channel_axis=3))
    assert str(scheduled(g.program(), "gpu")).count("host.dispatch") == 2
    g.check("gpu")


def test_the_rough_functions_are_as_good_as_float16_can_tell():
    g = Graph(DType.FLOAT16)
    x = g.given(np.arange(1 << 16, dtype=np.uint16).view(np.float16))
    g.output(*(x.apply(op) for op in (graph.ExpOp, graph.SigmoidOp, graph.TanhOp, graph.ErfOp)))
    actual = scheduled(g.program(), "h100").compile(optimize=False).run(g.inputs)
    for name, expected in g.program().compile("ref").run(g.inputs).items():
        np.testing.assert_allclose(actual[name], expected, 2**-10, 2**-24, err_msg=name)
