"""Looking for inputs on which a rewrite breaks its promise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from xdsl.dialects.func import FuncOp

from ...dialects import graph
from ...support.dtypes import Array, DType
from ...support.errors import InputError
from .rounding import WideRun, is_truncation, result_of
from .trials import Trial, trials

NOISE_FACTOR = 12
"""How many times the old ops' own rounding error the new ones may have."""
MOST_PERTURBATIONS = 24
"""Each could by chance leave an element where it was."""

_SignlessZeros = (
    graph.MaxOp
    | graph.MinOp
    | graph.ReduceOp
    | graph.ScanOp
    | graph.ScatterOp
    | graph.DotOp
    | graph.WindowOp
    | graph.CompositeOp
)
"""The sign of a zero that these give depends on an order, which they do not fix."""


@dataclass(frozen=True)
class Promise:
    """What a pattern declares, by attributes of these names."""

    exact: bool = False
    spreads_nan: bool = False
    may_overflow: bool = False


@dataclass(frozen=True)
class Counterexample:
    inputs: Sequence[Array]
    position: tuple[int, ...]
    before: Array
    after: Array


def find_counterexample(
    before: FuncOp, after: FuncOp, promise: Promise, is_familiar: bool = False
) -> Counterexample | None:
    for trial in trials(before, after, is_familiar):
        try:
            old = result_of(before, trial)
        except InputError:
            continue  # an index out of range: the result is not defined
        wrong = _Verdict(before, after, trial, promise, old).wrong()
        if not wrong.any():
            continue
        position = tuple(map(int, np.argwhere(wrong)[0]))
        if trial.positions is not None:
            element, shape = position[0], graph.shape_of(before.args[0])
            position = tuple(map(int, np.unravel_index(int(trial.positions[element]), shape)))
            trial = trial.in_shape(before, element)
        old, new = (result_of(function, trial) for function in (before, after))
        return Counterexample(trial.inputs, position, old, new)
    return None


class _Verdict:
    """On one trial."""

    def __init__(
        self, before: FuncOp, after: FuncOp, trial: Trial, promise: Promise, old: Array
    ) -> None:
        self.before, self.after, self.trial, self.promise = before, after, trial, promise
        self.dtype, self.old, self.new = DType.of(old.dtype), old, result_of(after, trial)
        self.ops = [*before.body.ops, *after.body.ops]
        self.is_defined = np.True_
        if any(map(is_truncation, before.body.ops)):
            self.is_defined = _same(old, result_of(before, trial, undefined=101))
            self.is_defined &= _same(old, result_of(before, trial, undefined=2))

    def wrong(self) -> Array:
        with np.errstate(all="ignore"):
            wrong = np.asarray(~_same(self.old, self.new) & self.is_defined)
            if self.promise.exact:
                return wrong | self._flipped_zeros()
            for casts_round in True, False:
                if wrong.any() and (casts_round or self._may_skip_casts()):
                    judge = self._too_far if self.dtype.is_float else self._unexplained
                    wrong = judge(wrong, WideRun(self.before, self.trial, casts_round))
        return wrong

    def _flipped_zeros(self) -> Array:
        if not self.dtype.is_float or any(isinstance(op, _SignlessZeros) for op in self.ops):
            return np.zeros(self.old.shape, bool)
        old, new = (x.astype(np.float64) for x in (self.old, self.new))
        return (old == 0) & (np.signbit(old) != np.signbit(new)) & self.is_defined

    def _may_skip_casts(self) -> bool:
        """Rounding on the way may be left out, if the result is rounded as coarsely anyway."""
        types = [op.dtype for op in self.before.body.ops if isinstance(op, graph.CastOp)]
        steps = [dtype.limits.epsilon for dtype in types if dtype.is_float]
        return self.dtype.is_float and 0 < max(steps, default=0) <= self.dtype.limits.epsilon

    def _unexplained(self, wrong: Array, truth: WideRun) -> Array:
        """Integers and booleans may differ only where a rounding decides them."""
        wrong, random = wrong & (self.new != truth.result), np.random.default_rng(0)
        for _ in range(MOST_PERTURBATIONS):
            if wrong.any():
                wrong = wrong & (truth.perturbed(random) == truth.result)
        return np.asarray(wrong)

    def _too_far(self, wrong: Array, truth: WideRun) -> Array:
        old, new, true = self.old.astype(np.float64), self.new.astype(np.float64), truth.result
        limits, random = self.dtype.limits, np.random.default_rng(0)
        wrong = wrong & ~self._excused(old, new, true)
        error = np.fmin(abs(new - true), abs(new - old))
        # An infinity is as far from the truth as the truth is from overflowing.
        error = np.where(np.isinf(new), limits.largest - true * np.sign(new), error)
        own = 4 * np.nan_to_num(abs(old - true), posinf=0)
        allowed = own + 8 * limits.epsilon * (
            np.nan_to_num(abs(true), posinf=0) + limits.smallest_normal
        )
        noise = np.zeros(old.shape)
        for _ in range(MOST_PERTURBATIONS):
            spread = 8 * noise.max(initial=0) if self.promise.spreads_nan else noise
            if not (wrong := wrong & ~(error <= allowed + NOISE_FACTOR * spread)).any():
                break
            noise = np.maximum(noise, np.nan_to_num(abs(truth.perturbed(random) - true), posinf=0))
        return np.asarray(wrong)

    def _excused(self, old: Array, new: Array, true: Array) -> Array:
        """The infinities and NaN that the new ops may give."""
        is_flat, are_finite = self.trial.positions is not None, np.True_
        for x in (np.isfinite(x) for x in self.trial.inputs):
            are_finite = are_finite & (x if is_flat else x.all())
        # An infinity that is the true answer keeps its sign. One from an input may become a NaN.
        is_pole = np.isinf(true) & np.isinf(old) & (are_finite | np.isinf(new))
        excused = (~np.isfinite(old) & ~is_pole) | (new == true)
        if self.promise.spreads_nan:
            excused = excused | ~are_finite | (not np.isfinite(old).all())
        if self.dtype is DType.FLOAT64 and self._has_huge_inputs():
            # No wider type can tell an overflow from a pole.
            return ~np.isfinite(old) | (~np.isfinite(new) & self.promise.may_overflow)
        if not self.promise.may_overflow:
            return np.asarray(excused & ~np.isfinite(new))
        wide = WideRun(self.after, self.trial, False).result
        # A later op may turn an overflow back into a number, as 1 / x does.
        is_hidden = np.isclose(wide, true, rtol=1e-5, atol=0) & self._has_huge_inputs()
        return np.asarray(((excused | np.isfinite(wide)) & ~np.isfinite(new)) | is_hidden)

    def _has_huge_inputs(self) -> bool:
        """Whether a product of two of them could overflow."""
        return any(
            dtype.is_float and (abs(x.astype(np.float64)) > dtype.limits.largest**0.5).any()
            for x, dtype in zip(self.trial.inputs, map(graph.dtype_of, self.before.args))
        )


def _same(old: Array, new: Array) -> Array:
    return np.asarray((old == new) | ((old != old) & (new != new)))
