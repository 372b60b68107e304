"""Times the compiler and its commands."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from measuring import alternating, print_header, print_row, seconds
from real_models import HEADLINE, MODELS

import clave
from clave.dialects import graph
from clave.frontends.model_builder import ModelBuilder

TOOLS = "clave-opt", "xdsl-opt"
SCRIPTS = Path(sys.executable).parent
SMALL_FILE = Path(__file__).parents[1] / "examples/negated_difference.mlir"


def run(*command: object, **environment: str) -> None:
    program, *arguments = map(str, command)
    subprocess.run(
        [SCRIPTS / program, *arguments],
        env=os.environ | environment,
        check=True,
        capture_output=True,
    )


def first_result(*arguments: object) -> float:
    """From the start of a process, with Clave's cache and the drivers' own caches empty."""
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(["CLAVE_CACHE_DIR", "POCL_CACHE_DIR", "CUDA_CACHE_PATH"], empty)
        return seconds(lambda: run("clave", "run", *arguments, **caches))


def chain(layers: int) -> clave.Program:
    """Residual layers that give each graph pass some work."""
    b = ModelBuilder()
    x = b.input("x", clave.TensorSpec((8, 16), clave.DType.FLOAT32))
    for layer in range(layers):
        weights = b.constant(b.value_of(b.iota([16, 16], 0)) + layer, x.dtype)
        y = ((x @ weights) / 2 + 1).transpose([1, 0]).apply(graph.ReluOp).transpose([1, 0])
        x = (x + y.apply(graph.IdentityOp)).apply(graph.LayerNormOp, 1)
    return clave.Program(b.finish([("y", x)]))


def optimising(program: clave.Program) -> float:
    return statistics.median(seconds(program.optimize) for _ in range(3))


def main() -> None:
    print_header("Step", "Seconds")
    for model in map(MODELS.__getitem__, HEADLINE):
        shapes = (f"{name}={','.join(map(str, x.shape))}" for name, x in model.inputs(1).items())
        flags = [word for shape in shapes for word in ("--input-shape", shape)]
        print_row(f"{model.name}, first result, cold", f"{first_result(model.path(), *flags):.1f}")
    with tempfile.TemporaryDirectory() as folder:
        run("clave", "compile", MODELS["resnet50"].path(), "-o", saved := Path(folder, "a.clave"))
        print_row("resnet50 from a saved program", f"{first_result(saved):.2f}")
    for name in "bert", "bert-dynamo":
        program = MODELS[name].program(MODELS[name].inputs(1))
        print_row(f"-O on {name}", f"{optimising(program):.2f}")
    checking = partial(MODELS["bert"].program(MODELS["bert"].inputs(1)).run_passes, "optimize")
    print_row("-O on bert, checked", f"{seconds(partial(checking, check_rewrites=True)):.1f}")
    short, long = alternating([chain(100).optimize, chain(1000).optimize], rounds=5)
    print_row("-O on 100 layers", f"{short:.2f}")
    print_row(f"-O on 1,000 layers ({long / short:.1f} times as long)", f"{long:.2f}")
    ours, plain = alternating([lambda tool=tool: run(tool, SMALL_FILE) for tool in TOOLS])
    print_row("xdsl-opt on a small file", f"{plain:.2f}")
    print_row(f"clave-opt on it ({ours / plain:.2f} times as long)", f"{ours:.2f}")


if __name__ == "__main__":
    main()
