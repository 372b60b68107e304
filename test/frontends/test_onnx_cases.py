import pytest
from onnx_models import ONNX_CASES, OPEN_CASES, assert_close, stored_tensors

import clave


@pytest.mark.parametrize("optimize", [False, True], ids=["plain", "optimised"])
@pytest.mark.parametrize("target", ["ref", pytest.param("auto", marks=pytest.mark.kernel)])
@pytest.mark.parametrize("case", ONNX_CASES, ids=lambda case: case.name)
def test_stored_case(case, target, optimize):
    compiled = clave.parse_onnx(case / "model.onnx").compile(target, optimize)
    actual, expected = compiled.run(stored_tensors(case, "input")), stored_tensors(case, "output")
    assert list(actual) == list(expected)
    assert_close(actual.values(), expected.values())


@pytest.mark.parametrize("case", ONNX_CASES, ids=lambda case: case.name)
def test_no_rewrite_changes_a_result_and_one_run_is_enough(case):
    once = clave.parse_onnx(case / "model.onnx").run_passes("optimize", check_rewrites=True)
    assert str(once.optimize()) == str(once)


@pytest.mark.parametrize(
    ("target", "optimize"),
    [
        pytest.param("ref", False, id="ref-plain"),
        pytest.param("ref", True, id="ref-optimised"),
        pytest.param(
            "auto", False, id="auto-plain", marks=[pytest.mark.kernel, pytest.mark.system]
        ),
        pytest.param("auto", True, id="auto-optimised", marks=pytest.mark.kernel),
    ],
)
@pytest.mark.parametrize("case", OPEN_CASES, ids=lambda case: case.name)
def test_one_session_runs_every_data_set(case, target, optimize):
    session = clave.InferenceSession(case / "model.onnx", target, optimize=optimize)
    data_sets = sorted(path.name for path in case.glob("test_data_set_*"))
    assert data_sets
    for data_set in data_sets:
        inputs, expected = (stored_tensors(case, kind, data_set) for kind in ("input", "output"))
        assert_close(session.run(list(expected), inputs), expected.values())
