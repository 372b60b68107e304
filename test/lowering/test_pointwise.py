"""Elementwise work, views and pools."""

import itertools

import numpy as np
import pytest
from graphs import Graph

from clave import DType, InputError
from clave.dialects import graph

pytestmark = pytest.mark.kernel

devices = pytest.mark.parametrize("like", ["avx512", "gpu", "naive"])
SPECIAL = [0.0, -0.0, 0.5, -0.5, 1, -1, 1.5, 2.5, -3, 7, np.inf, -np.inf, np.nan]
ELEMENTWISE = [op for op in graph.Graph.operations if issubclass(op, graph.ElementwiseOp)]
PLAIN = [
    op
    for op in ELEMENTWISE
    if not op.SETTINGS and not issubclass(op, graph.SelectOp | graph.ScaledOp)
]


def edge_values(dtype):
    if dtype.is_float:
        return np.array(SPECIAL, dtype.numpy)
    values = [dtype.lowest, dtype.highest, 0, 1, 2, 3, 7] + [-1, -2, -7] * (dtype.lowest < 0)
    return np.array(values, dtype.numpy)


@pytest.mark.parametrize("like", ["avx512", pytest.param("naive", marks=pytest.mark.system)])
@pytest.mark.parametrize("dtype", ["f32", "f64", "f16", "i8", "i32", "ui64", "i1"], ids=str)
def test_every_elementwise_op(like, dtype):
    g, dtype = Graph(), DType(dtype)
    a, b = (g.given(x.ravel()) for x in np.meshgrid(edge_values(dtype), edge_values(dtype)))
    results = [
        a.apply(op) if issubclass(op, graph.UnaryOp) else a.combine(op, b)
        for op in PLAIN
        if dtype in op.DTYPES
    ]
    results += [a.compare(kind, b).select(a, b) for kind in ("eq", "ne", "lt", "le", "gt", "ge")]
    g.output(*results)
    g.check(like)


@pytest.mark.parametrize("like", ["avx2", "naive"])
def test_casts(like):
    g = Graph()
    ring = map(DType, ["f32", "i8", "bf16", "i1", "f16", "i64", "ui16", "f64", "i32", "ui8", "f32"])
    for source, target in itertools.pairwise(ring):
        values = np.array([0, 0.3, 1, 1.7, 2.5, 3, 100, 127, 0, 9, 65]).astype(source.numpy)
        g.output(g.given(values).cast(target))
    wide = g.given(np.array([1 + 2**-11, 1 + 3 * 2**-8, 1e5, -1e39, np.nan], np.float64))
    g.output(*(wide.cast(half).cast(DType.FLOAT32) for half in (DType.FLOAT16, DType.BFLOAT16)))
    g.check(like)


@devices
def test_views(like):
    g = Graph()
    x = g.input(3, 5, 19)
    g.output(x.transpose([2, 0, 1]) + g.input(5), x.reshape([19, 15]).transpose([1, 0]))
    g.output(x.slice([range(2, -1, -1), range(1, 5, 2), range(2, 19)]) * g.input(3, 1, 1))
    g.output(x.reverse([2]), g.input() * g.builder.iota([4, 17], 1, DType.FLOAT32))
    g.output(g.builder.concat([x, g.input(3, 5, 2), -x], 2), g.builder.concat([x, abs(x)], 0))
    g.output(g.input() + 1, g.input(5, dtype=DType.BOOL).broadcast([5, 21], [0]))
    g.check(like)


@devices
def test_pads(like):
    g = Graph()
    for mode in "constant", "edge", "reflect", "wrap":
        g.output(g.input(4, 18).pad([(1, 6), (3, 2)], g.input(), mode))
    g.check(like)


@devices
def test_gathers(like):
    g = Graph()
    rows = g.given(np.array([[6, -7, 0], [-1, 3, 3]], np.int32))
    columns = g.given(np.array([[18, 0, -19], [2, 2, 5]], np.int64))
    table = g.input(7, 19)
    g.output(table.gather(rows) + 1, table.gather(columns, axis=1), table.gather(rows, columns))
    g.check(like)


@pytest.mark.parametrize("target", ["auto", "ref"])
@pytest.mark.parametrize("index", [7, -8, 2**40])
def test_an_index_outside_is_an_error_that_names_the_node(target, index):
    g = Graph()
    g.builder.enter_node("embed")
    g.output(g.constant(7, 19).gather(g.given(np.array([1, 2]))))
    compiled = g.program().compile(target)
    with pytest.raises(InputError, match=r"'embed'.* outside the 7 entries"):
        compiled.run({"x0": np.array([1, index])})
    assert compiled.run(g.inputs)


@devices
def test_pools(like):
    g = Graph()
    settings = {"strides": (2, 3), "padding": ((1, 2), (1, 0)), "dilations": (1, 2)}
    for kind in "max", "add":
        g.output((g.input(2, 19, 7, 9) - 3).apply(graph.PoolOp, kind, (3, 2), **settings))
    g.output(g.input(1, 3, 11, dtype=DType.INT8).apply(graph.PoolOp, "max", (4,)))
    g.check(like)


@devices
def test_empty_tensors(like):
    g = Graph()
    empty = g.input(3, 0)
    g.output(empty + 1, empty.reduce("max", [1]), empty @ g.input(0, 4))
    g.output(g.builder.concat([empty, g.input(3, 2)], 1), empty.pad([(0, 0), (1, 1)], 5))
    g.output(g.input(0, 0).apply(graph.ArgReduceOp, "min", 0))
    g.check(like)


@pytest.mark.parametrize("like", ["avx2", "naive"])
def test_storage_types(like):
    g = Graph()
    for dtype in (dtype for dtype in DType if dtype.is_storage):
        codes = np.arange(1 << dtype.bits, dtype=np.uint8).view(dtype.numpy)
        g.output(g.given(codes).reverse([0]).widened())
        values = np.sort(codes.astype(np.float32))
        if dtype.is_float:  # ties, values just beside them, and overflows
            ties = values[1:] / 2 + values[:-1] / 2
            values = np.concatenate(
                [ties, np.nextafter(ties, np.inf), values * 1.5, [1e9, -np.inf]]
            )
        if dtype is not DType.FLOAT8_E8M0FNU:
            g.output(g.given((values * 3 if dtype.is_integer else values).astype("f4")).cast(dtype))
    g.check(like)


@pytest.mark.parametrize("like", ["avx2", "naive"])
def test_bitcasts(like):
    g = Graph()
    halves = np.arange(0, 1 << 16, 7, dtype=np.uint16)
    g.output(*(g.given(halves).bitcast(half) for half in (DType.FLOAT16, DType.BFLOAT16)))
    g.output(
        g.input(19, dtype=DType.FLOAT16).bitcast(DType.INT16), g.input(19).bitcast(DType.INT32)
    )
    g.check(like)


@pytest.mark.parametrize("dtype", [DType.INT32, DType.INT64], ids=str)
def test_signed_overflow_wraps(dtype):
    """A compiler that takes it for impossible would decide these comparisons beforehand."""
    g = Graph(dtype)
    x = g.given(np.array([dtype.highest, dtype.lowest, 5], dtype.numpy))
    g.output(x + 1 > x, x - 1 < x, abs(x) >= 0, (x * 2) / 2, -x < 0)
    g.check("avx2")


@pytest.mark.parametrize("like", ["avx2", "avx512"])
def test_short_rows_of_any_type(like):
    g = Graph()
    for dtype in DType.BOOL, DType.INT8, DType.INT64, DType.FLOAT16, DType.BFLOAT16:
        g.output(g.input(2, 37, dtype=dtype).move_axis(0, 1))
    g.output(g.input(3, 37).move_axis(0, 1) > g.constant(3))
    g.check(like)
