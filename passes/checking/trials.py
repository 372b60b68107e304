"""Looking for inputs on which two functions disagree."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.interpreter import evaluate, interpret
from ...dialects.sampling import index_limit
from ...support.dtypes import Array, DType
from ...support.errors import InputError

TRIALS = ("ordinary", "negative", "large", "zeros", "infinities", "nan")
SMALL_TRIAL = 64
"""Trials are repeated until they have covered about this many elements."""
RELATIVE_TOLERANCE = 1e-4
"""Of each element. It is below the rounding of float16, so that a dropped cast shows."""
OVERALL_TOLERANCE = 4e-6
"""Of the largest element, for sums whose terms cancel."""
NOISE_FACTOR = 16

Promise = Literal["exact", "close", "spreading"]
"""The last is close too, but lets a NaN or an infinity in an input reach more results."""


@dataclass(frozen=True)
class Counterexample:
    inputs: Sequence[Array]
    position: tuple[int, ...]
    before: Array
    after: Array


def find_counterexample(before: FuncOp, after: FuncOp, promise: Promise) -> Counterexample | None:
    exact = promise == "exact"
    for inputs in _trial_inputs(before, after):
        try:
            (old,) = interpret(before.body.block, inputs)
        except InputError:
            continue  # an index out of range: the result is not defined
        (new,) = interpret(after.body.block, inputs)
        if promise == "spreading" and not all(np.isfinite(x).all() for x in inputs):
            old = np.where(np.isfinite(new), old, new)
        wrong = _differences(old, new, exact, noise=0)
        if wrong.any() and not exact and DType.of(old.dtype).is_float:
            noise = _rounding_noise(before, inputs, old) + _rounding_noise(after, inputs, new)
            wrong = _differences(old, new, exact, noise)
        if wrong.any():
            return Counterexample(inputs, tuple(map(int, np.argwhere(wrong)[0])), old, new)
    return None


def _trial_inputs(before: FuncOp, after: FuncOp) -> Iterator[list[Array]]:
    random = np.random.default_rng(0)
    size = max((graph.spec_of(argument).size for argument in before.args), default=SMALL_TRIAL)
    for trial in TRIALS if before.args else TRIALS[:1]:
        for _ in range(math.ceil(SMALL_TRIAL / max(size, 4))):
            yield [_draw(pair, trial, random) for pair in zip(before.args, after.args)]


def _draw(uses: Sequence[SSAValue], trial: str, random: np.random.Generator) -> Array:
    spec = graph.spec_of(uses[0])
    shape, dtype = spec.shape, spec.dtype
    if limits := [limit for value in uses if (limit := index_limit(value))]:
        values = random.integers(min(limits), size=shape)
    elif dtype is DType.BOOL:
        values = random.random(shape) < (0.05 if trial == "zeros" else 0.5)
    else:
        scale = (6 if dtype.is_float else 1e5) if trial == "large" else 1 if dtype.is_float else 6
        values = np.array(random.standard_normal(shape, np.float64) * scale)
        values = np.array(-np.abs(values)) if trial == "negative" else values
        if trial == "zeros":
            values[random.random(shape) < 0.4] = 0
        elif trial in ("infinities", "nan") and dtype.is_float and spec.size:
            # Only a few, or a reduction would spread them over the whole result.
            for special in (np.inf, -np.inf) if trial == "infinities" else (np.nan,):
                if spec.size > 4 or random.random() < 0.5:
                    values.flat[random.integers(spec.size)] = special
        values = values if dtype.is_float else values.astype(np.int64)
    return np.asarray(values).astype(dtype.numpy)


def _differences(old: Array, new: Array, exact: bool, noise: float) -> Array:
    dtype = DType.of(old.dtype)
    if not dtype.is_float:
        return np.asarray(old != new)
    old, new = old.astype(np.float64), new.astype(np.float64)
    if exact:
        return np.asarray((old != new) & ~(np.isnan(old) & np.isnan(new)))
    finite = np.isfinite(old)
    relative = max(RELATIVE_TOLERANCE, 4 * dtype.limits.epsilon)
    largest = np.abs(old[finite]).max(initial=0)
    allowed = relative * (np.abs(old) + largest * OVERALL_TOLERANCE / RELATIVE_TOLERANCE)
    with np.errstate(all="ignore"):
        is_far = ~(np.abs(old - new) <= allowed + NOISE_FACTOR * noise)
    return np.where(finite, is_far, np.isfinite(new))


def _rounding_noise(function: FuncOp, inputs: Sequence[Array], result: Array) -> float:
    """How far the function's own rounding moves its result. Casts keep rounding."""

    def widened(array: Array) -> Array:
        return array.astype(np.float64) if DType.of(array.dtype).is_float else array

    values: dict[SSAValue, Array] = dict(zip(function.args, map(widened, inputs)))
    *ops, terminator = function.body.ops
    with np.errstate(all="ignore"):
        for op in ops:
            operands = [values[x] for x in op.operands]
            if isinstance(op, graph.GraphOp) and not isinstance(op, graph.BitcastOp):
                results = [np.asarray(op.meaning(*operands))]
            else:
                types = (graph.dtype_of(x).numpy for x in op.operands)
                results = evaluate(op, [x.astype(own) for x, own in zip(operands, types)])
            values.update(zip(op.results, map(widened, results)))
        errors = np.abs(values[terminator.operands[0]] - result.astype(np.float64))
    return float(errors[np.isfinite(errors)].max(initial=0))
