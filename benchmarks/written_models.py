"""Optimised models in other tools: as ONNX beside onnxsim's, and as StableHLO in JAX."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxsim
import peers
from measuring import alternating, error, print_header, print_row
from model_kinds import Frozen, RealModel
from real_models import MODELS

import clave
from clave.frontends.stablehlo import as_stablehlo

sys.path.append(str(Path(__file__).parents[1] / "test/helpers"))
from stablehlo_consumer import run_stablehlo

ROUNDS = 5


def optimised(model: RealModel) -> clave.Program:
    try:
        return model.program(model.inputs(1)).optimize()
    except clave.DynamicShapeError:
        return clave.parse_onnx(model.path(), open_sizes=True).optimize()


def node_count(path: Path) -> int:
    def count(graph: onnx.GraphProto) -> int:
        nested = (x.g for node in graph.node for x in node.attribute if x.HasField("g"))
        return len(graph.node) + sum(map(count, nested))

    return count(onnx.load(path).graph)


def simplified(model: RealModel, is_open: bool) -> Path:
    """With the same sizes fixed as in Clave's. It is kept, since onnxsim takes a while."""
    path = model.path().with_suffix(f".onnxsim-{onnxsim.__version__}.onnx")
    if not path.exists():
        shapes = None if is_open else {name: list(x.shape) for name, x in model.inputs(1).items()}
        onnx.save(onnxsim.simplify(onnx.load(model.path()), overwrite_input_shapes=shapes)[0], path)
    return path


def as_onnx(model: RealModel, path: Path) -> bool:
    inputs, program = model.inputs(1), optimised(model)
    program.save(path)
    onnx.checker.check_model(path)
    ours = peers.onnxruntime_session(path)
    if isinstance(model, Frozen):
        expected, compared = [np.load(model.path().with_suffix(".npy"))], [""] * 4
    else:
        expected = peers.onnxruntime(model, inputs)[1]
        theirs = peers.onnxruntime_session(other := simplified(model, program.is_open))
        times = alternating(
            [lambda each=each: each.run(None, inputs) for each in (ours, theirs)], ROUNDS
        )
        compared = (
            node_count(other),
            *(f"{t * 1e3:.3g}" for t in times),
            f"{times[0] / times[1]:.2f}",
        )
    found = error(ours.run(None, inputs), expected)
    print_row(model.name, f"{found:.1e}", node_count(path), *compared)
    return found <= model.tolerance


def through_stablehlo(model: RealModel) -> bool:
    inputs, program = model.inputs(1), optimised(model)
    actual = run_stablehlo(as_stablehlo(program.to_module()), [inputs[x] for x in program.inputs])
    found = error(actual, program.compile("ref", optimize=False).run(inputs).values())
    print_row(model.name, f"{found:.1e}")
    return found <= model.tolerance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    models = [MODELS[name] for name in parser.parse_args().models]
    print_header("As ONNX", "Error", "Nodes", "onnxsim's", "ms", "onnxsim's ms", "Ratio")
    with tempfile.TemporaryDirectory() as folder:
        passed = [as_onnx(model, Path(folder, "written.onnx")) for model in models]
    print_header("As StableHLO", "Error")
    passed += [through_stablehlo(x) for x in models if x.name in ("resnet50", "bert")]
    sys.exit(0 if all(passed) else "some results differ")


if __name__ == "__main__":
    main()
