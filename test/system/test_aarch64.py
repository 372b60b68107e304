"""Clave and PoCL for Arm, under qemu. That shows results and instructions, but no memory order."""

import os
from pathlib import Path

import pytest
from commands import ROOT, call

pytestmark = pytest.mark.system

FLOATS = "contractions", "depthwise", "attention", "one_token", "rows_and_indices"


@pytest.mark.parametrize(
    ("feature", "problems", "instructions"),
    [
        ("neon_dot", ["byte_products", *FLOATS], ["sdot", "fmla"]),
        ("neon_i8mm", ["byte_products"], ["usdot"]),
    ],
    ids=["neon_dot", "neon_i8mm"],
)
def test_results_and_instructions(feature, problems, instructions, tmp_path):
    """`.ci/run` unpacks Debian's packages for arm64 into `AARCH64_ROOT`."""
    root = Path(os.environ["AARCH64_ROOT"])
    libraries = root / "usr/lib/aarch64-linux-gnu"
    searched = f"-L{libraries} -L{root}/usr/lib/gcc/aarch64-linux-gnu/12"
    for name in "ld", "aarch64-linux-gnu-ld":  # PoCL starts a linker, and the host's will do
        script = f'#!/bin/sh\nexec /usr/bin/aarch64-linux-gnu-ld --sysroot={root} "$@" {searched}\n'
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    (tmp_path / "clave").symlink_to(ROOT)
    call(
        *("qemu-aarch64-static", "-L", root, root / "usr/bin/python3.11"),
        *(Path(__file__).parent / "Inputs/on_aarch64.py", feature, *problems),
        PATH=f"{tmp_path}:{os.environ['PATH']}",
        PYTHONPATH=f"{root}/site:{tmp_path}",
        LD_LIBRARY_PATH=str(libraries),
        OCL_ICD_VENDORS=str(root / "etc/OpenCL/vendors"),
        POCL_CACHE_DIR=str(tmp_path / "kernels"),
        CLAVE_CACHE_DIR=str(tmp_path / "cache"),
    )
    built = list((tmp_path / "kernels").rglob("*.so"))
    assert set(instructions) <= set(call("aarch64-linux-gnu-objdump", "-Dj.text", *built).split())
