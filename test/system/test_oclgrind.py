"""The kernels make no access out of bounds, and have no race."""

import os
import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.system


@pytest.mark.parametrize(
    "suite",
    [
        "contractions",
        "tiles",
        "integers",
        "winograd",
        "attention",
        "pointwise",
        "reductions",
        "indexing",
        "control",
    ],
)
def test_kernels(suite, tmp_path):
    log = tmp_path / "log"
    tests = "-q", "-x", f"test/lowering/test_{suite}.py", "-k", "not every_elementwise_op"
    result = subprocess.run(
        ["oclgrind", "--data-races", "--log", log, sys.executable, "-m", "pytest", *tests],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"CLAVE_DEVICE": "oclgrind"},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert log.read_text()[:2000] == ""
