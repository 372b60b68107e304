"""The commands, on programs with open sizes."""

import json
from pathlib import Path

import faults
import numpy as np
import onnx
import pytest
from commands import output_of
from onnx_models import make_model, node, random

from clave.api.profiling.ceilings import Ceilings
from clave.dialects import graph
from clave.tools.size_flags import named_size

OPEN = "text.onnx", "--dim", "seq=1..64@16"


@pytest.fixture(autouse=True)
def models(driver):
    """`text.onnx` has an open batch and length. In `picks.onnx`, data decides a size."""
    nodes = [
        node("Slice", ["x", "one", "end", "one", "two"], ["a"], "halve"),
        node("MatMul", ["a", "w"], ["b"], "project"),
        node("Tanh", ["b"], ["y"], "squash"),
    ]
    constants = {"w": random(8, 4) / 4, "one": [1], "two": [2], "end": [2**62]}
    shapes = {"x": ["batch", "seq", 8]}
    onnx.save(make_model(nodes, {"x": random(1, 1, 8)}, ["y"], constants, shapes), "text.onnx")
    nodes = [
        node("Relu", ["x"], ["a"], "relu"),
        node("NonZero", ["a"], ["b"], "find"),
        node("Neg", ["b"], ["y"], "negate"),
    ]
    onnx.save(make_model(nodes, {"x": random(3)}, shapes={"x": ["n"]}), "picks.onnx")


@pytest.mark.parametrize("text", ["1..512", " 1 .. 512 ", "1...512", "1-512", "1:512", "..512"])
def test_ranges_as_people_type_them(text):
    assert named_size(f"seq={text}") == ("seq", (1, 512))


def test_what_the_flags_leave_open(driver):
    assert driver("params", *OPEN, "--output-name", "x").splitlines() == [
        "input  x: float32[batch, seq, 8]",
        "output x: float32[batch, seq, 8]",
        "size   batch >= 1, typically 1",
        "size   seq in 1..64, typically 16",
    ]
    assert "seq >= 2, typically 128" in driver("params", "text.onnx", "--dim", "seq=2..")
    printed = driver("params", "text.onnx", "--open-sizes", "--dim", "seq=6", "--batch", 4)
    assert "float32[batch, 3, 4]\nsize   batch >= 1, typically 4" in printed
    assert 'label="float32[batch, seq, 8]"' in driver("read", *OPEN, "-g")
    assert "output project: float32[batch, " in driver("params", *OPEN, "-t", 1)
    assert "no input has an open" in driver("params", "text.onnx", "--dim", "n=1..9", status=1)
    for wrong in "seq=9..1", "seq=1..9@10", "seq=1,512", "seq=-1", "1..9", f"seq=1..{2**31}":
        driver("params", "text.onnx", "--dim", wrong, status=2)


def test_input_files_are_typical_and_stay_open(driver):
    np.save("x.npy", random(3, 70, 8))
    assert "float32[3, 35, 4]" in driver(
        "run", "text.onnx", "--open-sizes", "--input", "x.npy", "--ref"
    )
    assert "'seq' should be in 1..64" in driver("run", *OPEN, "--input", "x.npy", status=1)


@pytest.mark.parametrize("command", [["read", "-o", "a.mlir"], ["compile", "-o", "a.clave"]])
def test_flags_choose_the_shapes_of_a_stored_program(driver, command):
    driver(*command, *OPEN)
    run = "run", command[-1]
    assert "float32[1, 8, 4]" in driver(*run)
    assert "float32[3, 18, 4]" in driver(*run, "--dim", "seq=37", "--batch", 3)
    assert "[2, 2, 4]  min 0  max 0" in driver(*run, "--input-shape", "x=2x5x8", "--fill0", "x")
    assert "passed" in driver("verify", command[-1], "--dim", "seq=7", "--against", "text.onnx")
    for flags, cause in [
        (["--dim", "seq=65"], "'seq' should be in 1..64"),
        (["--dim", "length=5"], "there are 'batch', 'seq'"),
        (["--dim", "seq=1..8"], "--dim with a range is for ONNX"),
        (["--input-shape", "x=1,5,9"], "--input-shape is for ONNX"),
        (["--input-shape", "x=1,5,8", "--dim", "seq=6"], "but dimension 'seq' is 6"),
    ]:
        assert cause in driver(*run, *flags, status=1)


def test_flags_fix_the_sizes_of_a_graph_that_is_not_run(driver):
    driver("read", *OPEN, "-o", "a.mlir")
    assert "y: float32[batch, 2, 4]" in driver("params", "a.mlir", "--dim", "seq=5")
    assert "tensor<2x2x4xf32>" in output_of("clave-opt", "a.mlir", "--input-shape", "x=2,5,8")
    driver("read", "text.onnx", "--dim", "seq=5", "-o", "fixed.mlir")
    assert "--open-sizes is for ONNX" in driver("run", "fixed.mlir", "--open-sizes", status=1)


def test_sizes_from_data(driver):
    assert "add --open-sizes" in driver("compile", "picks.onnx", status=1)
    driver("compile", "picks.onnx", "--open-sizes", "-o", "a.clave")
    assert "from data" in driver("params", "a.clave")
    assert "int64[1, 0]" in driver("run", "a.clave", "--fill0", "x")
    assert "[0, -1, -2]" in driver("run", "a.clave", "--fill1", "x", "--dim", "n=3")
    assert "passed" in driver("verify", "a.clave", "--dim", "n=9", "--against", "picks.onnx")
    assert "Wrong alone: nothing" in driver("verify", "picks.onnx", "--open-sizes", "-i", "--ref")
    count = driver("read", "picks.onnx", "--open-sizes").count("= graph.")
    assert "from data" not in driver("params", "picks.onnx", "--open-sizes", "--trim", count - 1)


@pytest.mark.long
def test_a_fault_that_only_open_kernels_have(driver, monkeypatch):
    faults.in_kernel(monkeypatch, lambda op: isinstance(op, graph.DotOp) and op.spec.is_open)
    printed = driver("verify", *OPEN, "-r", status=1)
    assert "First wrong value  'project'" in printed
    assert "the kernel dot" in printed
    assert "with --input text.reduced.inputs.npz: 1 op" in printed
    again = "verify", "text.reduced.mlir", "--input", "text.reduced.inputs.npz"
    assert "FAILED" in driver(*again, status=1)
    assert "passed" in driver(*again, "--ref")


def test_half_types_and_their_overflows(driver):
    assert "passed" in driver("verify", *OPEN, "--fp16", "--ref")
    assert "#graph.sizes<batch, seq>" in driver("read", *OPEN, "--bf16")
    np.save("x.npy", random(2, 5, 8) * np.float32(1e5))
    printed = driver("verify", *OPEN, "--fp16", "--ref", "--input", "x.npy", status=1)
    assert "First overflow" in printed


def test_calibration_files_of_mixed_shapes(driver):
    Path("data").mkdir()
    for number, shape in enumerate([(1, 5, 8), (40, 9, 8), (3, 8)]):
        np.save(f"data/{number}.npy", random(*shape))
    flags = "--int8", "--static-dots", "--calibration", "data", "--ref"
    driver("read", *OPEN, *flags, "--int8-report", "--min-similarity", 0.9, "-o", "a.mlir")
    assert "graph.quantize" in Path("a.mlir").read_text()
    assert "passed" in driver(
        "verify", "a.mlir", "--dim", "seq=37", "--against", "text.onnx", "--ref"
    )
    np.save("data/long.npy", random(1, 65, 8))
    assert "'seq' should be in 1..64" in driver("read", *OPEN, *flags, status=1)


@pytest.mark.long
def test_a_profile_says_what_it_counted(driver, monkeypatch):
    monkeypatch.setattr("clave.api.profiling.report.measure_ceilings", lambda _: Ceilings(1, 1, 1))
    perf = "perf", *OPEN, "-n", 2
    np.save("x.npy", random(3, 10, 8))
    report = json.loads(
        driver("perf", "text.onnx", "--open-sizes", "--input", "x.npy", "--json", "-n", 2)
    )
    assert (report["sizes"], report["counted_at"]) == ({"batch": 3, "seq": 10}, {})
    assert report["inferences_per_s"] == pytest.approx(3e3 / report["median_ms"])
    (dot,) = (row for row in report["kinds"] if row["name"] == "dot")
    assert dot["gflops"] * dot["ms"] * 1e6 == pytest.approx(3 * 5 * 4 * (2 * 8 + 1))
    printed = driver(*perf, "--input", "x.npy", "--trace", "t", "--html", "page.html")
    for text in printed, Path("page.html").read_text():
        assert "batch = 3, seq = 10" in text
        assert "at the typical sizes (batch = 3, seq = 16)" in text
    assert "counting typical sizes" in Path("t").read_text()
