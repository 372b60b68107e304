"""Folding with constants that are too large to spell in a lit test."""

from graphs import Graph, assert_same_outputs


def ops_after_folding(g):
    folded = g.program().run_passes("propagate-constants,dce")
    expected = g.program().compile("ref", optimize=False).run(g.inputs)
    assert_same_outputs(folded.compile("ref", optimize=False).run(g.inputs), expected)
    return [op.name for op in folded.to_module().walk() if op.name.startswith("graph.")]


def test_standardised_weights_fold():
    g = Graph()
    w = g.constant(1500, 8)
    mean = w.reduce("add", [1]).broadcast(w.shape, [0]) / 8
    centred = w - mean
    variance = (centred * centred).reduce("add", [1]).broadcast(w.shape, [0])
    g.output(g.input(2, 1500) @ ((w - mean) / variance))
    assert ops_after_folding(g) == ["graph.constant", "graph.dot"]


def test_weights_with_two_lasting_uses_are_not_copied():
    g = Graph()
    w = g.constant(1500, 8)
    g.output(g.input(2, 1500) @ w, g.input(2, 1500) @ -w)
    assert ops_after_folding(g).count("graph.constant") == 1
