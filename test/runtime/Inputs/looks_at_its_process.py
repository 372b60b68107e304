"""Runs a model, and prints what that has changed in the process."""

import os
import warnings
from pathlib import Path

import onnx  # noqa: F401, since these may add filters of their own
import pyopencl  # noqa: F401
import xdsl.parser  # noqa: F401

environment, filters = dict(os.environ), list(warnings.filters)

import clave  # noqa: E402

program = clave.parse_onnx("net.onnx")
compiled = program.compile("cpu")
compiled.run(program.sample_inputs())
print(*sorted({name for name, _ in environment.items() ^ os.environ.items()}))
print([each for each in warnings.filters if each not in filters and "opencl" in str(each)])
if "Portable" in compiled.device and 1 < len(os.sched_getaffinity(0)) == os.cpu_count():
    threads = (int(path.name) for path in Path("/proc/self/task").iterdir())
    assert any(len(os.sched_getaffinity(thread)) == 1 for thread in threads), "none is pinned"
