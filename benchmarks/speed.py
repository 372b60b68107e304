"""Times Clave on a CPU, beside onnxruntime."""

import argparse
import sys
from functools import partial

import peers
from measuring import alternating, error, print_header, print_row
from model_kinds import RealModel
from real_models import MODELS


def compare(model: RealModel, batch: int) -> bool:
    inputs = model.inputs(batch)
    compiled = model.program(inputs).compile("cpu")
    peer, expected = peers.onnxruntime(model, inputs)
    found = error(compiled.run(inputs).values(), expected)
    ours, theirs = alternating([partial(compiled.run, inputs), peer])
    times = f"{ours * 1e3:.2f}", f"{theirs * 1e3:.2f}"
    print_row(f"{model.name}, batch {batch}", *times, f"{ours / theirs:.2f}", f"{found:.1e}")
    return found <= model.tolerance


def compare_frontends() -> None:
    """The Keras network strides in its 1 x 1 convolutions, and so does 6% less work."""
    runs = []
    for model in MODELS["keras-resnet50"], MODELS["resnet50"]:
        inputs = model.inputs(1)
        runs.append(partial(model.program(inputs).compile("cpu").run, inputs))
    keras, onnx = alternating(runs)
    print_header("Model", "Keras, ms", "ONNX, ms", "Ratio")
    print_row("resnet50, batch 1", f"{keras * 1e3:.2f}", f"{onnx * 1e3:.2f}", f"{keras / onnx:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", default=["resnet50", "mobilenetv2", "minilm", "bert", "vit"]
    )
    parser.add_argument("--batch", type=int, nargs="+", default=[1])
    arguments = parser.parse_args()
    print_header("Model", "Clave, ms", "onnxruntime, ms", "Ratio", "Error")
    right = [compare(MODELS[name], batch) for name in arguments.models for batch in arguments.batch]
    if "resnet50" in arguments.models:
        compare_frontends()
    sys.exit(0 if all(right) else "an output differs from the peer's")


if __name__ == "__main__":
    main()
