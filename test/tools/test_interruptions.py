"""Kills, full disks and Ctrl-C."""

import resource
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pytest
from commands import ROOT
from onnx import helper
from onnx_models import declare, make_model, node, small_network

import clave
from clave.support.files import replacing

CLAVE = Path(sys.executable).parent / "clave"
SAVE = """
import itertools, os, sys, clave
program, calls = clave.parse_onnx("new.onnx"), itertools.count()
def die(event, _):
    if event == "os.rename" and next(calls) == int(sys.argv[2]):
        os._exit(9)
sys.addaudithook(die)
program.save(sys.argv[1])
"""


@pytest.fixture
def programs(tmp_path):
    """As text: one that is to be replaced, and the one in `new.onnx`."""
    old, new = small_network(batch=2)[0], small_network(batch=2)[0]
    new.graph.initializer[0].raw_data = np.arange(135, dtype="f").tobytes()
    onnx.save(new, tmp_path / "new.onnx")
    return clave.parse_onnx(old), clave.parse_onnx(new)


def stored(path):
    return str((clave.parse_mlir if path.suffix == ".mlir" else clave.load)(path))


@pytest.mark.system
@pytest.mark.parametrize("name", ["model.mlir", "model.clave"])
def test_a_kill_at_any_step_leaves_the_old_file_or_the_new(name, programs, tmp_path):
    for step in range(5):
        programs[0].save(tmp_path / name)
        ended = subprocess.run([sys.executable, "-c", SAVE, name, str(step)], cwd=tmp_path)
        assert stored(tmp_path / name) in map(str, programs)
        if ended.returncode != 9:
            break
    assert (step > 0, ended.returncode, stored(tmp_path / name)) == (True, 0, str(programs[1]))
    kept = {"new.onnx", name, "model.weights.safetensors"}
    assert {file.name for file in tmp_path.iterdir()} <= kept


def test_a_save_removes_only_what_killed_writers_left(programs, tmp_path):
    own = [tmp_path / ".clave-settings", tmp_path / "model.20240101.weights.safetensors"]
    own[0].mkdir()
    own[1].touch()
    with replacing(tmp_path / "slow") as scratch:
        scratch.write_text("all of it")
        programs[0].save(tmp_path / "model.mlir")
    assert (tmp_path / "slow").read_text() == "all of it"
    assert all(path.exists() for path in own)


@pytest.mark.parametrize("name", ["model.mlir", "model.clave", "model.json"])
def test_a_full_disk_leaves_the_old_file(name, programs, tmp_path):
    programs[0].save(tmp_path / name)
    before, limits = sorted(tmp_path.iterdir()), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(clave.FileError, match="cannot write"):
            programs[1].save(tmp_path / name)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (sorted(tmp_path.iterdir()), stored(tmp_path / name)) == (before, str(programs[0]))


@pytest.mark.system
def test_ctrl_c_ends_a_run_that_would_last_for_hours(tmp_path):
    x, on = np.ones(1000, "f"), np.array(True)
    step = [node("Identity", ["on"], ["again"]), node("Sin", ["a"], ["b"])]
    inputs = [declare("n", np.array(0)), declare("on", on), declare("a", x)]
    body = helper.make_graph(step, "body", inputs, [declare("again", on), declare("b", x)])
    loop = node("Loop", ["count", "", "x"], ["y"], body=body)
    model = make_model([loop], {"x": x}, constants={"count": 2**31 - 1})
    clave.parse_onnx(model, loop_limit=2**31).compile().save(tmp_path / "endless.clave")
    command = [CLAVE, "run", tmp_path / "endless.clave"]
    # A background job inherits Ctrl-C as ignored, and would pass that on.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, cwd=ROOT, preexec_fn=heed
    ) as running:
        try:
            with pytest.raises(subprocess.TimeoutExpired):
                running.wait(5)
            running.send_signal(signal.SIGINT)
            assert "Traceback" not in running.communicate(timeout=60)[1]
        finally:
            running.kill()
    assert running.returncode == 130


@pytest.mark.parametrize("name", ["mön modèle.mlir", "mön modèle.json"])
def test_paths_with_spaces_and_accents_and_windows_line_ends(name, driver):
    (folder := Path("Données d'été")).mkdir()
    Path("net.onnx").rename(model := folder / "réseau 1.onnx")
    clave.parse_onnx(model).save(path := folder / name)
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    driver("compile", path, "-o", folder / "prêt 2.clave")
    assert driver("run", folder / "prêt 2.clave") == driver("run", model)
