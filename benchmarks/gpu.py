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
    is_tuned: bool = True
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
UNTUNED = [Cell(model, 32, True, is_tuned=False) for model in ("vit", "mobilenetv2")]
PORTABLE = [Cell("resnet50", batch, False, is_tuned=False, is_portable=True) for batch in (1, 32)]


def cold_compile(cell: Cell) -> float:
    """With Clave's cache and the driver's empty, and the probes of the device included."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLAVE_CACHE_DIR=folder, CUDA_CACHE_PATH=folder)
        return seconds(partial(cell.compile, cell.program()))


def measure(cell: Cell, tuning_file: Path, ready, turn) -> tuple[list[float], float]:
    """The seconds of the peer, untuned and tuned, and the largest error against the peer."""
    try:
        model, program = MODELS[cell.model], cell.program()
        inputs = model.inputs(cell.batch)
        programs = [cell.compile(program)]
        programs += [cell.compile(program, tuning_file=tuning_file)] if cell.is_tuned else []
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


def report(results: dict[Cell, tuple[list[float], float]], compiles: dict[Cell, float]) -> None:
    def row(cell: Cell, *more: str) -> None:
        times, found = results[cell]
        cells = (f"{time * 1e3:.2f}" for time in times)
        print_row(cell, *cells, f"{times[-1] / times[0]:.2f}", f"{found:.1e}", *more)

    peer = "torch.compile, ms"
    print_header("Model", peer, "Untuned, ms", "Tuned, ms", "Ratio", "Error", "Compile, s")
    for cell in EIGHT:
        row(cell, f"{compiles[cell]:.1f}")
    for name, column in ("Untuned", 1), ("Tuned", 2):
        mean = statistics.geometric_mean(results[c][0][column] / results[c][0][0] for c in EIGHT)
        print(f"{name}, the geometric mean of the ratios is {mean:.2f}")
    for title, cells in (peer, UNTUNED), ("tinygrad, ms", PORTABLE):
        print_header(
            "Model", title, "Portable, ms" if cells is PORTABLE else "Untuned, ms", "Ratio", "Error"
        )
        for cell in cells:
            row(cell)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune-seconds", type=float, default=60, help="for each cell, or 0")
    parser.add_argument("--tuning-file", type=Path, help="to keep the winners in")
    arguments = parser.parse_args()
    cells, context = [*EIGHT, *UNTUNED, *PORTABLE], multiprocessing.get_context("spawn")
    processes = partial(ProcessPoolExecutor, mp_context=context, max_tasks_per_child=1)
    with processes() as pool:
        list(pool.map(export, {cell.model for cell in cells}))
    with processes(1) as pool:
        compiles = dict(zip(EIGHT, pool.map(cold_compile, EIGHT)))
    with tempfile.TemporaryDirectory() as folder, context.Manager() as shared:
        tuning_file = arguments.tuning_file or Path(folder, "tuning.json")
        for cell in EIGHT if arguments.tune_seconds else ():
            cell.compile(cell.program(), tune=arguments.tune_seconds, tuning_file=tuning_file)
        sharing = {"ready": shared.Barrier(len(cells)), "turn": shared.Lock()}
        with processes(len(cells)) as pool:
            found = pool.map(partial(measure, tuning_file=tuning_file, **sharing), cells)
            results = dict(zip(cells, found))
    report(results, compiles)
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
