"""`benchmarks/limits.py` times these."""

import numpy as np
import pytest
from extreme_models import TOO_MUCH, X, chain, nested_branches, nested_functions

import clave

HUGE = "tensor<16777216x16777216xf32>"


@pytest.mark.parametrize("name", TOO_MUCH)
def test_too_much_is_refused(name):
    model, message = TOO_MUCH[name]
    with pytest.raises(clave.ModelError, match=message):
        clave.parse_onnx(model)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"func.func @main(%x: {HUGE}) -> {HUGE} {{ func.return %x : {HUGE} }}", "256 GiB"),
        ("builtin.module {" * 2000 + "}" * 2000, "deep"),
    ],
    ids=["size", "nesting"],
)
def test_too_much_ir_is_refused(text, message, tmp_path):
    (path := tmp_path / "model.mlir").write_text(text)
    with pytest.raises(clave.Error, match=message):
        clave.parse_mlir(path)


def test_deep_nesting_within_the_limit_runs(tmp_path):
    for model, inputs in (nested_functions(47, 1), {}), (nested_branches(30), {"on": np.True_}):
        clave.parse_onnx(model).save(path := tmp_path / "model.mlir")
        (result,) = clave.parse_mlir(path).compile().run({"x": X} | inputs).values()
        assert result == -X


@pytest.mark.system
@pytest.mark.parametrize("ops", [("Sin", "Add", "Transpose"), ("Mul",), ("Add",), ("Abs", "Neg")])
def test_a_chain_far_beyond_pythons_recursion_limit_runs(ops):
    program, inputs = clave.parse_onnx(chain(2000, ops)), {"x": np.eye(3, 3, 1, "f")}
    (expected,) = program.compile("ref", optimize=False).run(inputs).values()
    np.testing.assert_allclose(*program.compile().run(inputs).values(), expected, 1e-4)
