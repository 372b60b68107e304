"""Runs ONNX's node cases through `clave.backend`."""

import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

import clave

KNOWN_FAILURES = Path(__file__).parents[1] / "frontends/known_failures.txt"


@dataclass(frozen=True)
class Outcome:
    verdict: str
    """`passed`, `refused`, `differs` or `crashed`."""
    detail: str = ""
    launched: bool = False


@cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def known_failures():
    """By case: the verdict, and the reason."""
    lines = KNOWN_FAILURES.read_text().splitlines()
    rows = (line.split(maxsplit=2) for line in lines if not line.startswith("#"))
    return {name: Outcome(verdict, reason) for name, verdict, reason in rows}


def run_case(name, device):
    case = cases()[name]
    try:
        prepared = clave.backend.prepare(case.model, device)
        for inputs, expected in case.data_sets:
            assert_similar(list(prepared.run(plain(inputs))), plain(expected), case)
    except clave.Error as error:
        return Outcome("refused", str(error))
    except AssertionError as error:
        return Outcome("differs", " ".join(str(error).split())[:300])
    except Exception as error:
        return Outcome("crashed", repr(error))
    manifests = [each.manifest for each in prepared.session.programs if hasattr(each, "manifest")]
    return Outcome("passed", launched=any(manifest.launches for manifest in manifests))


def assert_similar(actual, expected, case):
    """The suite's own comparison, which cannot take a sequence of scalars by itself."""
    if isinstance(expected, list):
        assert len(actual) == len(expected)
        for pair in zip(actual, expected):
            assert_similar(*pair, case)
    elif expected is None:
        assert actual is None
    else:
        assert actual.shape == expected.shape
        Runner.assert_similar_outputs([expected], [actual], case.rtol, case.atol)


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, onnx.TensorProto):
        return onnx.numpy_helper.to_array(value)
    return None if value is None else np.asarray(value)
