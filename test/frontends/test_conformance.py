"""ONNX's node cases: all on ref, and a seeded sample on OpenCL."""

import random

import pytest
from conformance import cases, known_failures, run_case

SHARDS = 8
SAMPLE = 120
MOST_KNOWN_FAILURES = 77
"""Lower it as the list shrinks. It is never raised."""


def verdicts(names, device):
    outcomes = {name: run_case(name, device) for name in names}
    return {name: each.verdict for name, each in outcomes.items() if each.verdict != "passed"}


def expected(names):
    return {name: each.verdict for name, each in known_failures().items() if name in names}


@pytest.mark.parametrize("shard", range(SHARDS))
@pytest.mark.system
def test_ref_fails_exactly_the_known_cases(shard):
    names = sorted(cases())[shard::SHARDS]
    assert verdicts(names, "REF") == expected(names)


@pytest.mark.system
@pytest.mark.parametrize("shard", range(SHARDS))
def test_a_sample_on_opencl(shard):
    names = random.Random(0).sample(sorted(cases()), SAMPLE)[shard::SHARDS]
    assert verdicts(names, "AUTO").items() <= expected(names).items()


def test_the_list_only_shrinks():
    known = known_failures()
    assert known.keys() <= cases().keys()
    assert len(known) <= MOST_KNOWN_FAILURES
    assert {each.verdict for each in known.values()} <= {"refused", "differs"}
