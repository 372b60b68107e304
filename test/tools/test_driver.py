"""Loading, writing and running, with `clave`."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import error_of, output_of
from onnx_models import CASES, make_model, node, random, small_network, stored_tensors


@pytest.mark.long
def test_failures_are_one_short_message(tmp_path):
    model, inputs = small_network()
    onnx.save(model, good := tmp_path / "good.onnx")
    onnx.save(make_model([node("Foo", ["x"], ["y"])], inputs), tmp_path / "unknown.onnx")
    (tmp_path / "cut.onnx").write_bytes(good.read_bytes()[:999])
    np.save(tmp_path / "x.npy", inputs["x"].astype(float))
    np.save(tmp_path / "flat.npy", inputs["x"].ravel())
    for arguments, cause in [
        (["missing.onnx"], "No such file"),
        (["cut.onnx"], "truncated"),
        (["unknown.onnx"], "unsupported operator: Foo"),
        ([good, "--input", "image=x.npy"], "no input 'image'"),
        ([good, "--input", "x.npy"], "has type float64"),
        ([good, "--input", "flat.npy"], "cannot have shape [384]"),
    ]:
        assert cause in error_of("clave", "run", *arguments, cwd=tmp_path)


def test_an_archive_of_inputs_that_does_not_inflate(driver, tmp_path):
    np.savez_compressed(path := tmp_path / "x.npz", x=np.arange(1000))
    path.write_bytes(path.read_bytes()[:60] + b"\xff" * 20 + path.read_bytes()[80:])
    assert "x.npz is truncated" in driver("run", "net.onnx", "--input", path, status=1)


def test_a_machine_with_no_device(driver, monkeypatch):
    from clave.runtime import devices, drivers

    monkeypatch.setattr(drivers, "_platforms", list)
    monkeypatch.setattr(devices, "_devices", devices._devices.__wrapped__)
    assert "no OpenCL device was found. For a GPU" in driver("run", "net.onnx", status=1)
    assert "y: float32[1, 7]" in driver("run", "net.onnx", "--ref")


def test_shapes_and_outputs(driver):
    for flags in ["--batch", 4], ["--dim", "batch=4"], ["--input-shape", "x=4X3x8x8"]:
        printed = driver("params", "net.onnx", *flags, "--output-name", "d")
        assert printed == "input  x: float32[4, 3, 8, 8]\noutput d: float32[4, 5, 4, 4]\n"


def test_the_type_comes_from_the_extension_or_a_flag(driver):
    expected = driver("read", "net.onnx")
    assert driver("read", shutil.copy("net.onnx", "NET.ONNX")) == expected
    assert "cannot tell" in driver("read", shutil.copy("net.onnx", "net.bin"), status=1)
    assert driver("read", "net.bin", "--onnx") == expected
    for writing, reading in (
        ("--binary", "--clave"),
        ("--json", "--clave-json"),
        ("--text", "--mlir"),
    ):
        driver("read", "net.onnx", writing, "-o", "saved.bin")
        assert driver("read", "saved.bin", reading) == expected


def test_tensorflow_in_both_layouts(driver):
    model = CASES / "tf/conv_same_bn_relu6/model.pb"
    last, first = (driver("params", model, flag).split("[")[1] for flag in ("--nhwc", "--nchw"))
    n, h, w, c = last.split("]")[0].split(", ")
    assert first.startswith(f"{n}, {c}, {h}, {w}]")


def test_trim(driver):
    assert "softmax" not in driver("read", "net.onnx", "--trim", 1)
    assert "output flatten: float32[1, 80]" in driver("params", "net.onnx", "-t", 2)
    assert "cannot trim 99" in driver("read", "net.onnx", "-t", 99, status=1)


@pytest.mark.parametrize("command", ["read", "compile"])
@pytest.mark.parametrize("name", ["a.mlir", "a.clave", "a.json"])
def test_every_format_gives_the_same_results(driver, command, name):
    driver("run", "net.onnx", "-o", "expected.npz")
    driver(command, "net.onnx", "-o", name)
    driver("read", name, "-o", "again.clave")
    for file in name, "again.clave":
        driver("run", file, "-o", "actual.npy")
        np.testing.assert_equal(np.load("actual.npy"), np.load("expected.npz")["y"])


def test_a_compiled_file_is_not_compiled_again(driver, monkeypatch):
    driver("compile", "net.onnx", "-o", "a.clave")
    monkeypatch.setattr("clave.Program.compile", None)
    driver("compile", "a.clave", "-o", "b.clave")
    assert Path("a.clave").read_bytes() == Path("b.clave").read_bytes()
    assert "host.launch" in driver("read", "b.clave")
    assert "--batch is for ONNX" in driver("run", "b.clave", "--batch", 2, status=1)
    assert "comes too late" in driver("run", "b.clave", "--trim", 2, status=1)


def test_seeded_indices_stay_in_range_after_saving(driver):
    inputs = {"ids": np.zeros(500, np.int64)}
    table = {"table": np.arange(40, dtype=np.float32)}
    onnx.save(make_model([node("Gather", ["table", "ids"], ["y"])], inputs, ["y"], table), "a.onnx")
    driver("compile", "a.onnx", "-o", "a.clave")
    assert "min 0  max 39" in driver("run", "a.clave")
    assert "min 1  max 1" in driver("run", "a.clave", "--fill1", "ids")
    assert "min 0  max 0" in driver("run", "a.onnx", "--fill0", "ids")
    assert "no input 'id'" in driver("run", "a.onnx", "--fill0", "id", status=1)


def test_inputs_from_files_fix_open_dimensions(driver):
    np.save("x.npy", random(3, 3, 8, 8))
    np.savez("all.npz", x=random(3, 3, 8, 8))
    printed = {
        driver("run", "net.onnx", "--input", each) for each in ("x.npy", "x=x.npy", "all.npz")
    }
    assert [text[:16] for text in printed] == ["y: float32[3, 7]"]


def test_a_test_data_folder(driver):
    case = CASES / "onnx/int-div-mod-signs"
    driver("run", case / "model.onnx", "--input", case / "test_data_set_0", "-o", "y.npz")
    np.testing.assert_equal(dict(np.load("y.npz")), stored_tensors(case, "output"))


def test_sizes_that_depend_on_data(driver):
    onnx.save(make_model([node("NonZero", ["x"], ["y"])], {"x": random(3)}), "a.onnx")
    assert "y: int64[1, 3]  [0, 1, 2]" in driver("run", "a.onnx")
    assert "y: int64[1, 0]" in driver("run", "a.onnx", "--fill0", "x")
    assert "passed" in driver("verify", "a.onnx")
    assert "with host transfers" in driver("perf", "a.onnx", "-n", 2)
    assert "run it with `clave run`" in driver("compile", "a.onnx", status=1)


def test_unknown_operators_can_be_drawn(driver):
    onnx.save(make_model([node("Foo", ["x"], ["y"])], {"x": random(3)}), "a.onnx")
    assert 'label="Foo"' in driver("read", "a.onnx", "--skip-unknown-operators", "-g", "--brief")
    assert "unknown operators" in driver("run", "a.onnx", "--skip-unknown-operators", status=1)


def test_op(driver):
    assert "graph.conv " in driver("op", "--list")
    assert "Operands: input, weights" in driver("op", "Conv")
    assert "did you mean graph.softmax?" in driver("op", "sofmax", status=1)


def test_cache(driver, monkeypatch, tmp_path):
    monkeypatch.setenv("CLAVE_CACHE_DIR", str(tmp_path))
    driver("run", "net.onnx", "--batch", 5)
    assert "1 built programs" in driver("cache")
    assert "removed 1" in driver("cache", "clear")
    assert "0 built programs" in driver("cache", "show")
    assert Path("net.onnx").exists()


def test_the_installed_command_describes_itself():
    assert output_of("clave", "--version").startswith("clave 0.")
    assert "clave verify --model resnet50" in output_of("clave", "verify", "--help")
    assert "--per-instruction" in output_of("clave", "completion", "bash")
    assert "Default: " in output_of("clave", "devices")
