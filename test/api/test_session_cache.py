"""A session finds the programs of earlier ones on disk, but never a stale one."""

import os
import pickle
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnx
import pytest
from caches import wait_for_the_cache
from commands import output_of
from onnx_models import CASES, assert_close, make_model, node, random

import clave
from clave.api.session import cache as program_cache
from clave.api.session.compiler import SessionCompiler
from clave.runtime import cache
from clave.support import custom_ops, digests, held_files

W = random(128, 160)


def save(weights=W, **options):
    """The files keep their sizes and their times, whatever the weights are."""
    nodes, constants = [node("MatMul", ["x", "w"], ["y"])], {"w": weights}
    model = make_model(nodes, {"x": random(1, 128)}, ["y"], constants, {"x": ["rows", 128]})
    Path("data").unlink(missing_ok=True)
    onnx.save(model, "model.onnx", **options)
    for file in Path().glob("[dm]*"):
        os.utime(file, (0, 0))


def save_external(weights=W):
    save(weights, save_as_external_data=True, location="data")


@pytest.fixture(autouse=True)
def entries(tmp_path, monkeypatch):
    """Gives the programs' entries, once they are written."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CLAVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(program_cache, "REGISTERED", {})  # other tests leave theirs
    save()
    return lambda: wait_for_the_cache() or sorted((tmp_path / "cache").glob("programs-v1/*"))


def check(session, *rows, weights=W):
    for count in rows:
        assert_close(session.run(None, {"x": random(count, 128)}), [random(count, 128) @ weights])
    wait_for_the_cache()


def session(model="model.onnx", **options):
    return clave.InferenceSession(model, **options)


@contextmanager
def compiles(expected):
    calls, compiled = [], SessionCompiler._stage
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SessionCompiler, "_stage", lambda *x: calls.append(1) or compiled(*x))
        yield
    assert len(calls) == expected


def test_a_second_process_imports_no_compiler():
    save_external()
    check(session(), 1, 2)
    script = """
import os, sys, numpy as np, clave
session = clave.InferenceSession("model.onnx")
if os.fork():  # the child can run only if its parent has left the driver alone
    os._exit(os.waitstatus_to_exitcode(os.wait()[1]))
print(session.get_inputs(), session.get_outputs())
for rows in 1, 9:
    np.save(f"y{rows}", session.run(None, {"x": np.ones((rows, 128), "f")})[0])
assert not {"xdsl", "onnx"} & sys.modules.keys()
"""
    described = session(target="ref")
    printed = output_of(sys.executable, "-c", script)
    assert printed.strip() == f"{described.get_inputs()} {described.get_outputs()}"
    assert_close(
        [np.load(f"y{n}.npy") for n in (1, 9)], [np.ones((n, 128), "f") @ W for n in (1, 9)]
    )


def test_a_model_is_known_by_its_contents(entries):
    check(first := session(), 1, 2)
    assert sum(entry.stat().st_size > W.nbytes for entry in entries()) == 1
    data = Path("model.onnx").read_bytes()
    with compiles(0):
        for model in data, onnx.load("model.onnx"), Path("model.onnx").rename("other.onnx"):
            check(session(model), 5, 1)
        check(pickle.loads(pickle.dumps(first)), 1)


def test_a_cached_program_can_be_saved():
    check(session(), 1)
    check(second := session(), 1)
    second.programs[0].save("copy.clave")
    assert_close([clave.load("copy.clave").run({"x": W.T[:1]})["y"]], [W.T[:1] @ W])


def test_a_tensorflow_graph():
    case = CASES / "tf/family_control"
    inputs = dict(np.load(case / "inputs.npz"))
    expected = session(case / "model.pb").run(None, inputs)
    wait_for_the_cache()
    with compiles(0):
        np.testing.assert_equal(session(case / "model.pb").run(None, inputs), expected)


@pytest.mark.parametrize("small_file_bytes", [0, 1 << 20])
@pytest.mark.parametrize("write", [save, save_external])
def test_a_changed_weight(write, small_file_bytes, monkeypatch):
    monkeypatch.setattr(held_files, "SMALL_FILE_BYTES", small_file_bytes)
    monkeypatch.setattr(digests, "PIECE_BYTES", 10_000)
    (changed := W.copy())[-1, -1] += 100
    write()
    check(session(), 1)
    opened = session()
    write(changed)
    check(session(), 1, weights=changed)
    with compiles(1):
        monkeypatch.chdir("..")
        check(opened, 1, 2)


def test_weights_that_are_overwritten_unnoticed_are_not_stored(monkeypatch, entries):
    monkeypatch.setattr(held_files, "SMALL_FILE_BYTES", 0)
    save_external()
    opened = session()
    (-W).tofile("data")
    os.utime("data", (0, 0))
    opened.run(None, {"x": random(1, 128)})
    assert not entries()


def test_other_options_and_another_compiler_have_their_own_programs(monkeypatch):
    check(session(), 1)
    with compiles(2):
        for options in [{"fast_math": False}, {"quantize": clave.quantize_bf16}] * 2:
            session(**options).run(None, {"x": random(1, 128)})
            wait_for_the_cache()
    monkeypatch.setattr(program_cache, "compiler_digest", lambda: "edited")
    with compiles(1):
        check(session(), 1)


def test_the_compiler_is_known_by_its_source(monkeypatch, tmp_path):
    monkeypatch.setattr(digests, "__file__", str(tmp_path / "support/digests.py"))
    (source := tmp_path / "passes/deep/rule.py").parent.mkdir(parents=True)
    found = {source.write_text(text) and digests.compiler_digest.__wrapped__() for text in "aba"}
    assert len(found) == 2


def test_nothing_is_stored_under_an_incomplete_key(entries, monkeypatch):
    check(session(quantize=lambda program: program), 1)
    assert session(tune=True)._model.cache is session(tuning_file="a.json")._model.cache is None
    opened = session()
    monkeypatch.setattr(program_cache, "REGISTERED", {"mine": custom_ops.CustomOperator})
    for each in opened, session():
        check(each, 1)
    assert not entries()


@pytest.mark.parametrize("damage", [lambda x: x[:4], lambda x: x[:-9] + b"!" + x[-8:], None])
def test_a_damaged_entry_is_compiled_again(damage, entries):
    check(session(), 1)
    written = {entry: entry.read_bytes() for entry in entries()}
    assert len(written) == 3
    for entry, data in written.items():
        entry.write_bytes(damage(data)) if damage else entry.unlink()
        check(session(), 1)
        check(mended := session(), 1)
        assert "compiler" not in vars(mended._model)
        del mended  # or the next would find its weights on the device


def test_a_cache_that_cannot_be_written_only_costs_time():
    Path("cache").write_text("not a folder")
    with compiles(2):
        check(session(), 1)
        check(session(), 1)


def test_the_bound_and_clearing(entries, monkeypatch):
    monkeypatch.setenv("CLAVE_CACHE_MB", "1")
    cache.store("a" * 64, bytes(950_000))
    os.utime(cache.entry("a" * 64), (0, 0))
    check(session(), 1)
    assert entries()
    assert sum(entry.stat().st_size for entry in cache.entries()) <= 10**6
    cache.clear()
    monkeypatch.setenv("CLAVE_CACHE_MB", "0")
    check(session(), 1)
    assert not entries()


def test_warnings_are_given_again():
    nodes = [node("Squeeze", ["x"], ["y"], "squeeze")]
    model = make_model(nodes, {"x": W}, shapes={"x": ["rows", 160]})
    messages = []
    for count in 2, 0:
        with compiles(count), pytest.warns(UserWarning, match="rows") as given:
            opened = session(model)
            for x in W[:2], W[:3]:
                assert_close(opened.run(None, {"x": x}), [x])
        wait_for_the_cache()
        messages.append([str(each.message) for each in given])
    assert messages[0] == messages[1]
