"""Whole random graphs, from every kind of layer."""

from contextlib import suppress

import random_operators  # noqa: F401 (it adds to the layers)
from random_graphs import RandomGraph, Unsuitable
from random_layers import LAYERS


def random_graph(choices):
    """Some draw on a few kinds of layer only, so that those meet each other."""
    g = RandomGraph(choices)
    g.operand()
    layers = choices.sample(LAYERS, 4) if g.chance(0.3) else LAYERS
    for _ in range(choices.randint(1, 9)):
        with suppress(Unsuitable):
            g.one_of(*layers)(g)
    return g
