"""Each schedule with open sizes, at the smallest sizes, at primes and past the typical."""

import pytest
from graphs import Graph, assert_same_outputs, conv, dot

from clave import DType
from clave.dialects import graph
from clave.support.sizes import Span

pytestmark = pytest.mark.kernel


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.system)


DEVICES = [slow("naive"), "avx512", slow("gpu")]


@pytest.mark.parametrize("like", DEVICES)
def test_views_and_elementwise_work(like):
    g = Graph()
    m, n = g.size("m", 4, 1, 7, 33), g.size("n", 64, 1, 37, 130)
    past = g.size("past", 16, 0, 0, 19, low=0)
    x, b = g.input(m, n, 3), g.builder
    g.output(-x, x.transpose([2, 1, 0]), x.reshape([n, 3, m]).transpose([1, 0, 2]))
    g.output(x.slice([Span(0, m), Span.sliced(n, None, None, -2), range(1, 3)]))
    for mode in "constant", "reflect", "edge", "wrap":
        g.output(g.input(m, n).pad([(0, 0), (2, past)], 5, mode))
    g.output(b.concat([g.input(m, past), g.input(m, n)], 1) * n)
    g.output(b.iota([m, n], 1) + b.sizes([m, n // 2, 7], (3, 1, 1)), b.full([m, 0], 1, x.dtype))
    g.check(like)


@pytest.mark.parametrize("like", DEVICES)
def test_reductions_rows_and_sorts(like):
    g = Graph()
    m, n = g.size("m", 8, 1, 7, 2), g.size("n", 64, 1, 37, 40_000)
    short, maybe = g.size("short", 16, 1, 19, 200, high=200), g.size("maybe", 8, 0, 1, 21, low=0)
    x = g.input(m, n)
    g.output(x.mean([1]), x.reduce("max", [0]), g.input(maybe, 5).reduce("add", [0]))
    g.output(x.apply(graph.ArgReduceOp, "max", 1), g.input(m, short).apply(graph.ScanOp, "max", 1))
    g.output(
        g.input(m, short).apply(graph.SoftmaxOp, 1), g.input(n, 24).apply(graph.LayerNormOp, 1)
    )
    g.output(g.input(m, maybe).apply(graph.RmsNormOp, 1))
    order = g.input(m, short).apply(graph.SortOp, "ascending", 1)
    g.output(order, g.input(short, 3).gather(order))
    g.output(g.input(short).scatter(g.input(m, short), order, kind="max"))
    g.check(like)


@pytest.mark.parametrize(
    ("like", "dtype", "schedule"),
    [
        slow("naive", DType.FLOAT32, "naive"),
        ("avx512", DType.FLOAT32, "register_tile"),
        slow("gpu", DType.FLOAT32, "local_tile"),
        slow("a100", DType.FLOAT16, "mma_tile"),
        slow("h100", DType.FLOAT16, None),
    ],
)
def test_dots(like, dtype, schedule):
    g = Graph(dtype)
    m, n = g.size("m", 64, 1, 7, 131), g.size("n", 64, 1, 19, 70)
    k = g.size("k", 64, 0, 5, 300, low=0)
    g.output(g.input(2, m, 24) @ g.constant(24, 40), g.input(2, m, k) @ g.input(2, k, n))
    g.output(dot(g.input(k, 9), g.input(n, k), transpose_lhs=True, transpose_rhs=True))
    g.check(like, [schedule] if schedule else [])


@pytest.mark.parametrize(
    ("like", "schedules"),
    [
        ("avx512", ["winograd", "register_tile", "depthwise"]),
        slow("gpu", ["local_tile", "depthwise"]),
    ],
)
def test_windows(like, schedules):
    g = Graph()
    batch, rows, columns = g.size("b", 1, 1, 3), g.size("h", 32, 1, 7), g.size("w", 32, 1, 19)
    x, colours = g.input(batch, 16, rows, columns), g.input(batch, 3, rows, columns)
    same, halving = {"padding": ((1, 1),) * 2}, {"strides": (2, 2)}
    g.output(conv(x, g.constant(32, 16, 3, 3), **same))
    g.output(conv(colours, g.constant(8, 3, 3, 3), **same, **halving))
    g.output(conv(x, g.constant(16, 1, 3, 3), groups=16, **same, **halving))
    g.output(x.apply(graph.PoolOp, "max", (3, 3), **same, **halving))
    g.output(colours.apply(graph.ConvTransposeOp, g.constant(3, 4, 2, 2).value, **halving))
    g.check(like, schedules)


@pytest.mark.parametrize(
    ("like", "dtype", "schedule"),
    [
        ("avx512", DType.FLOAT32, "register_attention"),
        slow("gpu", DType.FLOAT32, "local_attention"),
        slow("a100", DType.FLOAT16, "mma_attention"),
    ],
)
def test_attention(like, dtype, schedule):
    g = Graph(dtype)
    batch, queries = g.size("batch", 1, 1, 2, 1), g.size("queries", 128, 1, 37, 150)
    keys = g.size("keys", 128, 1, 37, 300)
    query, key, value = (g.input(batch, 2, rows, 16) for rows in (queries, keys, keys))
    mask = g.input(batch, keys).broadcast([batch, 2, queries, keys], [0, 3])
    g.output(query.apply(graph.AttentionOp, key.value, value.value, mask.value, scale=0.25))
    g.check(like, [schedule])


def test_a_loop_of_open_length():
    g = Graph()
    steps, width = g.size("steps", 8, 0, 1, 13, low=0), g.size("width", 4, 1, 3, 50)
    rows = g.input(steps, width)

    def body(step, state):
        total = state[0] + rows.gather(step)
        return True, [total], [total]

    _, last, stacks = graph.loop(g.builder, body, [g.input(width)], steps)
    g.output(*last, *stacks)
    compiled, reference = (g.program().compile(target) for target in ("auto", "ref"))
    for inputs in g.feeds():
        assert_same_outputs(compiled.run(inputs), reference.run(inputs))


def test_a_divisor_that_is_one_less_than_a_stride():
    """PoCL 3.1 wrote nothing where the kernel worked out the divisor itself."""
    g = Graph()
    x = g.input(g.size("batch", 16, 16, high=116), 17, g.size("length", 2, 5, low=2))
    y = conv(x, g.constant(17, 1, 2), groups=17)
    g.output(y.clamp(0, 2), y.gather(g.builder.constant(-7)))
    compiled, reference = g.program().compile(), g.program().compile("ref")
    for inputs in g.feeds():
        assert_same_outputs(compiled.run(inputs), reference.run(inputs))
