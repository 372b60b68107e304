"""Launches that a CPU runs as one, and arrays that it shares with the host."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from graphs import Graph, assert_same_outputs

from clave import TensorSpec
from clave.dialects import graph
from clave.runtime.memory import aligned_array
from clave.runtime.validation import validate

needs_pocl = pytest.mark.system


@needs_pocl
def test_a_model_with_more_buffers_than_a_kernel_has_arguments():
    g = Graph()
    x = g.input(37, 48)
    for _ in range(70):
        x = (x @ g.constant(48, 48) * 0.1 + g.constant(48)).apply(graph.TanhOp)
    g.output(x)
    compiled = g.program().compile("cpu")
    assert [bool(step.parts) for step in compiled.manifest.steps] == [True, True]
    expected = g.program().compile("cpu", portable=True).run(g.inputs)
    with ThreadPoolExecutor(3) as pool:
        for actual in pool.map(compiled.run, [g.inputs] * 60):
            np.testing.assert_equal(actual, expected)


@needs_pocl
@pytest.mark.parametrize("count", [0, 1, 300])
def test_a_counted_loop_is_one_launch(count):
    g = Graph()
    weights = g.constant(130, 130)

    def body(done, state):
        a, b = state
        mixed = (a @ weights * 0.01).apply(graph.TanhOp) + done.cast(g.dtype) * 0.01
        return True, [b, mixed], [mixed]

    done, state, rows = graph.loop(g.builder, body, [g.input(3, 130), g.input(3, 130)], count)
    g.output(done, *state, *rows)
    compiled, expected = g.program().compile("cpu"), g.program().compile("ref").run(g.inputs)
    assert not count or count in [step.repeats for step in compiled.manifest.steps]
    for _ in range(2):
        assert_same_outputs(compiled.run(g.inputs), expected)


@needs_pocl
def test_a_chain_without_its_parts_is_refused():
    g = Graph()
    g.output(-g.input(3))
    manifest = g.program().compile("cpu").manifest
    validate(manifest, {})
    (chain,) = manifest.steps
    with pytest.raises(ValueError, match="whether they are a chain"):
        validate(replace(manifest, steps=(replace(chain, parts=()),)), {})


def test_large_arrays_stay_the_callers():
    g = Graph()
    x = g.input(300, 301)
    g.output(doubled := x * 2, doubled, x, x + 1)
    compiled, aligned = g.program().compile("cpu"), aligned_array(TensorSpec(x.shape, x.dtype))
    results = []
    for n, given in enumerate([aligned, aligned[::-1], np.empty(x.shape, np.float32), aligned]):
        given[:] = n
        results.append(compiled.run({"x0": given}))
    for n, outputs in enumerate(results):
        assert [set(y.flat) for y in outputs.values()] == [{2 * n}, {2 * n}, {n}, {n + 1}]
        assert not any(np.shares_memory(y, aligned) for y in outputs.values())


@pytest.mark.kernel
def test_long_chains_with_open_sizes_share_a_kernel():
    g = Graph()
    x = g.input(g.size("rows", 5, 1), 16)
    for _ in range(200):
        x = (x @ (g.constant(16, 16) / 4)).apply(graph.TanhOp)
    g.output(x)
    compiled, reference = g.program().compile(), g.program().compile("ref")
    if "chains" in compiled.manifest.features:
        assert [step.first_part > 0 for step in compiled.manifest.steps] == [False, True]
        assert len(compiled.manifest.launched) == 1
    for inputs in g.feeds():
        np.testing.assert_allclose(
            *(p.run(inputs).popitem()[1] for p in (compiled, reference)), atol=1e-4
        )
