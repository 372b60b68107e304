"""Choosing a token from its logits."""

import math
from numbers import Integral, Real

import numpy as np

from ...support.dtypes import Array
from ...support.errors import InputError, ModelError

BEST_TOKEN, BEST_LOGIT = "greedy.token", "greedy.logit"
"""Outputs that a generator adds to its decoder."""
BLOCK = 512


class Sampler:
    """Greedy, unless it is given a temperature above 0, `top_k` or `top_p`."""

    def __init__(
        self, temperature: float | None, top_k: int | None, top_p: float | None, seed: int | None
    ) -> None:
        _require("temperature", temperature, Real, 0, np.inf, "a number from 0 up")
        _require("top_k", top_k, Integral, 1, np.inf, "a whole number from 1 up")
        _require("top_p", top_p, Real, 0, 1, "a number from 0 to 1")
        _require("seed", seed, Integral, 0, np.inf, "a whole number from 0 up")
        is_cut = top_k is not None or top_p is not None
        self._temperature = float(is_cut) if temperature is None else temperature
        self._top_k, self._top_p = top_k, top_p
        self._random = np.random.default_rng(seed)

    @property
    def is_greedy(self) -> bool:
        return not self._temperature

    def __call__(self, logits: Array) -> int:
        best = int(logits.argmax())
        require_finite(float(logits[best]))
        if self.is_greedy:
            return best
        tokens = _highest(logits, self._top_k) if self._top_k else None
        kept = logits if tokens is None else logits[tokens]
        with np.errstate(over="ignore"):
            weights = np.exp((kept - logits[best]) * min(1 / self._temperature, 1e30))
        if self._top_p is None:
            place = self._draw(weights)
        else:
            nucleus = _nucleus(weights, self._top_p)
            place = nucleus.item(self._draw(weights[nucleus]))
        return place if tokens is None else tokens.item(place)

    def _draw(self, weights: Array) -> int:
        """First a block and then a place in it, since running sums are slow."""
        if weights.size > BLOCK:
            start = BLOCK * self._draw(np.add.reduceat(weights, range(0, weights.size, BLOCK)))
            return start + self._draw(weights[start : start + BLOCK])
        sums = np.cumsum(weights, dtype=np.float64)
        return int(np.searchsorted(sums, self._random.random() * sums.item(-1), "right"))


def _highest(logits: Array, count: int) -> Array:
    """Their places. None is below the `count`th highest of the blocks' peaks."""
    peaks = np.sort(np.maximum.reduceat(logits, range(0, logits.size, BLOCK)))
    places = np.flatnonzero(logits >= (peaks[-count] if count <= peaks.size else -np.inf))
    return places[np.argpartition(logits[places], -min(count, places.size))[-count:]]


def _nucleus(weights: Array, share: float) -> Array:
    """The fewest places that have that share of the total. Too light a weight is never needed."""
    total = float(weights.sum())
    places = np.flatnonzero(weights >= min((1 - share) * total / weights.size, 1))
    places = places[np.argsort(-weights[places])]
    return places[
        : np.searchsorted(np.cumsum(weights[places], dtype=np.float64), share * total) + 1
    ]


def require_finite(best_logit: float) -> None:
    if not math.isfinite(best_logit):
        raise ModelError(f"the model gave a logit of {best_logit}")


def _require(
    name: str, value: float | None, kind: type, low: float, high: float, wanted: str
) -> None:
    if value is not None and not (isinstance(value, kind) and low <= value <= high):
        raise InputError(f"{name} should be {wanted}, not {value!r:.40}")
