import numpy as np
import onnx
import pytest
from onnx_models import make_model, node, random, small_network

import clave
from clave import DType

MODEL, INPUTS = small_network(batch=2)


def dtypes_in(program):
    return {name for name in ("f16", "bf16") if f"x{name}>" in str(program)}


@pytest.mark.parametrize(
    ("quantize", "dtype"), [(clave.quantize_fp16, "f16"), (clave.quantize_bf16, "bf16")]
)
def test_a_half_program_has_the_same_signature_and_close_results(quantize, dtype):
    program = clave.parse_onnx(MODEL)
    half = quantize(program)
    assert (half.inputs, half.outputs) == (program.inputs, program.outputs)
    assert (dtypes_in(program), dtypes_in(half)) == (set(), {dtype})
    expected = program.compile("ref").run(INPUTS)["y"]
    session = clave.InferenceSession(MODEL, quantize=quantize)
    for actual in half.compile().run(INPUTS)["y"], session.run(None, INPUTS)[0]:
        error = np.abs(actual - expected).max() / np.abs(expected).max()
        assert 0 < error < 4 * DType(dtype).limits.epsilon


def test_a_row_that_is_all_masked_stays_finite():
    nodes = [
        node("MatMul", ["x", "x"], ["scores"]),
        node("Mul", ["hidden", "lowest"], ["mask"]),
        node("Add", ["scores", "mask"], ["masked"]),
        node("Softmax", ["masked"], ["y"]),
    ]
    inputs = {"x": random(4, 4) * 9, "hidden": np.triu(np.ones((4, 4), np.float32))}
    model = make_model(nodes, inputs, ["y"], {"lowest": np.finfo(np.float32).min})
    y = clave.quantize_fp16(clave.parse_onnx(model)).compile().run(inputs)["y"]
    np.testing.assert_allclose(y.sum(1), 1, 2e-3)
    assert not np.triu(y)[1:].any()


def test_unknown_nodes_and_kinds():
    program = clave.parse_onnx(MODEL)
    with pytest.raises(clave.InputError, match="no node 'nowhere'"):
        clave.quantize_fp16(program, keep="nowhere")
    with pytest.raises(clave.InputError, match="no kind of op 'lstm'"):
        clave.quantize_bf16(program, ["Conv", "lstm"])


def test_verify_names_the_layer_that_overflows(driver):
    nodes = [
        onnx.helper.make_node("MatMul", [x, w], [y], name=name)
        for x, w, y, name in zip("xab", ("u", "v", "w"), "aby", ("first", "it's large", "last"))
    ]
    weights = {"u": random(8, 8) * 300, "v": random(8, 8) * 300, "w": random(8, 8) / 300}
    nodes[1:1] = [node("Abs", ["a"], ["a2"])]
    nodes[3:3] = [node("Relu", ["b"], ["b2"])]
    nodes[2].input[0], nodes[4].input[0] = "a2", "b2"
    onnx.save(make_model(nodes, {"x": random(3, 8)}, ["y"], weights), "large.onnx")

    report = driver("verify", "large.onnx", "--fp16", status=1)
    assert """First overflow     "it's large": graph.dot gives""" in report
    kept = "--keep-float32", "it's large"
    assert "--keep-float32 last" in driver("verify", "large.onnx", "--fp16", *kept, status=1)
    assert "passed" in driver("verify", "large.onnx", "--fp16", *kept, "--keep-float32", "last")
    assert "passed" in driver("verify", "large.onnx", "--bf16")


def test_flags(driver):
    assert "xf16>" in driver("read", "net.onnx", "--fp16", "--quantize-ops", "Conv, DOT")
    assert "need --fp16" in driver("run", "net.onnx", "--quantize-ops", "dot", status=1)
    assert "passed" in driver("verify", "net.onnx", "--tf32", "--portable")
    driver("compile", "net.onnx", "--bf16", "-o", "net.clave")
    assert "passed" in driver("verify", "net.clave", "--against", "net.onnx")
    assert "--fp16 comes too late" in driver("run", "net.clave", "--fp16", status=1)
