"""Whole models on an NVIDIA GPU, beside torch.compile and tinygrad.

Each cell has a process of its own. They compile at the same time, and are then timed in turn.
"""

import argparse
import multiprocessing
import os
import statistics
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import peers
from measuring import alternating, error, print_header, print_row, seconds
from real_models import MODELS

import clave

ROUNDS = 3
HALF_ERROR = 0.05
"""Between two float16 runs of a network with seeded weights."""


@dataclass(frozen=True)
class Cell:
    model: str
    batch: int
    half: bool
    is_portable: bool = False

    def __str__(self) -> str:
        return f"{self.model}, batch {self.batch}, float{16 if self.half else 32}"

    def program(self) -> clave.Program:
        model = MODELS[self.model]
        return model.program(model.inputs(self.batch))

    def compile(self, program: clave.Program, **options) -> clave.CompiledProgram:
        program = clave.quantize_fp16(program) if self.half else program
        return program.compile("gpu", portable=self.is_portable, **options)


EIGHT = [Cell(m, b, half) for m in ("resnet50", "bert") for b in (1, 32) for half in (False, True)]
PORTABLE = [Cell("resnet50", batch, False, is_portable=True) for batch in (1, 32)]


def cold_compile(cell: Cell) -> float:
    """With Clave's cache and the driver's empty, and the probes of the device included."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLAVE_CACHE_DIR=folder, CUDA_CACHE_PATH=folder)
        return seconds(partial(cell.compile, cell.program()))


def measure(cell: Cell, tuning_file: Path | None, ready, turn) -> tuple[list[float], float]:
    """The seconds of the peer, untuned and tuned, and the largest error against the peer."""
    try:
        model, program = MODELS[cell.model], cell.program()
        inputs = model.inputs(cell.batch)
        programs = [cell.compile(program)]
        if tuning_file and not cell.is_portable:
            programs.append(cell.compile(program, tuning_file=tuning_file))
        start = peers.tinygrad if cell.is_portable else partial(peers.pytorch, half=cell.half)
        peer, expected = start(model, inputs)
    finally:
        ready.wait()
    with turn, ExitStack() as stack:
        found = max(error(each.run(inputs).values(), expected) for each in programs)
        runs = [stack.enter_context(each.repeatable(inputs)) for each in programs]
        times = alternating([peer, *runs], ROUNDS, round_seconds=0.1)
    print(f"{cell}:", *(f"{time * 1e3:.3f} ms" for time in times), file=sys.stderr)
    return times, found


def report(results: dict[Cell, tuple[list[float], float]], peer: str) -> None:
    """Each ratio is that of the untuned program."""
    is_tuned = any(len(times) > 2 for times, _ in results.values())
    print_header("Model", f"{peer}, ms", "Clave, ms", *["Tuned, ms"] * is_tuned, "Ratio", "Error")
    ratios: dict[str, list[float]] = {}
    for cell, (times, found) in results.items():
        ratio = times[1] / times[0]
        print_row(cell, *(f"{time * 1e3:.2f}" for time in times), f"{ratio:.2f}", f"{found:.1e}")
        ratios.setdefault("float16" if cell.half else "float32", []).append(ratio)
    for dtype, own in ratios.items():
        mean = statistics.geometric_mean(own)
        print(f"In {dtype}, the geometric mean of the ratios is {mean:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune-seconds", type=float, default=0, help="for each cell")
    parser.add_argument("--tuning-file", type=Path, help="to keep the winners in")
    parser.add_argument("--compile-times", action="store_true", help="with every cache empty")
    arguments = parser.parse_args()
    cells, context = [*EIGHT, *PORTABLE], multiprocessing.get_context("spawn")
    processes = partial(ProcessPoolExecutor, mp_context=context, max_tasks_per_child=1)
    with processes() as pool:
        list(pool.map(export, {cell.model for cell in cells}))
    if arguments.compile_times:
        print_header("Model", "Compile, s")
        with processes(1) as pool:
            for cell, time in zip(EIGHT, pool.map(cold_compile, EIGHT)):
                print_row(cell, f"{time:.1f}")
    with tempfile.TemporaryDirectory() as folder, context.Manager() as shared:
        tuning_file = arguments.tuning_file
        if arguments.tune_seconds:
            tuning_file = tuning_file or Path(folder, "tuning.json")
            for cell in EIGHT:
                cell.compile(cell.program(), tune=arguments.tune_seconds, tuning_file=tuning_file)
        sharing = {"ready": shared.Barrier(len(cells)), "turn": shared.Lock()}
        with processes(len(cells)) as pool:
            found = pool.map(partial(measure, tuning_file=tuning_file, **sharing), cells)
            results = dict(zip(cells, found))
    report({cell: results[cell] for cell in EIGHT}, "torch.compile")
    report({cell: results[cell] for cell in PORTABLE}, "tinygrad")
    wrong = [
        c
        for c in cells
        if not results[c][1] <= (HALF_ERROR if c.half else MODELS[c.model].tolerance)
    ]
    sys.exit(f"{wrong[0]} differs from its peer" if wrong else 0)


def export(name: str) -> None:
    MODELS[name].path()


if __name__ == "__main__":
    main()
