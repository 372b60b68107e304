"""The registry of generators, and the loop that draws, compares and counts."""

import math
import os
import random
from abc import ABC, abstractmethod
from collections import Counter
from itertools import count

import clave

from .comparing import assert_same
from .differences import reason_for

SHORT_RUN = 6
"""Combinations for each operator, unless `CLAVE_SWEEP_COMBINATIONS` gives a total for a judge."""
DEVICE_SHARE = 0.01
"""Each of these costs a build of kernels, which takes as long as fifty runs on `ref`."""
OPEN_SHARE = 0.2
"""These are imported with open sizes, where the kind of case and the model allow."""


class RefusedError(Exception):
    """The judge does not run a combination."""


class Case(ABC):
    """One combination. Its `str` should be enough to write it again."""

    operator: str
    tolerance: float = 0
    """Absolute, beyond rounding: such as one step for a quantised result."""

    has_open_sizes: bool = False

    @abstractmethod
    def expected(self):
        """The judge's results, as a list. It raises `RefusedError` if there are none."""

    @abstractmethod
    def actual(self, target, optimize):
        """Clave's results."""

    def compare(self, actual, expected):
        assert_same(actual, expected, self.tolerance)


class Sweep:
    def __init__(self, judge, draw):
        """`draw` takes an operator and a seed, and gives what the generators take."""
        self.judge, self._draw = judge, draw
        self.generators, self._weights = {}, {}

    def generator(self, *operators, weight=1):
        """Registers a function from a draw to a case. `weight` multiplies its share of a run."""

        def register(function):
            for operator in operators:
                assert operator not in self.generators, f"{operator} has two generators"
                self.generators[operator], self._weights[operator] = function, weight
            return function

        return register

    def case(self, operator, seed):
        """The combination that a failure names."""
        case = self.generators[operator](self._draw(operator, seed))
        case.has_open_sizes = random.Random(f"sizes {operator} {seed}").random() < OPEN_SHARE
        return case

    def quota(self, operator):
        total = os.environ.get("CLAVE_SWEEP_COMBINATIONS")
        each = int(total) / sum(self._weights.values()) if total else SHORT_RUN
        return math.ceil(each * self._weights[operator])

    def check(self, operator):
        """Draws until the quota has been compared. Gives the count of each outcome."""
        quota, counts, failures, refusal = self.quota(operator), Counter(), [], None
        for seed in count(int(os.environ.get("CLAVE_SWEEP_SEED", 0))):
            if counts["same"] + len(failures) == quota:
                break
            lost = counts["refused by the judge"] + counts["different on purpose"]
            assert lost < quota + 10, f"most draws are not compared: {counts}; {refusal}"
            case = self.case(operator, seed)
            try:
                counts[self._outcome(case, *_settings(operator, seed))] += 1
            except RefusedError as error:
                counts["refused by the judge"] += 1
                refusal = error
            except (AssertionError, clave.Error) as error:
                failures.append(f"seed {seed}, {_settings(operator, seed)}: {case}\n    {error}")
        assert not failures, "\n".join([f"{len(failures)} of {quota} differ:", *failures[:5]])
        return counts

    def _outcome(self, case, target, optimize):
        expected = case.expected()
        try:
            case.compare(_actual(case, target, optimize), expected)
        except (AssertionError, clave.Error) as error:
            if not reason_for(self.judge, case, is_refused=isinstance(error, clave.Error)):
                raise
            return "different on purpose"
        return "same"


def _settings(operator, seed):
    """The target, and whether to optimise."""
    chances = random.Random(f"settings {operator} {seed}")
    return "auto" if chances.random() < DEVICE_SHARE else "ref", chances.random() < 0.4


def _actual(case, target, optimize):
    try:
        return case.actual(target, optimize)
    except clave.DeviceError as error:
        if "uses float64" not in str(error):
            raise
        return case.actual("ref", optimize)
