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
from model_kinds import Inputs, RealModel
from real_models import MODELS

import clave

ROUNDS, REPEATS = 9, 20
FLAGS = "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror"


class Export:
    """A program as a built C++ project, which runs without Python."""

    def __init__(self, compiled: clave.CompiledProgram, folder: Path) -> None:
        self._compiled, self._folder = compiled, folder
        clave.export_cpp(compiled, folder)
        commands = ["cmake", "-B", "build", *FLAGS], ["cmake", "--build", "build"]
        self.build_seconds = seconds(lambda: [self._call(command) for command in commands])
        assert "python" not in self._call(["ldd", "build/run"])
        (folder / "ld").symlink_to(shutil.which("ld"))  # PoCL needs a linker

    def run(self, inputs: Inputs, repeats: int = REPEATS) -> tuple[float, list[np.ndarray]]:
        """The median seconds, and the outputs."""
        given = [f"in{n}.npy" for n in range(len(inputs))]
        written = [f"out{n}.npy" for n in range(len(self._compiled.outputs))]
        for file, name in zip(given, self._compiled.inputs):
            np.save(self._folder / file, inputs[name])
        bare = {n: x for n, x in os.environ.items() if n.startswith(("OCL_", "HOME", "LD_"))}
        command = ["build/run", "--repeat", str(repeats), *given, *written]
        printed = self._call(command, bare | {"PATH": str(self._folder)})
        return float(printed.split()[0]) / 1e3, [np.load(self._folder / x) for x in written]

    def _call(self, command: list[str], env: dict[str, str] | None = None) -> str:
        return subprocess.check_output(command, cwd=self._folder, env=env, text=True)


def compare(model: RealModel, folder: Path) -> bool:
    inputs = model.inputs(1)
    compiled = model.program(inputs).compile()
    export, run, rounds = Export(compiled, folder), partial(compiled.run, inputs), []
    for _ in range(ROUNDS):
        taken, outputs = export.run(inputs)
        rounds.append((taken, statistics.median(seconds(run) for _ in range(REPEATS))))
    found = error(outputs, run().values())
    exported, python = (1e3 * statistics.median(each) for each in zip(*rounds))
    times = f"{exported:.2f}", f"{python:.2f}", f"{exported / python:.2f}"
    print_row(model.name, f"{export.build_seconds:.1f}", *times, f"{found:.1e}")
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
