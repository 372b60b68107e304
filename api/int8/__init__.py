"""Programs in int8."""

import bisect
import warnings
from collections.abc import Iterable, Mapping
from functools import partial

import numpy.typing as npt

from ...support.device import Target
from ...support.errors import InputError
from ..program import Program
from ..quantizing import Names
from .plan import Plan
from .ranges import RangeChoice
from .ranking import LayerError, ranked, similarity

Calibration = Iterable[Mapping[str, npt.ArrayLike]]


def quantize_int8(
    program: Program,
    calibration: Calibration | None = None,
    ops: Names = (),
    *,
    keep: Names = (),
    method: str = "mse",
    percentile: float = 99.999,
    dynamic_dots: bool = True,
    min_similarity: float | None = None,
    target: Target = "auto",
    device: str | int | None = None,
) -> Program:
    """A new program whose dots and convolutions, or else the kinds in `ops`, are quantised.

    `calibration` gives input dicts, and is read once. With `min_similarity`, the layers that add
    the most error stay in float32, until the outputs have that similarity with float32's.
    """
    if min_similarity is not None and not 0 <= min_similarity <= 1:
        raise InputError(f"min_similarity should lie between 0 and 1, not {min_similarity}")
    compile_ = partial(Program.compile, target=target, device=device)
    choice = RangeChoice.of(method, percentile)
    plan = Plan.of(program, _given(program, calibration), ops, keep, choice, dynamic_dots, compile_)
    if min_similarity is None:
        return plan.quantized()

    expected = list(map(compile_(plan.program).run, plan.samples))

    def is_enough(kept: list[int]) -> bool:
        actual = map(compile_(plan.quantized(kept)).run, plan.samples)
        return similarity(actual, expected) >= min_similarity

    if is_enough([]):
        return plan.quantized()
    worst = list(ranked(plan, compile_))
    count = bisect.bisect(range(len(worst)), False, lo=1, key=lambda n: is_enough(worst[:n]))
    return plan.quantized(worst[:count])


def rank_int8_layers(
    program: Program,
    calibration: Calibration | None = None,
    ops: Names = (),
    *,
    keep: Names = (),
    method: str = "mse",
    percentile: float = 99.999,
    dynamic_dots: bool = True,
    target: Target = "auto",
    device: str | int | None = None,
) -> list[LayerError]:
    """The layers that `quantize_int8` would take, each with the error that it alone adds.

    The worst comes first.
    """
    compile_ = partial(Program.compile, target=target, device=device)
    choice = RangeChoice.of(method, percentile)
    plan = Plan.of(program, _given(program, calibration), ops, keep, choice, dynamic_dots, compile_)
    return list(ranked(plan, compile_).values())


def _given(program: Program, calibration: Calibration | None) -> Calibration:
    if calibration is not None:
        return calibration
    message = "there is no calibration data, so the int8 program serves only for timing"
    warnings.warn(message, stacklevel=3)
    return [program.sample_inputs()]
