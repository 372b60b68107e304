"""The kernels make no access out of bounds, have no race, and use nothing uninitialised."""

import os
import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.system


# The simulator is slow, so it takes the smaller cases.
CASES = {
    "every_schedule": "",
    "contractions": "not h100",
    "tiles": "read_in_place",
    "attention": "test_masks and (Register or gpu)",
    "winograd": "not_constant or several",
    "integers": "(unpacked and (avx2 or gpu)) or beyond or dequantize",
    "pointwise": "not every_elementwise_op",
    "reductions": "",
    "indexing": "",
    "control": "",
    "one_row": "avx2 or byte or (appending and gpu)",
    "resident": "one_token or convolutions",
    "gpu_row": "where_the_row or (packed_weights and not h100) or query[f32-gpu]",
    "open_sizes": "not (attention or reductions)",
}


def findings(tmp_path, *tests):
    log = tmp_path / "log"
    options = ["--data-races", "--uninitialized", "--local-mem-size", "262144", "--log", log]
    options += ["--build-options", "-O0"]  # it gets some optimised selections of lanes wrong
    result = subprocess.run(
        [
            "oclgrind",
            *options,
            sys.executable,
            "-m",
            "pytest",
            "-qxm",
            "not system or like_a_gpu or long",
            "-p",
            "under_oclgrind",
            *tests,
        ],
        capture_output=True,
        text=True,
        cwd=ROOT,
        env=os.environ | {"CLAVE_DEVICE": "oclgrind"},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return log.read_text()[:2000]


@pytest.mark.parametrize("suite", CASES)
def test_kernels(suite, tmp_path):
    assert findings(tmp_path, f"test/lowering/test_{suite}.py", "-k", CASES[suite]) == ""


def test_random_graphs_with_open_sizes(tmp_path):
    assert findings(tmp_path, "test/fuzz/test_open_graphs.py") == ""


def test_a_planted_fault_is_found(tmp_path):
    """With the plug-in's changes, a kernel that reads what nothing wrote is still reported."""
    (tmp_path / "test_fault.py").write_text(
        "from graphs import Graph\n"
        "from clave.runtime.execution import ExecutionContext\n"
        "def test_no_upload():\n"
        "    ExecutionContext._copy_inputs = lambda *arguments, **options: None\n"
        "    g = Graph()\n"
        "    g.output(g.input(5) * 2)\n"
        "    g.program().compile().run(g.inputs)\n"
    )
    assert "Uninitialized value" in findings(tmp_path, "-c", "pyproject.toml", tmp_path)
