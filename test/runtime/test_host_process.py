"""Clave as a guest in a server's process: forks, signals and pickles."""

import os
import pickle
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from graphs import Graph
from onnx_models import CASES, small_network

import clave
from clave.runtime.signals import keeping_signal_handlers

MODEL, INPUTS = small_network(batch=2)


@pytest.fixture
def script(tmp_path):
    """Runs one of `Inputs` in a new process, beside `net.onnx`, and gives how it ended."""
    onnx.save(MODEL, tmp_path / "net.onnx")

    def run(name, *arguments, **environment):
        command = [sys.executable, Path(__file__).parent / "Inputs" / name, *arguments]
        with subprocess.Popen(
            command,
            cwd=tmp_path,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                printed = process.communicate(timeout=200)[0]
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)  # with its children
                raise
        return process.returncode, printed

    return run


def test_a_child_that_inherits_the_driver_is_told_what_to_do(script):
    assert script("forks_too_late.py") == (0, "")


@pytest.mark.long
def test_workers_that_fork_first_or_are_spawned(script):
    assert script("starts_workers.py", "spawn") == (0, "")


@pytest.mark.system
def test_workers_from_a_fork_server(script):
    assert script("starts_workers.py", "forkserver") == (0, "")


@pytest.mark.parametrize(
    "at_start", ["1", pytest.param("0", marks=pytest.mark.system)], ids=["at start", "at a build"]
)
def test_the_hosts_signal_handlers_stay(script, at_start, tmp_path):
    """Unless PoCL wants SIGFPE, LLVM takes the signals only when it first writes a file."""
    caches = {"CLAVE_CACHE_DIR": str(tmp_path), "POCL_CACHE_DIR": str(tmp_path)}
    ended = script("handles_signals.py", POCL_SIGFPE_HANDLER=at_start, **caches)
    assert ended == (-signal.SIGUSR2, "handled\n")


def test_one_variable_is_all_that_stays_behind(script, monkeypatch):
    monkeypatch.delenv("POCL_WORK_GROUP_SPECIALIZATION", raising=False)
    assert script("looks_at_its_process.py") == (0, "POCL_WORK_GROUP_SPECIALIZATION\n[]\n")


def test_a_handler_that_the_host_sets_during_a_build_stays():
    seen = []
    with keeping_signal_handlers():
        previous = signal.signal(signal.SIGWINCH, lambda *_: seen.append(True))
    signal.raise_signal(signal.SIGWINCH)
    signal.signal(signal.SIGWINCH, previous)
    assert seen


@pytest.mark.parametrize("target", ["auto", "ref"])
def test_programs_and_sessions_pickle(target, tmp_path):
    compiled = clave.parse_onnx(MODEL).compile(target)
    expected, copy = compiled.run(INPUTS), pickle.loads(pickle.dumps(compiled))
    assert (copy.device, copy.inputs) == (compiled.device, compiled.inputs)
    copy.save(tmp_path / "copy.clave")
    for each in pickle.loads(pickle.dumps(copy)), copy, clave.load(tmp_path / "copy.clave"):
        np.testing.assert_equal(each.run(INPUTS), expected)

    session = clave.InferenceSession(MODEL, target)
    outputs = session.run(None, INPUTS)
    np.testing.assert_equal(pickle.loads(pickle.dumps(session)).run(None, INPUTS), outputs)


def test_a_long_program_pickles():
    g = Graph()
    y = g.input(3)
    for _ in range(1001):
        y = -y
    g.output(y)
    compiled = pickle.loads(pickle.dumps(g.program())).compile("ref", optimize=False)
    copy = pickle.loads(pickle.dumps(compiled))
    np.testing.assert_equal(*copy.run(g.inputs).values(), -g.inputs["x0"])


def test_a_tensorflow_session_pickles():
    case = CASES / "tf/family_control"
    session, inputs = clave.InferenceSession(case / "model.pb", "ref"), np.load(case / "inputs.npz")
    copy = pickle.loads(pickle.dumps(session))
    np.testing.assert_equal(copy.run(None, dict(inputs)), session.run(None, dict(inputs)))


def test_a_session_says_why_it_cannot_be_pickled():
    with pytest.raises(clave.InputError, match=r"cannot pickle.*quantize.*lambda"):
        pickle.dumps(clave.InferenceSession(MODEL, quantize=lambda program: program))
