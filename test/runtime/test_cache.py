import numpy as np
import pytest
from onnx_models import make_model, node, random

import clave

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
