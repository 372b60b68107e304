"""Clave works when it is installed away from its checkout."""

import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.system


def call(*command, cwd=None):
    result = subprocess.run(command, capture_output=True, text=True, cwd=cwd)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_command_verifies_resnet50(source, tmp_path):
    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "venv", tmp_path / "venv")
    call(tmp_path / "venv/bin/pip", "install", "-q", requirement)
    printed = call(tmp_path / "venv/bin/clave", "verify", "--model", "resnet50", cwd=tmp_path)
    assert "Verification passed" in printed
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert not any((packages / name).exists() for name in ("tools", "passes", "clave/test"))
