"""Models whose sizes depend on data, from one saved file and from exported C++."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from exports import Export
from measuring import alternating, error, print_header, print_row
from model_kinds import Inputs, RealModel
from onnx import helper, numpy_helper
from peers import onnxruntime_session
from real_models import MODELS, normal, phonemes

import clave

ROUNDS = 3
# Channels and strides of the 3 × 3 convolutions.
LAYERS = [(16, 2), (32, 2), (32, 1), (64, 2), *[(64, 1)] * 4, (128, 2), *[(128, 1)] * 6]


class Detector(RealModel):
    """A seeded one: a box and a score for each of 8,000 cells at two scales, and then NMS."""

    def create(self, path: Path) -> None:
        random, nodes, stored = np.random.default_rng(0), [], []

        def add(operator: str, *inputs: str | np.ndarray, **attributes: object) -> str:
            names = [x if isinstance(x, str) else constant(x) for x in inputs]
            nodes.append(helper.make_node(operator, names, [f"t{len(nodes)}"], **attributes))
            return nodes[-1].output[0]

        def constant(array: np.ndarray) -> str:
            stored.append(numpy_helper.from_array(array, f"w{len(stored)}"))
            return stored[-1].name

        def weights(*shape: int) -> np.ndarray:
            return random.normal(0, (2 / np.prod(shape[1:])) ** 0.5, shape).astype(np.float32)

        x, channels, heads = "image", 3, {}
        for width, stride in LAYERS:
            x = add("Conv", x, weights(width, channels, 3, 3), strides=[stride] * 2, pads=[1] * 4)
            heads[width] = x = add("Relu", x)
            channels = width
        cells = [add("Conv", heads[n], weights(5, n, 1, 1)) for n in (64, 128)]
        cells = add("Concat", *(add("Reshape", x, np.array([1, 5, -1])) for x in cells), axis=2)
        boxes, scores = (add("Slice", cells, *np.array(x)[:, None]) for x in ([0, 4, 1], [4, 5, 1]))
        boxes = add("Transpose", add("Sigmoid", boxes), perm=[0, 2, 1])
        boxes = add("Mul", boxes, np.array([640, 640, 16, 16], np.float32))
        settings = np.array([300]), np.array([0.5], np.float32), "floor"
        chosen = add("NonMaxSuppression", boxes, scores, *settings, center_point_box=1)
        chosen = add("Gather", chosen, np.array(2), axis=1)
        outputs = add("Gather", boxes, chosen, axis=1), add("Gather", scores, chosen, axis=2)
        info = partial(helper.make_tensor_value_info, elem_type=onnx.TensorProto.FLOAT)
        inputs = info("image", shape=[1, 3, 640, 640]), info("floor", shape=[1])
        graph = helper.make_graph(
            nodes, "x", inputs, [info(x, shape=None) for x in outputs], stored
        )
        opsets = [helper.make_opsetid("", 17)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path, "protobuf")


def scenes(model: RealModel) -> dict[str, Inputs]:
    """With thresholds that leave that many boxes."""

    def above(floor: float) -> Inputs:
        return model.inputs(1) | {"floor": np.array([floor], np.float32)}

    scores = onnxruntime_session(model.path()).run(None, above(-np.inf))[1].ravel()
    floors = {"0 boxes": scores[0] + 1, "1 box": scores[:2].mean(), "300 boxes": scores[-1] - 1e-3}
    return {title: above(floor) for title, floor in floors.items()}


def utterances(model: RealModel) -> dict[str, Inputs]:
    random = np.random.default_rng(0)
    return {
        f"{n} phonemes": phonemes(1)
        | {"input": random.integers(3, 120, (1, n)), "input_lengths": np.array([n])}
        for n in (7, 31, 101)
    }


CASES = {
    "piper": (MODELS["piper"], utterances),
    "detector": (Detector("detector", partial(normal, "image", (3, 640, 640))), scenes),
}


def compare(name: str, folder: Path) -> bool:
    (model, feeds), errors = CASES[name], []
    path, start = model.path(), time.perf_counter()
    clave.parse_onnx(path, open_sizes=True).compile("cpu").save(folder / "saved.clave")
    title = f"{name}, compiled in {time.perf_counter() - start:.0f} s"
    compiled, peer = clave.load(folder / "saved.clave"), onnxruntime_session(model.path())
    export = Export(compiled, folder / "cpp")
    print_header(title, "Saved, ms", "C++, ms", "onnxruntime, ms", "Error")
    for title, feed in feeds(model).items():
        runs, rounds = [partial(compiled.run, feed), partial(peer.run, None, feed)], []
        for _ in range(ROUNDS):
            (saved, theirs), (exported, outputs) = alternating(runs, 1), export.run(feed, 7)
            rounds.append((saved, exported, theirs))
        expected = peer.run(None, feed)
        errors.append(max(error(x, expected) for x in (outputs, compiled.run(feed).values())))
        times = (f"{statistics.median(each) * 1e3:.1f}" for each in zip(*rounds))
        print_row(title, *times, f"{errors[-1]:.1e}")
    return max(errors) <= model.tolerance


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=CASES)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(CLAVE_CACHE_DIR=folder, POCL_CACHE_DIR=folder)  # so a compile is cold
        for name in parser.parse_args().models:
            (own := Path(folder, name)).mkdir()
            if not compare(name, own):
                sys.exit(f"{name} differs from onnxruntime")


if __name__ == "__main__":
    main()
