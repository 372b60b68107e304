import pytest
from onnx_models import ONNX_CASES, assert_close, stored_tensors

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
