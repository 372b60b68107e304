import runpy

import numpy as np
import pytest
from commands import ROOT, output_of

import clave

EXAMPLE = ROOT / "examples/negated_difference"
WRONG = ROOT / "test/tools/Inputs/wrong_patterns.py"


def test_a_users_pattern_from_python():
    pattern = runpy.run_path(f"{EXAMPLE}.py")["SwapNegatedDifference"]
    program = clave.parse_mlir(f"{EXAMPLE}.mlir").run_passes(pattern, "cse", check_rewrites=True)
    assert str(program).count("graph.neg") == 1
    inputs = program.sample_inputs()
    np.testing.assert_equal(program.compile().run(inputs)["output0"], inputs["b"] - inputs["a"])


def test_a_wrong_pattern_from_python():
    program = clave.parse_mlir(f"{EXAMPLE}.mlir")
    with pytest.raises(clave.PatternError, match="SubtractFromItself changed the meaning"):
        program.run_passes(runpy.run_path(WRONG)["SubtractFromItself"], check_rewrites=True)


def test_an_installed_package_adds_passes(tmp_path):
    (info := tmp_path / "my_rules-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: my-rules\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[clave.passes]\nmine = my_rules\n")
    (tmp_path / "my_rules.py").write_text(EXAMPLE.with_suffix(".py").read_text())
    arguments = f"{EXAMPLE}.mlir", "-p", "swap-negated-difference"
    assert "graph.sub %b, %a" in output_of("clave-opt", *arguments, PYTHONPATH=str(tmp_path))
