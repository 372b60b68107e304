"""Forks after a run, and while other threads are running and compiling."""

import os
import pickle
import signal
import sys
import threading
import warnings

import numpy as np
import pytest

import clave
from clave.runtime.devices import list_devices

warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about forks and threads
program = clave.parse_onnx("net.onnx")
compiled, inputs = program.compile(), program.sample_inputs()
compiled.save("net.clave")
session, pickled = clave.InferenceSession("net.onnx"), pickle.dumps(compiled)
expected, on_device = session.run(None, inputs), {"x": compiled.to_device(inputs["x"])}
compiled.run(on_device)
is_compiling, may_end = threading.Event(), threading.Event()


def stalling(program):
    if not is_compiling.is_set():
        is_compiling.set()
        may_end.wait()
    return program


def keep_running():
    while not may_end.is_set():
        compiled.run(inputs)


reference = clave.InferenceSession("net.onnx", "ref", quantize=stalling)
threading.Thread(target=reference.run, args=[None, inputs], daemon=True).start()
(running := threading.Thread(target=keep_running, daemon=True)).start()
is_compiling.wait()

if (child := os.fork()) == 0:
    signal.alarm(60)
    unpickled = pickle.loads(pickled)
    for attempt in [
        lambda: compiled.run(inputs),
        lambda: compiled.run(on_device),
        lambda: compiled.to_device(inputs["x"]),
        lambda: compiled.queue,
        lambda: compiled.repeatable(inputs).__enter__(),
        lambda: compiled.save("again.clave"),
        lambda: session.run(None, inputs),
        lambda: clave.InferenceSession("net.onnx").run(None, inputs),
        lambda: clave.load("net.clave"),
        lambda: unpickled.run(inputs),
        program.compile,
        list_devices,
    ]:
        with pytest.raises(clave.DeviceError, match=r"forked.*only after forking.*spawn"):
            attempt()
    np.testing.assert_allclose(reference.run(None, inputs), expected, 1e-4)
    # As it unloads, Intel's runtime would wait for the run that the parent had under way.
    os._exit(0) if "Intel(R) OpenCL" in compiled.device else sys.exit()

may_end.set()
running.join()
assert os.waitpid(child, 0)[1] == 0
np.testing.assert_equal(session.run(None, inputs), expected)
