"""Samples of ONNX's plain node cases with every dimension open. `make conformance` has all."""

import random

import pytest
from conformance import known_failures
from conformance_open import DIFFER_ONLY_WHEN_OPEN, plain_cases, run_open_case

pytestmark = pytest.mark.system


@pytest.mark.parametrize(("device", "count"), [("REF", 100), ("AUTO", 12)])
def test_a_sample_passes_and_mostly_stays_open(device, count):
    passing = set(plain_cases()) - set(known_failures()) - DIFFER_ONLY_WHEN_OPEN
    names = random.Random(device).sample(sorted(passing), count)
    outcomes = {name: run_open_case(name, device, stores_settings=True) for name in names}
    failures = {n: x for n, x in outcomes.items() if x.verdict not in ("open", "bound", "static")}
    assert not failures
    assert sum(x.verdict == "open" for x in outcomes.values()) >= 0.7 * count
