"""Comparing a program's outputs with the reference's."""

from dataclasses import dataclass

import numpy as np

from ..dialects import graph
from ..support.dtypes import Array, DType
from .program import Program

EPSILON = DType.FLOAT32.limits.epsilon
FLOAT32_TOLERANCE = 80.0
HALF_TOLERANCE = 2.0
"""For a model that itself computes in a half type, in that type's epsilons."""


@dataclass(frozen=True)
class Difference:
    rms: float
    """The root-mean-square error over the largest magnitude, in float32 epsilons."""
    largest: float
    """The largest error, over the largest magnitude."""
    misplaced: int
    """Elements that have no tolerance and differ: NaNs, infinities, integers and booleans."""

    def is_within(self, tolerance: float) -> bool:
        return not self.misplaced and self.rms <= tolerance


def difference(actual: Array, expected: Array) -> Difference:
    if not DType.of(expected.dtype).is_float:
        return Difference(0, 0, int(np.count_nonzero(actual != expected)))
    actual, expected = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    finite = np.isfinite(actual) & np.isfinite(expected)
    agree = finite | (actual == expected) | (np.isnan(actual) & np.isnan(expected))
    actual, expected = actual[finite], expected[finite]
    scale = max(np.abs(expected).max(initial=0), np.abs(actual).max(initial=0)) or 1
    errors = np.abs(actual / scale - expected / scale)
    rms = float(np.sqrt(np.square(errors).sum() / max(errors.size, 1)))
    return Difference(rms / EPSILON, float(errors.max(initial=0)), int(np.count_nonzero(~agree)))


def default_tolerance(program: Program) -> float:
    """In float32 epsilons."""
    ops = [op for op in program.to_module().walk() if isinstance(op, graph.GraphOp)]
    halves = {op.spec.dtype for op in ops if op.spec.dtype.is_half}
    coarsest = max((dtype.limits.epsilon for dtype in halves), default=0)
    return max(FLOAT32_TOLERANCE, HALF_TOLERANCE * coarsest / EPSILON)
