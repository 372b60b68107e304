"""The GPU contractions. Where the device lacks an instruction, its portable spelling runs."""

import numpy as np
import pytest
from graphs import Graph, conv, dot, scheduled

from clave import DType
from clave.dialects import graph
from clave.lowering.schedules.gpu.direct_tile import DirectTile
from clave.lowering.schedules.gpu.tiles import LocalTile, MmaTile, WgmmaTile

pytestmark = pytest.mark.kernel

F32, F16, BF16 = DType.FLOAT32, DType.FLOAT16, DType.BFLOAT16
TILES = [
    ("gpu", F32, LocalTile(64, 64, 64, 32, depth=16, stages=2)),
    ("gpu", F16, LocalTile(32, 64, 16, 32, depth=8, stages=2)),
    ("gpu", F32, LocalTile(8, 16, 8, 16, depth=8, stages=2, slices=4, parts=3)),
    ("h100", F32, LocalTile(64, 32, 32, 32, depth=32, stages=3, slices=2)),
    ("h100", F16, MmaTile(64, 64, 32, 32, depth=32, stages=3)),
    ("h100", BF16, MmaTile(16, 32, 16, 16, depth=16, stages=4, slices=2, parts=2)),
    ("h100", F16, MmaTile(32, 64, 32, 64, depth=64, stages=2, workers=3)),
    ("h100", F16, WgmmaTile(128, 96, 64, 96, depth=64, stages=3, workers=3)),
    ("h100", F16, WgmmaTile(64, 144, 64, 144, depth=32, stages=3)),
    ("h100", BF16, WgmmaTile(128, 128, 128, 128, depth=32, stages=4)),
    ("h100", F16, WgmmaTile(64, 16, 64, 16, depth=16, stages=3, slices=2)),
    ("mali-g52", F32, DirectTile(rows=3, vectors=2)),
]


@pytest.mark.parametrize(("like", "dtype", "tile"), TILES, ids=str)
def test_each_tile(like, dtype, tile):
    g = Graph(dtype)
    g.output((g.input(131, 264) @ g.constant(264, 136) + g.constant(136)).apply(graph.ReluOp))
    g.output(g.input(2, 19, 203) @ g.input(2, 203, 37))
    g.output(g.input(35, 200) @ g.input(200, 144))
    g.output(g.input(9, 40) @ g.constant(40, 176) + g.input(9, 176))  # the last panel overlaps
    g.output(dot(g.input(208, 21), g.input(40, 208), transpose_lhs=True, transpose_rhs=True))
    settings = {"strides": (2, 1), "padding": ((1, 1), (2, 0)), "channel_axis": 3}
    g.output(conv(g.input(2, 9, 7, 24), g.constant(20, 24, 3, 3), **settings))
    g.check(like, [tile.name], tile)


DEFAULTS = {
    "a100": "mma_tile",
    "adreno-630": "local_tile",
    "radeon-7900": "row_mma_tile",
    "mali-g52": "direct_tile",
}


@pytest.mark.parametrize(("like", "expected"), DEFAULTS.items())
@pytest.mark.parametrize("dtype", [F16, BF16], ids=str)
def test_default_tiles_in_one_to_three_dimensions(like, expected, dtype):
    g = Graph(dtype)
    g.output(g.input(1, 1) @ g.constant(1, 1), g.input(1, 2051) @ g.constant(2051, 35))
    g.output(conv(g.input(3, 16, 31), g.constant(7, 16, 3), padding=((1, 1),)))
    g.output(conv(g.input(1, 12, 9, 9), g.input(10, 6, 3, 2), groups=2, dilations=(2, 3)))
    g.output(conv(g.input(1, 8, 4, 5, 6), g.constant(24, 8, 2, 3, 2), padding=((1, 0),) * 3))
    g.check(like, [expected])


@pytest.mark.parametrize("like", ["gpu", "h100"])
@pytest.mark.parametrize("dtype", [F32, F16], ids=str)
def test_operands_that_are_padded_to_whole_chunks(like, dtype):
    g = Graph(dtype)
    stem = {"strides": (2, 2), "padding": ((3, 3), (3, 2))}
    g.output(conv(g.input(1, 3, 91, 93), g.constant(64, 3, 7, 7), **stem))
    g.output(conv(g.input(1, 33, 35, 37), g.constant(63, 33, 3, 3)))
    g.output(g.input(257, 259) @ g.constant(259, 261))
    g.check(like)


@pytest.mark.parametrize("like", ["gpu", "h100"])
def test_columns_that_are_padded_to_whole_stores(like):
    g = Graph(F16)
    g.output((g.input(2, 515, 64) @ g.input(64, 259)).reshape([2, 259, 515]).narrow(1, 1, 200))
    assert "x264xf16" in str(scheduled(g.program(), like))
    g.check(like)


@pytest.mark.parametrize("like", ["gpu", "h100"])
def test_a_concat_is_read_in_place(like):
    g = Graph(F16)
    pieces = [g.input(2, 5, 7, 24), g.input(2, 10, 14, 40).slice(_every_other_pixel(40))]
    g.output(conv(g.builder.concat(pieces, 3), g.constant(48, 64, 1, 1), channel_axis=3))
    g.check(like)


def test_tf32_rounds_its_operands_and_no_more():
    g = Graph()
    exact = [g.random(shape, F16).astype(np.float32) for shape in ((67, 136), (136, 75))]
    g.output(g.given(exact[0]) @ g.builder.constant(exact[1]))
    g.check("h100", ["mma_tile"], passes="allow-tf32")


def _every_other_pixel(channels):
    return [range(2), range(0, 10, 2), range(0, 14, 2), range(channels)]
