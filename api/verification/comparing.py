"""How far outputs lie from the expected ones, and how far they may."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from ...support.dtypes import Array, DType

EPSILON = DType.FLOAT32.limits.epsilon
DEFAULT_TOLERANCES = {DType.FLOAT32: 80.0, DType.FLOAT16: 8_192.0, DType.BFLOAT16: 65_536.0}
"""In float32 epsilons, by the coarsest type in a model. docs/measurements.md says why."""
QUANTIZED_TOLERANCE = 2.0**18
"""Where values are rounded to bytes, a last bit can move one by a step, and the next layers too."""


@dataclass(frozen=True)
class Tolerance:
    rms: float | None = DEFAULT_TOLERANCES[DType.FLOAT32]
    """Bounds the root-mean-square error over the largest magnitude, in float32 epsilons."""
    elementwise: tuple[float, float] | None = None
    """`rtol` and `atol`, which bound each error by `atol + rtol * |expected|`."""


@dataclass(frozen=True)
class Difference:
    rms: float
    """The root-mean-square error over the largest magnitude, in float32 epsilons."""
    largest: float
    """The largest error, over the largest magnitude."""
    faults: tuple[str, ...]
    """Each way in which it breaks the tolerance."""

    def __str__(self) -> str:
        errors = f"RMS error {self.rms:.3g} epsilons, largest error {self.largest:.2g}"
        return "; ".join([f"{'MISMATCH' if self.faults else 'ok'}, {errors}", *self.faults])


def default_rms(dtypes: Iterable[DType]) -> float:
    return max(DEFAULT_TOLERANCES.get(dtype, 0) for dtype in {DType.FLOAT32, *dtypes})


def mismatches(
    actual: Mapping[str, Array], expected: Mapping[str, Array], tolerance: Tolerance
) -> dict[str, Difference]:
    found = {name: difference(actual[name], expected[name], tolerance) for name in expected}
    return {name: each for name, each in found.items() if each.faults}


def difference(actual: Array, expected: Array, tolerance: Tolerance) -> Difference:
    """NaNs, infinities, integers and booleans must match exactly, except quantised bytes."""
    if actual.shape != expected.shape:
        fault = f"the shape is {list(actual.shape)}, not {list(expected.shape)}"
        return Difference(np.inf, np.inf, (fault,))
    dtype = DType.of(actual.dtype)
    is_code = dtype.bits == 8 and tolerance.rms == QUANTIZED_TOLERANCE
    is_float = dtype.is_float or is_code
    got, wanted = actual.astype(np.float64).ravel(), expected.astype(np.float64).ravel()
    finite = np.isfinite(got) & np.isfinite(wanted)
    agree = finite | (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    got, wanted = got[finite], wanted[finite]
    scale = max(np.abs(wanted).max(initial=0), np.abs(got).max(initial=0)) or 1
    errors = np.abs(got / scale - wanted / scale)
    rms = float(np.sqrt(np.square(errors).sum() / max(errors.size, 1))) / EPSILON

    faults: list[str] = []
    if count := np.count_nonzero(~agree if is_float else actual != expected):
        faults.append(f"{count} {'NaNs or infinities' if is_float else 'whole numbers'} differ")
    if is_float and tolerance.rms is not None and rms > tolerance.rms:
        faults.append(f"the RMS limit is {tolerance.rms:g}")
    if is_float and tolerance.elementwise is not None:
        rtol, atol = tolerance.elementwise
        if count := np.count_nonzero(~np.isclose(got, wanted, rtol, atol)):
            faults.append(f"{count} elements are outside rtol {rtol:g} and atol {atol:g}")
    return Difference(rms, float(errors.max(initial=0)), tuple(faults))
