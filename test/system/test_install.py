"""Clave works when it is installed away from its checkout."""

import sys

import pytest
from commands import ROOT, call

pytestmark = pytest.mark.system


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
    call(
        tmp_path / "venv/bin/clave",
        "compile",
        ROOT / "examples/negated_difference.mlir",
        "--cpp",
        "-o",
        tmp_path / "cpp",
    )
    assert "-lclave" in call(tmp_path / "venv/bin/clave", "library")
    (packages,) = tmp_path.glob("venv/lib/*/site-packages")
    assert not any((packages / name).exists() for name in ("tools", "passes", "clave/test"))
