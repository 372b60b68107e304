import shutil

import numpy as np
import pytest
from commands import error_of, output_of
from onnx_models import small_network

import clave

MODEL, INPUTS = small_network(batch=2)


@pytest.fixture
def saved(tmp_path):
    (tmp_path / "modèle one").mkdir()
    clave.parse_onnx(MODEL).save(path := tmp_path / "modèle one/model.mlir")
    return path


def results(program):
    return program.compile("ref").run(INPUTS)


def test_a_moved_pair_is_read_from_any_folder(saved, tmp_path):
    moved = shutil.move(saved.parent, tmp_path / "elsewhere") / saved.name
    np.testing.assert_equal(results(clave.parse_mlir(moved)), results(clave.parse_onnx(MODEL)))
    output_of("clave-opt", "elsewhere/model.mlir", "-O", "-o", "better.mlir", cwd=tmp_path)
    assert "y: float32[2, 7]" in output_of("clave", "run", tmp_path / "better.mlir", "--ref")


def test_as_windows_editors_save_it(saved):
    expected = str(clave.parse_mlir(saved))
    saved.write_text(saved.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert str(clave.parse_mlir(saved)) == expected


def test_source_nodes_survive(saved):
    printed = output_of("clave-opt", saved, "-O", "-p", "lower", "--print-debuginfo")
    assert any('"conv"' in line and '"relu"' in line for line in printed.splitlines())


def test_missing_weights(saved):
    saved.with_suffix(".weights.safetensors").unlink()
    assert "graph.conv" in output_of("clave-opt", saved)
    assert "keep its .weights.safetensors file beside it" in error_of("clave", "run", saved)


def test_damaged_weights(saved):
    weights = saved.with_suffix(".weights.safetensors")
    weights.write_bytes(weights.read_bytes()[:-4] + b"oops")
    with pytest.raises(clave.IRError, match="damaged"):
        results(clave.parse_mlir(saved))


def test_a_newer_format(saved):
    saved.write_text(saved.read_text().replace("format 1", "format 99"))
    with pytest.raises(clave.IRError, match=r"format 99.*upgrade"):
        clave.parse_mlir(saved)


def test_a_failure_leaves_the_old_file(saved):
    before = saved.read_bytes()
    assert "<stdin>:1:" in error_of("clave-opt", "-o", saved, stdin="nonsense")
    assert saved.read_bytes() == before
