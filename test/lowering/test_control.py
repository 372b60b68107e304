"""Branches and loops on the device."""

import numpy as np
import pytest
from graphs import Graph, assert_same_outputs

import clave
from clave.dialects import graph

pytestmark = pytest.mark.kernel


def nested_model():
    g = Graph()
    x, weights, limit = g.input(3, 5), g.constant(5, 5), g.given(np.float32(40))

    def body(done, state):
        a, b, total = state
        is_even = done.combine(graph.RemOp, 2).compare("eq", 0)
        (row,) = graph.branch(is_even, lambda: [(a @ weights).apply(graph.TanhOp)], lambda: [x])
        total += abs(row).reduce("add", [0, 1])
        return total < limit, [b, a, total], [row, done]

    start = [x, x * 2, g.builder.constant(0, x.dtype)]
    count, state, rows = graph.loop(g.builder, body, start, 9, limit > 0, or_fail=True)
    g.output(count, *state, *rows, x + state[0])
    return g


@pytest.mark.parametrize("like", ["avx2", "zen4", "gpu"])
def test_a_branch_in_a_loop_whose_states_swap(like):
    nested_model().check(like)


def test_runs_that_take_different_numbers_of_iterations(tmp_path):
    g = nested_model()
    program = g.program()
    program.run_passes("optimize,lower", check_rewrites=True).save(tmp_path / "lowered.mlir")
    program.save(tmp_path / "graph.mlir")
    compiled = clave.parse_mlir(tmp_path / "lowered.mlir").compile()
    reference = clave.parse_mlir(tmp_path / "graph.mlir").compile("ref", optimize=False)
    for limit in 60, 15, -1:
        inputs = g.inputs | {"x1": np.float32(limit)}
        assert_same_outputs(compiled.run(inputs), reference.run(inputs))
    for each in compiled, reference:
        with pytest.raises(clave.InputError, match="ran 9 times without ending"):
            each.run(g.inputs | {"x1": np.float32(1e9)})


def test_a_counted_loop_reads_nothing_back():
    g = Graph()
    _, state, _ = graph.loop(g.builder, lambda _, s: (True, [s[0] * 2], []), [g.input(3)], 4)
    g.output(*state)
    compiled = g.program().compile(portable=True)
    assert compiled.manifest.steps[-1].condition is None
    np.testing.assert_equal(*compiled.run(g.inputs).values(), g.inputs["x0"] * 16)
