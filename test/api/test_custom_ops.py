"""Operators that users register, and programs that are built by hand."""

import json

import numpy as np
import onnx
import pytest
from onnx_models import make_model, node, random

import clave
from clave import DType, TensorSpec
from clave.support.custom_ops import REGISTERED

X = random(3, 5)
SOURCE = """__kernel void scale(__global float *x, __global float *y) {
  y[get_global_id(0)] = x[get_global_id(0)] * by;
}"""


def on_device(queue, inputs, outputs, by):
    outputs[0].set(inputs[0].get(queue) * np.float32(by), queue)


def same(x, **attributes):
    return x


WAYS = {
    "host": {"shape": same, "compute": lambda x, by: x * by},
    "device": {"shape": same, "device_compute": on_device},
    "decomposition": {"decompose": lambda x, by: x * by},
    "kernel": {"shape": same, "kernel": clave.OpenCLKernel(SOURCE, "scale")},
}


@pytest.fixture(autouse=True)
def clean_registry():
    yield
    REGISTERED.clear()


def model():
    nodes = [
        node("Relu", ["x"], ["a"]),
        node("Scale", ["a"], ["b"], "own", domain="com.example", by=2.5),
        node("Add", ["b", "x"], ["y"]),
    ]
    result = make_model(nodes, {"x": X})
    result.opset_import.append(onnx.helper.make_opsetid("com.example", 1))
    return result


@pytest.mark.parametrize("way", WAYS)
def test_each_way_to_define_one(way, tmp_path):
    clave.register_op("scale", onnx=("com.example", "Scale"), **WAYS[way])
    program = clave.parse_onnx(model()).run_passes("optimize", check_rewrites=True)
    assert 'graph.custom "scale"' in str(program)
    program.save(tmp_path / "a.mlir")
    program.compile().save(tmp_path / "a.clave")
    for each in clave.load(tmp_path / "a.mlir").compile("ref"), clave.load(tmp_path / "a.clave"):
        np.testing.assert_allclose(each.run({"x": X})["y"], np.maximum(X, 0) * 2.5 + X, 1e-6)
    half = clave.quantize_fp16(program).compile().run({"x": X})["y"]
    np.testing.assert_allclose(half, np.maximum(X, 0) * 2.5 + X, 2e-3)


def test_what_needs_one_names_it(tmp_path):
    clave.register_op("com.example.Scale", **WAYS["host"])
    compiled = (program := clave.parse_onnx(model())).compile()
    compiled.save(tmp_path / "a.clave")
    with pytest.raises(clave.ModelError, match=r"'com\.example\.Scale' cannot be exported"):
        clave.export_cpp(compiled, tmp_path / "out")
    REGISTERED.clear()
    for attempt in lambda: clave.load(tmp_path / "a.clave"), program.compile:
        with pytest.raises(
            clave.CustomOpError, match=r"needs the custom operator 'com\.example\.Scale'"
        ):
            attempt()


@pytest.mark.parametrize(
    ("compute", "message"),
    [
        (lambda x, by: x[0], r"gave float32\[5\], but the shape function said float32\[3, 5\]"),
        (lambda x, by: 1 / 0, "compute function of 'com.example.Scale' failed: ZeroDivisionError"),
    ],
)
def test_a_faulty_function(compute, message):
    clave.register_op("com.example.Scale", same, compute)
    with pytest.raises(clave.CustomOpError, match=message):
        clave.parse_onnx(model()).compile().run({"x": X})


@pytest.mark.long
@pytest.mark.parametrize("factor", [1, 2])
def test_verify_and_perf(factor, driver, tmp_path):
    onnx.save(model(), "own.onnx")
    (tmp_path / "ops.py").write_text(
        "import clave\n"
        f"clave.register_op('com.example.Scale', lambda x, by: x, lambda x, by: x * by * {factor},"
        f" kernel=clave.OpenCLKernel({SOURCE!r}, 'scale'))"
    )
    printed = driver("verify", "own.onnx", "--load", "ops.py", "-i", "-r", status=factor - 1)
    assert f"Wrong alone: {'nothing' if factor == 1 else repr('own')}" in printed
    report = json.loads(driver("perf", "own.onnx", "--load", "ops.py", "-n", 2, "--json"))
    assert [row["nodes"] for row in report["kernels"] if row["kind"] == "custom"] == [["own"]]


def test_building_by_hand():
    clave.register_op(
        "extremes", lambda x: [TensorSpec((), x.dtype)] * 2, lambda x: (x.min(), x.max())
    )
    b = clave.Builder()
    x = b.add_parameter("x", TensorSpec((3, 5), DType.FLOAT32))
    product = b.add_instruction(clave.Op("dot", '{"transpose_rhs": true}'), x, b.add_constant(X))
    joined = b.add_instruction(clave.Op("concat", axis=1), product, x, b.add_allocation(x.spec))
    low, high = b.add_instructions("extremes", joined)
    b.add_result("span", b.add_instruction(clave.Op("cast", dtype="f64"), high - low))
    whole = np.concatenate([X @ X.T, X, 0 * X], 1)
    np.testing.assert_allclose(b.finish().compile().run({"x": X})["span"], np.ptp(whole), 1e-6)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda b, x: clave.Op("convv"), "did you mean conv"),
        (lambda b, x: clave.Op("conv", "{"), "not JSON"),
        (lambda b, x: b.add_instruction("add", x), "cannot add add with 1 inputs"),
        (lambda b, x: b.add_instruction("relu", x, x), "cannot add relu with 2 inputs"),
        (lambda b, x: b.add_instruction("reshape", x), "cannot add reshape"),
        (lambda b, x: b.add_instruction(clave.Op("softmax", axis="last"), x), "cannot add softmax"),
        (lambda b, x: clave.Builder().add_result("y", x), "does not come from this builder"),
        (lambda b, x: b.add_parameter("x", x.spec), "a parameter 'x' already"),
        (lambda b, x: b.finish(), "needs a result"),
    ],
)
def test_mistakes_leave_the_builder_sound(mistake, message):
    b = clave.Builder()
    x = b.add_parameter("x", TensorSpec((3, 5), DType.FLOAT32))
    with pytest.raises(clave.InputError, match=message):
        mistake(b, x)
    b.add_result("y", -x)
    np.testing.assert_equal(b.finish().compile("ref").run({"x": X}), {"y": -X})


def open_model():
    result = model()
    result.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    return result


@pytest.mark.filterwarnings("error", "ignore::pyopencl.CompilerWarning")
@pytest.mark.parametrize("way", WAYS)
def test_open_sizes(way):
    clave.register_op("com.example.Scale", **WAYS[way])
    compiled = clave.parse_onnx(open_model(), open_sizes=True).compile()
    for x in random(1, 5), random(7, 5):
        np.testing.assert_allclose(compiled.run({"x": x})["y"], np.maximum(x, 0) * 2.5 + x, 1e-6)


def rows_by_type(x, by):
    return x if isinstance(x.shape[0], int) else x.with_shape([1, 5])


@pytest.mark.parametrize(
    "way",
    [
        {"shape": lambda x, by: x.with_shape(np.array(x.shape)), "compute": lambda x, by: x * by},
        {"shape": lambda x, by: {128: x}[x.shape[0]], "compute": lambda x, by: x * by},
        {"shape": rows_by_type, "compute": lambda x, by: x * by},
        {"decompose": lambda x, by: x * (by * 128 / x.shape[0])},
        {"shape": same, "decompose": lambda x, by: x * (by * 128 / x.shape[0])},
    ],
)
def test_an_operator_that_needs_numbers_fixes_its_sizes(way):
    clave.register_op("com.example.Scale", **way)
    with pytest.warns(UserWarning, match="'rows' is fixed at 128, since .*Scale node 'own'"):
        program = clave.parse_onnx(open_model(), 128, open_sizes=True)
    x = random(128, 5)
    actual = program.compile("ref").run({"x": x})["y"]
    np.testing.assert_allclose(actual, np.maximum(x, 0) * 2.5 + x, 1e-6)
