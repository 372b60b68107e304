"""Reading and fixing the open sizes of a `Program`."""

import numpy as np
import pytest
from onnx_models import make_model, node, random
from xdsl.pattern_rewriter import RewritePattern

import clave
from clave.passes.eliminate_identity import EliminateIdentity
from clave.passes.matching import replace, tensor


def program_of(*nodes):
    model = make_model(list(nodes), {"x": random(1, 1)}, shapes={"x": ["batch", "seq"]})
    return clave.parse_onnx(model, open_sizes={"seq": (1, 64, 16)})


class AsksTooLate(RewritePattern):
    exact = True

    def match_and_rewrite(self, op, rewriter):
        if op.name == "graph.abs":
            x = tensor(rewriter, op.operands[0])
            replace(rewriter, op, x.maximum(-x))
            range(x.shape[-1])


def test_reading_and_binding():
    program = program_of(node("Abs", ["x"], ["y"]))
    assert program.open_sizes == {"batch": (1, None, 1), "seq": (1, 64, 16)}
    assert program.sample_inputs()["x"].shape == (1, 16)
    assert list(program.bind_sizes(seq=5).open_sizes) == ["batch"]
    assert program.bind_sizes(batch=3, seq=np.int64(5)).sample_inputs()["x"].shape == (3, 5)
    assert program.is_open
    assert not program.bind_sizes().is_open
    for sizes, cause in ({"seq": 65}, "1..64"), ({"n": 1}, "no open"), ({"seq": 1.5}, "whole"):
        with pytest.raises(clave.InputError, match=cause):
            program.bind_sizes(**sizes)
    with pytest.raises(clave.InputError, match="lowered already"):
        program.run_passes("describe-device{like=gpu},lower").bind_sizes(seq=5)


def test_a_pattern_that_asks_too_late_gets_a_fixed_size(monkeypatch):
    program, x = program_of(node("Abs", ["x"], ["y"])), random(3, 16)
    fixed = pytest.warns(UserWarning, match="'seq' is fixed at 16, since AsksTooLate on")
    with fixed:
        rewritten = program.run_passes(AsksTooLate)
    assert list(rewritten.open_sizes) == ["batch"]
    assert "graph.abs" not in str(rewritten)
    assert "seq" in program.open_sizes
    monkeypatch.setattr(EliminateIdentity, "patterns", (AsksTooLate(),))
    with fixed:
        compiled = program.compile("ref")
    np.testing.assert_equal(compiled.run({"x": x})["y"], abs(x))


def test_a_size_from_data_cannot_be_fixed():
    program = program_of(node("NonZero", ["x"], ["a"]), node("Abs", ["a"], ["y"]))
    with pytest.raises(clave.PatternError, match=r"AsksTooLate .* depends on data"):
        program.run_passes(AsksTooLate)


def test_a_session_outlives_a_pattern_that_fixes_a_size():
    model = make_model([node("Abs", ["x"], ["y"])], {"x": random(1, 1)}, shapes={"x": ["a", "b"]})
    session = clave.InferenceSession(model, quantize=lambda p: p.run_passes(AsksTooLate))
    inputs = [random(2, length) for length in (3, 5, 7)]
    with pytest.warns(UserWarning, match="AsksTooLate"):
        outputs = [session.run(None, {"x": x})[0] for x in inputs]
    np.testing.assert_equal(outputs, list(map(abs, inputs)))
    assert program_of(node("Abs", ["x"], ["y"])).compile("ref").open_sizes["seq"] == (1, 64, 16)
