"""The kernels make no access out of bounds, and have no race."""

import os
import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.system


# The simulator is slow, so it takes the smaller cases.
CASES = {
    "contractions": "not h100",
    "tiles": "(test_each_tile and (gpu or (bf16 and not Wgmma))) or read_in_place",
    "attention": "test_masks and (Register or gpu or (Wgmma and not 128))",
    "winograd": "not_constant or several",
    "integers": "unpacked or beyond or dequantize or (test_each_tile and gpu)",
    "pointwise": "not every_elementwise_op",
    "reductions": "",
    "indexing": "",
    "control": "",
}
# It gets some optimised selections of vector lanes wrong.
UNOPTIMISED = "contractions", "tiles", "attention", "winograd", "integers"


@pytest.mark.parametrize("suite", CASES)
def test_kernels(suite, tmp_path):
    log = tmp_path / "log"
    options = ["--data-races", "--local-mem-size", "262144", "--log", log]
    options += ["--build-options", "-O0"] * (suite in UNOPTIMISED)
    tests = "-q", "-x", f"test/lowering/test_{suite}.py", "-k", CASES[suite]
    result = subprocess.run(
        ["oclgrind", *options, sys.executable, "-m", "pytest", *tests],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"CLAVE_DEVICE": "oclgrind"},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    assert log.read_text()[:2000] == ""
