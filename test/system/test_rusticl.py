"""The kernels on Mesa's rusticl, which compiles through SPIR-V and NIR, as for many GPUs."""

import os
import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.system


@pytest.mark.parametrize("suite", ["every_schedule", "indexing", "control", "resident"])
def test_kernels(suite):
    result = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qxm",
            "not system or like_a_gpu or long",
            f"test/lowering/test_{suite}.py",
        ],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"RUSTICL_ENABLE": "llvmpipe", "CLAVE_DEVICE": "rusticl"},
    )
    assert result.returncode == 0, result.stdout + result.stderr
