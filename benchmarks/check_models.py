"""Checks Clave on real models, against onnxruntime or TensorFlow, on every OpenCL device."""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import peers
from measuring import error, print_header, print_row
from model_kinds import Frozen, RealModel
from real_models import MODELS

import clave
from clave.dialects import graph
from clave.runtime.devices import list_devices
from clave.support.manifest import Manifest

Check = tuple[str, object, bool]
BERT_LAYERS = 12


def op_counts(program: clave.Program) -> Counter[str]:
    return Counter(op.name.partition(".")[2] for op in program.to_module().walk())


def results(model: RealModel) -> Iterator[Check]:
    inputs, path = model.inputs(1), model.path()
    if isinstance(model, Frozen):
        expected = [np.load(path.with_suffix(".npy"))]
    else:
        _, expected = peers.onnxruntime(model, inputs)
    for index, device in enumerate(list_devices()):
        session = clave.InferenceSession(path, device=index)
        found = error(session.run(None, inputs), expected)
        yield f"error on {device.driver.split()[0]}", f"{found:.1e}", found <= model.tolerance
        if model.name in ("resnet50", "bert") and index == 0:
            manifest = session.programs[0].manifest
            ratio = manifest.arena_bytes / most_live_bytes(manifest)
            yield "arena over the most that is live", f"{ratio:.2f}", ratio <= 1.25


def most_live_bytes(manifest: Manifest) -> int:
    steps = [launch.buffers for launch in manifest.launches] + [manifest.outputs.values()]
    live = np.zeros(len(steps), int)
    for number, buffer in enumerate(manifest.buffers):
        if buffer.offset is not None:
            uses = [step for step, buffers in enumerate(steps) if number in buffers]
            live[uses[0] : uses[-1] + 1] += buffer.spec.nbytes
    return live.max()


def structure(model: RealModel) -> Iterator[Check]:
    try:
        program = model.program(model.inputs(1))
    except clave.DynamicShapeError:
        return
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
    if model.name.startswith("keras"):
        kinds = graph.BatchNormOp, graph.MulOp, graph.SubOp, graph.RsqrtOp
        sources = [
            op.operands[0].owner for op in optimised.to_module().walk() if isinstance(op, kinds)
        ]
        left = sum(not isinstance(op, graph.PoolOp | graph.ReduceOp) for op in sources)  # a mean's
        yield "remains of batch norms", left, not left
    if model.name.startswith("bert"):
        counts["dot"] -= isinstance(model, Frozen)  # it looks one table up with a dot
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
        for check in results, structure:
            for title, found, passed in check(model):
                print_row(f"{model.name}: {title}", found, "ok" if passed else "FAILED")
                failures += not passed
    sys.exit(f"{failures} checks failed" if failures else 0)


if __name__ == "__main__":
    main()
