"""`clave devices --check`."""

import pytest

from clave import DType
from clave.api.verification import device_check, small_problems
from clave.lowering.schedules import SCHEDULES
from clave.runtime.device_program import DeviceProgram


@pytest.mark.system
@pytest.mark.kernel
def test_it_passes_and_accounts_for_every_schedule(driver):
    report = driver("devices", "--check")
    assert "FAILED" not in report
    assert report.count(" GFLOP/s") == 3
    assert report.endswith("Check passed\n")
    assert all(name in report for name in SCHEDULES)


def test_a_wrong_result_is_named(driver, monkeypatch):
    run = DeviceProgram.run
    monkeypatch.setattr(device_check, "PROBLEMS", {small_problems.depthwise: [DType.FLOAT32]})
    monkeypatch.setattr(
        DeviceProgram, "run", lambda *given: {name: y + 1 for name, y in run(*given).items()}
    )
    report = driver("devices", "--check", status=1)
    assert "depthwise, f32" in report
    assert "FAILED: y0: MISMATCH" in report
    assert "Check FAILED" in report
