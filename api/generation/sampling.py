"""Choosing a token from its logits."""

import math
from numbers import Integral, Real

import numpy as np

from ...support.dtypes import Array
from ...support.errors import InputError, ModelError

BEST_TOKEN, BEST_LOGIT = "greedy.token", "greedy.logit"
"""Outputs that a generator adds to its decoder."""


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
        count = min(self._top_k or logits.size, logits.size)
        tokens = np.argpartition(logits, -count)[-count:]
        weights = np.exp((logits[tokens].astype(np.float64) - logits[best]) / self._temperature)
        if self._top_p is not None:
            order = np.argsort(-weights)
            reached = np.count_nonzero(np.cumsum(weights[order]) < self._top_p * weights.sum())
            tokens, weights = tokens[order[: reached + 1]], weights[order[: reached + 1]]
        return int(self._random.choice(tokens, p=weights / weights.sum()))


def require_finite(best_logit: float) -> None:
    if not math.isfinite(best_logit):
        raise ModelError(f"the model gave a logit of {best_logit}")


def _require(
    name: str, value: float | None, kind: type, low: float, high: float, wanted: str
) -> None:
    if value is not None and not (isinstance(value, kind) and low <= value <= high):
        raise InputError(f"{name} should be {wanted}, not {value!r:.40}")
