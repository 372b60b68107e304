"""How much error each quantised layer adds to the outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...dialects.locations import node_names
from ...support.dtypes import Array
from ...support.progress import counted
from .calibrating import Compile
from .plan import Plan

SHORTEST_CENTRED = 8

Outputs = Mapping[str, Array]


@dataclass(frozen=True)
class LayerError:
    nodes: tuple[str, ...]
    kind: str
    error: float
    """One less the outputs' similarity with float32, when only this layer is quantised."""


def ranked(plan: Plan, compile_: Compile) -> dict[int, LayerError]:
    """By the layer's number, the worst first. One program serves all, to save compiling."""
    program, switch = plan.switchable()
    compiled, layers = compile_(program), plan.layers

    def outputs(number: int) -> list[Outputs]:
        return [compiled.run(x | {switch: np.array(number, np.int32)}) for x in plan.samples]

    expected, found = outputs(-1), dict[int, LayerError]()
    for number, layer in counted("Ranking layers", enumerate(layers), len(layers)):
        error = max(1 - similarity(outputs(number), expected), 0)
        found[number] = LayerError(node_names(layer), layer.name.removeprefix("graph."), error)
    return dict(sorted(found.items(), key=lambda item: -item[1].error))


def similarity(actual: Iterable[Outputs], expected: Iterable[Outputs]) -> float:
    """The mean over the samples of the lowest centred cosine of any output."""
    lowest = [
        min((_cosine(ours[name], x) for name, x in theirs.items()), default=1)
        for ours, theirs in zip(actual, expected)
    ]
    return float(np.mean(lowest))


def _cosine(actual: Array, expected: Array) -> float:
    """Without each row's mean taken off, the logits of any two images would look alike."""
    if actual.shape != expected.shape:  # data decides a size
        return 0
    known = np.isfinite(expected)
    a, e = (np.where(known, x, 0).astype(np.float64) for x in (actual, expected))
    if e.size and e.ndim and e.shape[-1] >= SHORTEST_CENTRED:
        a, e = (x - x.mean(-1, keepdims=True) for x in (a, e))
    scale = float(np.linalg.norm(a) * np.linalg.norm(e))
    return float(np.vdot(a, e)) / scale if 0 < scale < np.inf else float(np.array_equal(a, e))
