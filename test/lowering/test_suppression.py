import numpy as np
import pytest
from graphs import Graph, suppress

from clave.dialects import graph
from clave.support.sizes import minimum

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("like", ["avx2", "avx512", "naive", "gpu"])
def test_awkward_sizes_ties_and_limits(like):
    g = Graph()
    g.output(suppress(g, 2, 3, 301, most=37))
    if like != "gpu":  # whose loop takes long to build
        g.output(suppress(g, 1, 1, 1, most=1), suppress(g, 1, 2, 17, most=17, floor=9))
        g.output(*(suppress(g, 1, 2, 67, most=67, limit=limit) for limit in (-1, 5, 2**40)))
    g.check(like, ["suppression"] if like.startswith("avx") else [])


def test_open_sizes():
    g = Graph()
    count = g.size("boxes", 200, 1, 7, 1031)
    g.output(suppress(g, g.size("images", 1, 2, 3, 1), 2, count, most=minimum(count, 50)))
    g.check("avx2", ["suppression"])


def test_scores_that_are_not_finite():
    g = Graph()
    lows = np.arange(6, dtype=np.float32) * 3
    boxes = g.given(np.stack([lows, lows, lows + 1, lows + 1])[None])
    scores = np.float32([[[np.nan, np.inf, -np.inf, 1, np.inf, np.nan]]])
    operands = scores, np.float32(0.5), np.float32(-np.inf), np.int64(6)
    g.output(boxes.apply(graph.SuppressOp, *(g.given(x).value for x in operands), (1, 1, 6)))
    (kept,) = g.program().compile().run(g.inputs).values()
    assert kept.ravel().tolist() == [1, 4, 3, -1, -1, -1]
