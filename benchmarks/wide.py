"""Many architectures, untuned: in float16 beside torch.compile on a GPU, or beside onnxruntime.

On a GPU each has a process of its own. They compile at the same time, and are then timed in turn.
The peer is the faster of transformers' two spellings of attention. Errors are against float32.
On a CPU they are cut to two layers a stage and a batch of one, and stay in float32.
"""

import argparse
import copy
import multiprocessing
import statistics
import sys
import tempfile
import warnings
from collections.abc import Iterator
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
"""Of the largest output."""


class Result(NamedTuple):
    ours: float
    theirs: float
    error: float
    their_error: float


def typed_inputs(architecture: Architecture, program: clave.Program) -> Inputs:
    inputs = architecture.inputs()
    return {name: inputs[name].astype(x.dtype.numpy) for name, x in program.inputs.items()}


def compare(
    name: str,
    compiled: Any,
    inputs: Inputs,
    rivals: list[peers.Peer],
    expected: list[np.ndarray],
    profiles: Path | None,
) -> Result:
    found = error(compiled.run(inputs).values(), expected)
    with compiled.repeatable(inputs) as run:
        times = alternating([run, *(each for each, _ in rivals)], rounds=3, round_seconds=0.1)
    if profiles:
        (profiles / f"{name}.txt").write_text(as_text(profile(compiled, inputs, 5, False, 0), name))
    print(f"{name}:", *(f"{time * 1e3:.3f} ms" for time in times), file=sys.stderr, flush=True)
    best = int(np.argmin(times[1:]))
    return Result(times[0], times[1 + best], found, error(rivals[best][1], expected))


def float32_outputs(architecture: Architecture, module: Any) -> list[np.ndarray]:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    with torch.no_grad():
        output = copy.deepcopy(module).float()(*architecture.tensors("cuda", torch.float32))
    torch.cuda.empty_cache()
    return [output.cpu().numpy()]


def attention_spellings(module: Any) -> Iterator[Any]:
    """Some masks put PyTorch's own attention on a slow path, which plain products then beat."""
    yield copy.deepcopy(module)
    config = getattr(module.network, "config", None)
    if getattr(config, "_attn_implementation", None) == "sdpa":
        module.network.set_attn_implementation("eager")
        yield module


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
        expected = float32_outputs(architecture, module)
        rivals = [
            peers.pytorch_module(each, arrays, half=True, compiled=not eager)
            for each in attention_spellings(module)
        ]
    finally:
        ready.wait()
    with turn:
        inputs = typed_inputs(architecture, program)
        return compare(name, compiled, inputs, rivals, expected, profiles)


def on_cpu(name: str, profiles: Path | None) -> Result:
    inputs = {key: x[:1] for key, x in ARCHITECTURES[name].inputs().items()}
    architecture = replace(ARCHITECTURES[name], inputs=lambda: inputs, exported_as_half=False)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        architecture.export(architecture.module(shallow=True), path := Path(folder, "model.onnx"))
        program, session = clave.parse_onnx(path), peers.onnxruntime_session(path)
        inputs = typed_inputs(architecture, program)
        run = partial(session.run, None, inputs)
        return compare(name, program.compile("cpu"), inputs, [(run, run())], run(), profiles)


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
            results[name] = Result(*[np.nan] * 4) if failure else future.result()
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
    print_header("Model", "Clave, ms", f"{peer}, ms", "Ratio", "Error", "The peer's")
    for name, (ours, theirs, *errors) in results.items():
        times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}"
        print_row(name, *times, f"{ours / theirs:.2f}", *(f"{each:.1e}" for each in errors))
    mean = statistics.geometric_mean(each.ours / each.theirs for each in results.values())
    print(f"The geometric mean of the ratios is {mean:.2f}")
    wrong = [name for name, x in results.items() if not x.error <= TOLERANCES[arguments.target]]
    sys.exit(f"{', '.join(wrong)}: failed, or is wrong" if wrong else 0)


if __name__ == "__main__":
    main()
