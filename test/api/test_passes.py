import runpy

import numpy as np
import pytest
from commands import ROOT, output_of, run
from graphs import Graph
from onnx_models import make_model, node, random
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

import clave
from clave.dialects import graph
from clave.passes import replace
from clave.passes.driver import PatternPass

EXAMPLE = ROOT / "examples/negated_difference"
WRONG = ROOT / "test/tools/Inputs/wrong_patterns.py"


def test_a_users_pattern_from_python():
    pattern = runpy.run_path(f"{EXAMPLE}.py")["SwapNegatedDifference"]
    program = clave.parse_mlir(f"{EXAMPLE}.mlir").run_passes(pattern, "cse", check_rewrites=True)
    assert str(program).count("graph.neg") == 1
    inputs = program.sample_inputs()
    np.testing.assert_equal(program.compile().run(inputs)["output0"], inputs["b"] - inputs["a"])


def test_a_pass_that_lists_a_class_for_a_pattern():
    class Swapping(PatternPass):
        name = "swapping"
        patterns = (runpy.run_path(f"{EXAMPLE}.py")["SwapNegatedDifference"],)

    with pytest.raises(clave.Error, match=r"list SwapNegatedDifference\(\) instead"):
        clave.parse_mlir(f"{EXAMPLE}.mlir").run_passes(Swapping())


def test_a_tensor_times_an_array():
    g, matrix = Graph(), np.arange(6).reshape(2, 3)
    g.output(g.input(4, 2) @ matrix, matrix @ g.input(3))
    left, right = g.program().compile("ref").run(g.inputs).values()
    np.testing.assert_allclose(left, g.inputs["x0"] @ matrix, 1e-5)
    np.testing.assert_allclose(right, matrix @ g.inputs["x1"], 1e-5)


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


class NegateAsAbs(RewritePattern):
    """Wrong, so that its work shows."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.NegOp, rewriter: PatternRewriter):
        replace(rewriter, op, graph.AbsOp(op.input))


@pytest.mark.parametrize("point", [None, "optimize", "before decompose", "after decompose"])
def test_a_session_runs_a_pattern_at_the_point_that_it_joins(point):
    pattern = type("Joined", (NegateAsAbs,), {"joins": point})
    model = make_model([node("Neg", ["x"], ["y"])], feed := {"x": random(5)})
    (y,) = clave.InferenceSession(model, passes=[pattern]).run(None, feed)
    np.testing.assert_array_equal(y, abs(feed["x"]))


def test_a_pattern_that_comes_too_late_says_so():
    program = clave.parse_mlir(f"{EXAMPLE}.mlir")
    with pytest.warns(UserWarning, match="does not reach the ops inside dispatch regions"):
        program.compile(passes=[type("Late", (NegateAsAbs,), {"joins": "after form-regions"})])
    with pytest.raises(clave.InputError, match="joins 'after lunch'"):
        program.compile(passes=[type("Lost", (NegateAsAbs,), {"joins": "after lunch"})])


def test_verify_runs_a_loaded_pattern_or_reports_it():
    arguments = "clave", "verify", f"{EXAMPLE}.mlir", "--load", WRONG
    assert "loaded but not used" in run(*arguments).stderr
    assert run(*arguments, "-p", "subtract-from-itself").returncode == 1
