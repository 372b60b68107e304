"""Checks Clave on real models, against onnxruntime, on every OpenCL device."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

import peers
from measuring import error, print_header, print_row
from model_kinds import RealModel
from real_models import MODELS

import clave
from clave.runtime.devices import list_devices

Check = tuple[str, object, bool]
BERT_LAYERS = 12


def op_counts(program: clave.Program) -> Counter[str]:
    return Counter(op.name.partition(".")[2] for op in program.to_module().walk())


def results(model: RealModel, program: clave.Program) -> Iterator[Check]:
    inputs = model.inputs(1)
    _, expected = peers.onnxruntime(model, inputs)
    for index, device in enumerate(list_devices()):
        found = error(program.compile(device=index).run(inputs).values(), expected)
        yield f"error on {device.driver.split()[0]}", f"{found:.1e}", found <= model.tolerance


def structure(model: RealModel, program: clave.Program) -> Iterator[Check]:
    is_checked = model.name in ("resnet50", "minilm")
    optimised = program.run_passes("optimize", check_rewrites=is_checked)
    if is_checked:
        yield "--check-rewrites", "quiet", True
    is_fixed = str(optimised.optimize()) == str(optimised)
    yield "a second -O changes", "nothing" if is_fixed else "something", is_fixed
    counts = op_counts(optimised)
    if model.name == "resnet50":
        left = sum(counts[name] for name in ("batch_norm", "identity", "pad"))
        yield "batch norms, identities and pads", left, not left
        regions = op_counts(optimised.run_passes("choose-layouts,decompose,form-regions"))
        yield "dispatch regions", regions["dispatch"], regions["dispatch"] <= 60
    if model.name.startswith("bert"):
        yield from bert_layers(counts)


def bert_layers(counts: Counter[str]) -> Iterator[Check]:
    counts["layer_norm"] -= 1  # after the embeddings
    for name, wanted in {"dot": 4, "attention": 1, "gelu": 1, "layer_norm": 2}.items():
        yield f"{name} in a layer", counts[name] / BERT_LAYERS, counts[name] == wanted * BERT_LAYERS
    arithmetic = counts["concat"] + max(counts["gather"] - 3, 0)  # beside the three embeddings
    yield "shape arithmetic", arithmetic, not arithmetic


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS)
    failures = 0
    print_header("Check", "Found", "")
    for model in map(MODELS.__getitem__, parser.parse_args().models):
        shapes = {name: array.shape for name, array in model.inputs(1).items()}
        program = clave.parse_onnx(model.path(), input_shapes=shapes)
        for check in results, structure:
            for title, found, passed in check(model, program):
                print_row(f"{model.name}: {title}", found, "ok" if passed else "FAILED")
                failures += not passed
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
