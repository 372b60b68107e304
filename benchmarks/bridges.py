"""Real models through the bridges: libraries built on onnxruntime, PyTorch and TensorFlow 2."""

import argparse
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from exporters import by_optimum, made, tool
from measuring import alternating, error, print_header, print_row
from real_models import MODELS, PIPER_VOICE

import clave

TOLERANCE = 1e-3
MINILM, DISTILGPT2 = "sentence-transformers/all-MiniLM-L6-v2", "distilbert/distilgpt2"


def through_libraries() -> list[float]:
    """Each runtime gets a process of its own, in which `library_user.py` uses the library."""
    from huggingface_hub import hf_hub_download, snapshot_download

    def embedder(folder: Path) -> None:
        source = snapshot_download(MINILM, allow_patterns=["*.json", "*.txt"])
        shutil.copytree(source, folder, dirs_exist_ok=True)
        (folder / "onnx").mkdir()
        shutil.copyfile(MODELS["minilm"].path(), folder / "onnx/model.onnx")

    hf_hub_download("rhasspy/piper-voices", f"{PIPER_VOICE}.json")
    minilm = made("minilm-folder", embedder)
    cases = {
        "optimum-encoder": minilm,
        "optimum-decoder": by_optimum("distilgpt2", DISTILGPT2),
        "sentence-transformers": minilm,
        "piper": hf_hub_download("rhasspy/piper-voices", PIPER_VOICE),
    }
    paths = os.pathsep.join(str(tool(name)) for name in ("optimum", "libraries"))
    environment = os.environ | {"PYTHONPATH": paths, "USE_TF": "0"}
    script, errors = Path(__file__).with_name("library_user.py"), []
    print_header("Library", "Error", "Clave, ms", "onnxruntime, ms", "Ratio")
    for case, model in cases.items():
        found = []
        for runtime in "clave", "onnxruntime":
            with tempfile.TemporaryDirectory() as folder:
                command = sys.executable, script, runtime, case, model, Path(folder, "found")
                subprocess.run(command, env=environment, check=True)
                found.append(pickle.loads(Path(folder, "found").read_bytes()))
        (actual, ours), (expected, theirs) = found
        errors.append(error(actual, expected))
        _report(case, errors[-1], [ours, theirs], f"{ours / theirs:.2f}")
    return errors


def from_pytorch() -> list[float]:
    import torch

    errors = []
    print_header("Module", "Error", "from_torch, ms", "As a back end, ms", "Inductor, ms", "Eager")
    torch._inductor.config.freezing = True
    for name in "resnet50", "bert":
        module, inputs = MODELS[name].module(), MODELS[name].inputs(1)
        tensors = tuple(map(torch.from_numpy, inputs.values()))
        compiled = clave.from_torch(module, tensors).compile("cpu")
        feed = dict(zip(compiled.inputs, inputs.values()))
        bridged = torch.compile(module, backend="clave", options={"target": "cpu"})
        # Inductor is fastest with the channels last.
        peer = torch.compile(MODELS[name].module().to(memory_format=torch.channels_last))
        runs = [lambda each=each, x=tensors: each(*x).numpy() for each in (bridged, peer, module)]
        runs.insert(0, lambda c=compiled, x=feed: next(iter(c.run(x).values())))
        with torch.no_grad():
            *actual, _, expected = (run() for run in runs)
            errors.append(error(actual, [expected] * 2))
            _report(name, errors[-1], alternating(runs, 3))
    return errors


def from_tensorflow() -> list[float]:
    import keras
    from networks import keras_application

    keras.utils.set_random_seed(0)
    layers, random = keras.layers, np.random.default_rng(0)
    text = [keras.Input([None], dtype="int32"), layers.Embedding(20000, 128, mask_zero=True)]
    text += layers.Bidirectional(layers.LSTM(64, return_sequences=True)), layers.LSTM(64)
    cases = {
        "EfficientNetB0": (
            keras_application("EfficientNetB0", 224),
            random.standard_normal((2, 224, 224, 3), np.float32),
        ),
        "An LSTM for text": (
            keras.Sequential([*text, layers.Dense(4)]),
            random.integers(0, 20000, (3, 80), np.int32),
        ),
    }
    errors = []
    print_header("Keras model", "Error as .keras", "As a SavedModel")
    for name, (model, x) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            model.save(file := Path(folder, "model.keras"))
            model.export(saved := Path(folder, "saved"), verbose=False)
            sessions = list(map(clave.InferenceSession, (file, saved)))
        results = (each.run(None, {each.get_inputs()[0].name: x}) for each in sessions)
        errors += (own := [error(actual, [model(x).numpy()]) for actual in results])
        print_row(name, *(f"{each:.1e}" for each in own))
    return errors


def _report(name: str, found: float, times: list[float], *more: str) -> None:
    print_row(name, f"{found:.1e}", *(f"{seconds * 1e3:.1f}" for seconds in times), *more)


PARTS = {"libraries": through_libraries, "pytorch": from_pytorch, "tensorflow": from_tensorflow}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS)
    errors = [each for name in parser.parse_args().parts for each in PARTS[name]()]
    sys.exit(0 if np.max(errors) <= TOLERANCE else "some results differ")


if __name__ == "__main__":
    main()
