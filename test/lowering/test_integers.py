"""Products of bytes, which must be exact, and weights that a kernel unpacks."""

import numpy as np
import pytest
from graphs import Graph, conv, dot

from clave import DType
from clave.api.executables import lowered
from clave.dialects import graph, host
from clave.lowering.schedules.gpu.tiles import LocalTile, MmaTile, WgmmaTile
from clave.support.device import DeviceDescription

pytestmark = pytest.mark.kernel


def codes(dtype, *shape):
    random = np.random.default_rng(shape)
    return random.integers(dtype.lowest, dtype.highest + 1, shape).astype(dtype.numpy)


class Bytes(Graph):
    def input(self, *shape):
        return self.given(codes(DType.UINT8, *shape))

    def constant(self, *shape):
        return self.builder.constant(codes(DType.INT8, *shape))


@pytest.mark.parametrize(
    "like", ["zen4", "zen3", "avx2", "neon", "gpu", "mali-g52", "a100", "h100", "naive"]
)
def test_default_schedules(like):
    g = Bytes()
    for m, k, n in (1, 1, 1), (1, 68, 35), (13, 532, 71), (5, 19, 24):
        g.output(dot(g.input(m, k), g.constant(k, n), integer=True))
    g.output(dot(g.input(2, 7, 9), g.given(codes(DType.INT8, 2, 9, 21)), integer=True))
    g.output(
        dot(
            g.input(12, 9), g.constant(17, 12), transpose_lhs=True, transpose_rhs=True, integer=True
        )
    )
    settings = {"strides": (2, 1), "padding": ((1, 1), (2, 0)), "integer": True}
    g.output(conv(g.input(2, 16, 9, 7), g.constant(10, 8, 3, 3), groups=2, **settings))
    g.output(conv(g.input(1, 19, 7, 11), g.constant(19, 1, 3, 3), groups=19, **settings))
    g.output(conv(g.input(1, 3, 91, 53), g.constant(64, 3, 7, 7), **settings))
    g.check(like)


@pytest.mark.parametrize(
    ("like", "tile"),
    [
        ("gpu", LocalTile(32, 64, 16, 64, depth=64, stages=2)),
        ("h100", LocalTile(8, 16, 8, 16, depth=32, stages=2, slices=2, parts=3)),
        ("h100", MmaTile(64, 64, 32, 32, depth=64, stages=3)),
        ("h100", WgmmaTile(128, 64, 64, 64, depth=128, stages=3)),
        ("h100", WgmmaTile(64, 16, 64, 16, depth=32, stages=3, slices=2, parts=2)),
    ],
    ids=str,
)
def test_each_tile(like, tile):
    g = Bytes()
    g.output(dot(g.input(131, 592), g.constant(592, 136), integer=True))
    settings = {"padding": ((1, 1), (2, 0)), "channel_axis": 3, "integer": True}
    sums = conv(g.input(2, 9, 7, 48), g.constant(80, 48, 3, 3), **settings)
    scale, zero = g.builder.constant(4096, DType.FLOAT32), g.builder.constant(9, DType.UINT8)
    g.output(sums.cast(DType.FLOAT32).scaled(graph.QuantizeOp, scale, zero))
    g.check(like, [tile.name], tile)


@pytest.mark.parametrize("like", ["zen4", "zen3", "avx2", "gpu", "h100"])
def test_sums_beyond_the_digits_of_float32(like):
    g = Graph()
    weights = np.full((4100, 3), 127, np.int8)
    weights[:, 1], weights[7] = -128, 2
    g.output(
        dot(g.given(np.full((2, 4100), 255, np.uint8)), g.builder.constant(weights), integer=True)
    )
    g.check(like)


@pytest.mark.parametrize("like", ["avx512", "gpu"])
def test_quantize_and_dequantize(like):
    g = Graph()
    x = g.given(np.array([*np.arange(-9, 9, 0.25), 1e9, -1e9, np.inf, -np.inf, np.nan], np.float32))
    for dtype in DType.UINT8, DType.INT8, DType.INT16, DType.UINT16, DType.INT4, DType.UINT2:
        parameters = g.builder.constant(0.5, x.dtype), g.given(codes(dtype, *x.shape))
        g.output(
            y := x.scaled(graph.QuantizeOp, *parameters), y.scaled(graph.DequantizeOp, *parameters)
        )
    g.check(like)


@pytest.mark.parametrize("like", ["avx512", "avx2", "gpu"])
def test_weights_are_unpacked_inside_the_kernel(like):
    g = Graph()
    b = g.builder
    for dtype, rows, blocks, size, columns in (
        (DType.INT8, 1, 1, 67, 35),
        (DType.UINT4, 13, 5, 32, 72),
        (DType.INT4, 2, 3, 7, 19),
    ):
        scale, zero = g.constant(columns, blocks, 1), b.constant(codes(dtype, columns, blocks, 1))
        weights = b.constant(codes(dtype, columns, blocks, size)).scaled(
            graph.DequantizeOp, scale, zero
        )
        g.output(
            dot(g.input(rows, blocks * size), weights.reshape([columns, -1]), transpose_rhs=True)
        )
    g.check(like)
    assert len(g.program().compile("cpu").manifest.launches) == 3


@pytest.mark.parametrize("features", [(), ("khr_dot",)])
def test_the_integer_dot_extension_asks_for_opencl_3(features):
    g = Bytes()
    g.output(dot(g.input(13, 64), g.constant(64, 32), integer=True))
    host.set_device(module := g.program().to_module(), DeviceDescription(features=features))
    manifest = lowered(module, "a GPU").manifest
    assert manifest.features == features
    assert ("dot(as_uchar4" in manifest.preamble) == bool(features)
    assert ("-cl-std=CL3.0" in manifest.build_options) == bool(features)
