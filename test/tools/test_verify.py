import re

import faults
import numpy as np
import onnx
import pytest
from commands import ROOT, run
from onnx_models import CASES, make_model, node, random

from clave import DType
from clave.api.verification.comparing import Tolerance, difference
from clave.dialects import graph


def is_conv(op):
    return isinstance(op, graph.ConvOp)


def has_shapes(op, *shapes):
    return op is not None and [graph.shape_of(x) for x in op.operands[: len(shapes)]] == [*shapes]


def test_a_warning_is_shown_once():
    flags = "--int8", "--int8-report", "--ref"
    shown = run("clave", "run", ROOT / "examples/negated_difference.mlir", *flags).stderr
    assert shown.count("no calibration data") == 1


def test_tolerances(driver, monkeypatch):
    assert "y: ok, RMS error" in driver("verify", "net.onnx")
    faults.in_kernel(monkeypatch, is_conv, 1.001)
    assert "y: MISMATCH" in driver("verify", "net.onnx", status=1)
    assert "passed" in driver("verify", "net.onnx", "--tolerance", "1e5")
    assert "passed" in driver("verify", "net.onnx", "--rtol", 0.05)
    assert "7 elements are outside" in driver("verify", "net.onnx", "--atol", 1e-9, status=1)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        ([np.nan, 1.0], [1.0, np.nan]),
        ([np.inf], [-np.inf]),
        ([2**60], [2**60 + 1]),
        ([1.0], [[1.0]]),
    ],
)
def test_what_no_tolerance_covers(actual, expected):
    actual, expected = np.array(actual), np.array(expected)
    assert difference(actual, expected, Tolerance(np.inf)).faults
    assert not difference(actual, actual, Tolerance(0)).faults


@pytest.mark.parametrize("dtype", [DType.FLOAT16, DType.BFLOAT16])
def test_a_half_type_passes_but_not_with_a_fault(driver, monkeypatch, dtype):
    arrays = [(random(*shape) / 4).astype(dtype.numpy) for shape in [(9, 33), (33, 20), (20, 11)]]
    nodes = [node("MatMul", ["x", "v"], ["a"]), node("MatMul", ["a", "w"], ["y"])]
    onnx.save(make_model(nodes, {"x": arrays[0]}, ["y"], dict(zip("vw", arrays[1:]))), "a.onnx")
    assert "passed" in driver("verify", "a.onnx")
    faults.in_kernel(monkeypatch, lambda op: has_shapes(op, (9, 33)))
    assert "FAILED" in driver("verify", "a.onnx", status=1)


def test_against_others(driver):
    case = CASES / "onnx/odd-tensor-names"
    assert "passed" in driver("verify", case / "model.onnx", "--against", case)
    assert "d: ok" in driver("verify", "net.onnx", "--against", "ONNXRuntime", "--output-name", "d")
    driver("run", "net.onnx", "--ref", "-o", "y.npz")
    driver("compile", "net.onnx", "-o", "net.clave")
    assert "give --against" in driver("verify", "net.clave", status=1)
    assert "passed" in driver("verify", "net.clave", "--against", "net.onnx")
    assert "passed" in driver("verify", "net.clave", "--against", "y.npz")
    printed = driver("verify", "net.onnx", "--against", "y.npz", "--seed", 1, "-r", status=1)
    assert "the importer or y.npz is at fault" in printed


def test_each_op_and_kernel_alone(driver, monkeypatch):
    assert "Wrong alone: nothing" in driver("verify", "net.onnx", "-i")
    faults.in_kernel(monkeypatch, is_conv)
    printed = driver("verify", "net.onnx", "--per-instruction", status=1)
    wrong = re.findall(r"  (.*) of '(\w+)'.*MISMATCH", printed)
    assert wrong == [("graph.conv", "conv"), ("kernel conv_add_relu", "conv")]
    assert "graph.softmax of 'softmax': ok" in printed


@pytest.mark.parametrize(
    ("plant", "shapes", "layer", "culprit"),
    [
        (faults.in_kernel, (256, 512, 1, 1), "Conv_25", "the kernel conv"),
        (
            faults.in_pass,
            (256,),
            "BatchNormalization_25",
            "fold-batchnorm, in its pattern DropBatchNorm",
        ),
    ],
)
@pytest.mark.system
def test_reducing_a_fault_in_resnet50(driver, monkeypatch, plant, shapes, layer, culprit):
    def is_chosen(op):
        size = op is not None and graph.spec_of(op.result).size
        return size == 256 * 28 * 28 and graph.shape_of(op.operands[-1]) == shapes

    with monkeypatch.context() as patch:
        plant(patch, is_chosen)
        printed = driver("verify", "--model", "resnet50", "-r", status=1)
        assert f"First wrong value  '{layer}'" in printed
        assert culprit in printed
        assert "with its inputs: 1 op" in printed
        assert "FAILED" in driver("verify", "resnet50.reduced.mlir", status=1)
    assert "passed" in driver("verify", "resnet50.reduced.mlir")
