"""Scatters and sorts."""

import numpy as np
import pytest
from graphs import Graph

from clave import DType, InputError
from clave.dialects import graph

pytestmark = pytest.mark.kernel

devices = pytest.mark.parametrize("like", ["avx2", "gpu", "naive"])


@devices
def test_scatters(like):
    g = Graph()
    repeated = g.given(np.array([[4, -1, 0], [4, 2, 4]]))
    for kind in "set", "add", "max":
        g.output(g.input(5, 19).scatter(g.input(2, 3, 19), repeated, kind=kind) * 2)
    halves = g.input(2, 5, dtype=DType.FLOAT16), g.input(2, 3, dtype=DType.FLOAT16)
    g.output(halves[0].scatter(halves[1], repeated, kind="mul", axis=1))
    g.output(g.input(5, 7).scatter(g.input(2, 3), repeated, repeated + 2))
    g.check(like)


@pytest.mark.parametrize("target", ["auto", "ref"])
def test_a_scatter_outside_is_an_error_that_names_the_node(target):
    g = Graph()
    g.builder.enter_node("write")
    g.output(g.input(3, 2).scatter(g.input(2, 2), g.given(np.array([1, 3]))))
    with pytest.raises(InputError, match=r"'write'.* outside the 3 entries"):
        g.program().compile(target).run(g.inputs)


@devices
def test_sorts(like):
    g = Graph()
    special = np.array([1, np.nan, -np.inf, 0.0, -0.0, np.inf, np.nan, 1], np.float32)
    for kind in "ascending", "descending":
        g.output(g.given(special).apply(graph.SortOp, kind, 0))
    g.output(g.input(2, 37, 3, dtype=DType.INT8).apply(graph.SortOp, "descending", 1))
    g.output(g.input(1, 1).apply(graph.SortOp, "ascending", 1))
    if like != "naive":
        g.output(g.input(301).apply(graph.SortOp, "ascending", 0))
    g.check(like)
