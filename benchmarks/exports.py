"""Exports real models as C++, builds them, and runs them beside `compiled.run`."""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import error, print_header, print_row, seconds
from model_kinds import RealModel
from real_models import MODELS

import clave

ROUNDS, REPEATS = 9, 20
FLAGS = "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"


def compare(model: RealModel, folder: Path) -> bool:
    call = partial(subprocess.run, cwd=folder, check=True, stdout=subprocess.PIPE, text=True)
    inputs = model.inputs(1)
    compiled = model.program(inputs).compile()
    clave.export_cpp(compiled, folder)
    building = seconds(
        lambda: (call(["cmake", "-B", "build", *FLAGS]), call(["cmake", "--build", "build"]))
    )
    assert "python" not in call(["ldd", "build/run"]).stdout

    given, written = (
        [f"{role}{n}.npy" for n in range(len(x))]
        for role, x in (("in", inputs), ("out", compiled.outputs))
    )
    for file, name in zip(given, compiled.inputs):
        np.save(folder / file, inputs[name])
    bare = {name: x for name, x in os.environ.items() if name.startswith(("OCL_", "HOME", "LD_"))}
    bare["PATH"] = str(folder)  # no Python, but PoCL needs a linker
    (folder / "ld").symlink_to(shutil.which("ld"))
    ours, theirs = [], []
    for _ in range(ROUNDS):
        printed = call(["build/run", "--repeat", str(REPEATS), *given, *written], env=bare).stdout
        ours.append(float(printed.split()[0]))
        theirs.append(
            1e3 * statistics.median(seconds(partial(compiled.run, inputs)) for _ in range(REPEATS))
        )
    found = error([np.load(folder / file) for file in written], compiled.run(inputs).values())
    exported, python = statistics.median(ours), statistics.median(theirs)
    times = f"{building:.1f}", f"{exported:.2f}", f"{python:.2f}", f"{exported / python:.2f}"
    print_row(model.name, *times, f"{found:.1e}")
    return found <= 1e-6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["resnet50", "minilm"])
    print_header("Model", "Build, s", "C++, ms", "Python, ms", "Ratio", "Error")
    for name in parser.parse_args().models:
        with tempfile.TemporaryDirectory() as folder:
            if not compare(MODELS[name], Path(folder)):
                sys.exit(f"the exported {name} differs")


if __name__ == "__main__":
    main()
