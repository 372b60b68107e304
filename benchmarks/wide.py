"""Many architectures, untuned: in float16 beside torch.compile on a GPU, or beside onnxruntime.

On a GPU each has a process of its own. They compile at the same time, and are then timed in turn.
On a CPU they are cut to two layers a stage and a batch of one, and stay in float32.
"""

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import peers
from architectures import ARCHITECTURES, Architecture
from measuring import alternating, error, print_header, print_row
from model_kinds import Inputs

import clave
from clave.api.profiling.report import profile
from clave.tools.driver.report import as_text

TOLERANCES = {"gpu": 0.05, "cpu": 1e-3}
"""Of the largest output. On a GPU, both sides round to float16 in their own places."""


class Result(NamedTuple):
    ours: float
    theirs: float
    error: float


def typed_inputs(architecture: Architecture, program: clave.Program) -> Inputs:
    inputs = architecture.inputs()
    return {name: inputs[name].astype(x.dtype.numpy) for name, x in program.inputs.items()}


def compare(
    name: str, compiled: Any, inputs: Inputs, peer: peers.Peer, profiles: Path | None
) -> Result:
    found = error(compiled.run(inputs).values(), peer[1])
    with compiled.repeatable(inputs) as run:
        times = alternating([run, peer[0]], rounds=3, round_seconds=0.1)
    if profiles:
        (profiles / f"{name}.txt").write_text(as_text(profile(compiled, inputs, 5, False, 0), name))
    print(f"{name}:", *(f"{time * 1e3:.3f} ms" for time in times), file=sys.stderr, flush=True)
    return Result(*times, found)


def on_gpu(name: str, profiles: Path | None, eager: bool, ready: Any, turn: Any) -> Result:
    import torch

    warnings.simplefilter("ignore")
    architecture = ARCHITECTURES[name]
    try:
        module = architecture.module("cuda")
        with tempfile.TemporaryDirectory() as folder:
            architecture.export(module, path := Path(folder, "model.onnx"))
            program = clave.parse_onnx(path)
            program = program if architecture.exported_as_half else clave.quantize_fp16(program)
            compiled = program.compile("gpu")
        arrays = architecture.tensors("cuda", torch.float16)
        peer = peers.pytorch_module(module, arrays, half=True, compiled=not eager)
    finally:
        ready.wait()
    with turn:
        return compare(name, compiled, typed_inputs(architecture, program), peer, profiles)


def on_cpu(name: str, profiles: Path | None) -> Result:
    inputs = {key: x[:1] for key, x in ARCHITECTURES[name].inputs().items()}
    architecture = replace(ARCHITECTURES[name], inputs=lambda: inputs, exported_as_half=False)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        architecture.export(architecture.module(shallow=True), path := Path(folder, "model.onnx"))
        program, session = clave.parse_onnx(path), peers.onnxruntime_session(path)
        inputs = typed_inputs(architecture, program)
        run = partial(session.run, None, inputs)
        return compare(name, program.compile("cpu"), inputs, (run, run()), profiles)


def measure(names: list[str], arguments: argparse.Namespace) -> dict[str, Result]:
    """One that fails gets a row of NaN, and does not cost the others theirs."""
    context, is_gpu = multiprocessing.get_context("spawn"), arguments.target == "gpu"
    pool = ProcessPoolExecutor(len(names) if is_gpu else 1, context, max_tasks_per_child=1)
    with context.Manager() as shared, pool:
        sharing = {"ready": shared.Barrier(len(names)), "turn": shared.Lock()}
        task = partial(on_gpu, eager=arguments.eager, **sharing) if is_gpu else on_cpu
        futures = {name: pool.submit(task, name, arguments.profiles) for name in names}
        results: dict[str, Result] = {}
        for name, future in futures.items():
            if failure := future.exception():
                print(f"{name} failed: {failure!r:.600}", file=sys.stderr)
            results[name] = Result(np.nan, np.nan, np.nan) if failure else future.result()
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(ARCHITECTURES))
    parser.add_argument("--target", choices=list(TOLERANCES), default="gpu")
    parser.add_argument("--profiles", type=Path, help="a folder for the report of each")
    parser.add_argument(
        "--eager", action="store_true", help="do not compile the peer: a quick look"
    )
    arguments = parser.parse_args()
    results = measure(arguments.names or list(ARCHITECTURES), arguments)
    peer = "Eager PyTorch" if arguments.eager else "torch.compile"
    peer = "onnxruntime" if arguments.target == "cpu" else peer
    print_header("Model", "Clave, ms", f"{peer}, ms", "Ratio", "Error")
    for name, (ours, theirs, found) in results.items():
        times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}"
        print_row(name, *times, f"{ours / theirs:.2f}", f"{found:.1e}")
    mean = statistics.geometric_mean(each.ours / each.theirs for each in results.values())
    print(f"The geometric mean of the ratios is {mean:.2f}")
    wrong = [name for name, x in results.items() if not x.error <= TOLERANCES[arguments.target]]
    sys.exit(f"{', '.join(wrong)}: failed, or differs from its peer" if wrong else 0)


if __name__ == "__main__":
    main()
