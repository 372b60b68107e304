import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from commands import ROOT, output_of
from onnx_models import make_model, node, random

import clave
from clave.runtime.cache import recall, store

X = random(5)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAVE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compile_and_check():
    compiled = clave.parse_onnx(make_model([node("Neg", ["x"], ["y"])], {"x": X})).compile()
    np.testing.assert_equal(compiled.run({"x": X})["y"], -X)


def test_a_second_compile_writes_nothing(cache):
    compile_and_check()
    (entry,) = cache.glob("*/*")
    written = entry.stat().st_ino
    compile_and_check()
    assert [file.stat().st_ino for file in cache.glob("*/*")] == [written]


def test_a_damaged_entry_is_rebuilt(cache):
    compile_and_check()
    (entry,) = cache.glob("*/*")
    entry.write_bytes(damaged := entry.read_bytes()[:-9])
    compile_and_check()
    assert entry.read_bytes() != damaged


def test_a_cache_that_cannot_be_written_only_costs_time(cache):
    cache.write_text("not a folder")
    compile_and_check()
    assert cache.read_text() == "not a folder"


def test_the_entries_unused_for_longest_go_first(cache, monkeypatch):
    monkeypatch.setenv("CLAVE_CACHE_MB", "1")
    for age, key in enumerate("abc"):
        store(key * 64, bytes(300_000))
        os.utime(cache / "kernels-v1" / (key * 64), (age, age))
    assert recall("a" * 64)
    store("d" * 64, bytes(300_000))
    assert sorted(entry.name[0] for entry in cache.glob("*/*")) == ["a", "c", "d"]


@pytest.mark.system
def test_eight_processes_share_one_cache(cache, tmp_path):
    onnx.save(make_model([node("Neg", ["x"], ["y"])], {"x": X}), path := tmp_path / "model.onnx")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: output_of("clave", "verify", path), range(8)))
    assert [bool(recall(entry.name)) for entry in cache.glob("*/*")] == [True]


def test_no_cache_folder_at_all_can_be_written(tmp_path):
    """The driver's own cache is beside Clave's."""
    (home := tmp_path / "home").write_text("not a folder")
    homes = {"HOME": str(home), "XDG_CACHE_HOME": str(home), "CLAVE_CACHE_DIR": ""}
    assert "passed" in output_of(
        "clave", "verify", ROOT / "examples/negated_difference.mlir", **homes
    )
