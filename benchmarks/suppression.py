"""NonMaxSuppression over a YOLO's 8,400 boxes, in a session on the CPU beside onnxruntime."""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from measuring import alternating, print_header, print_row
from peers import onnxruntime_session

import clave

BOXES, IMAGE, OBJECTS = 8400, 640, 30
MODEL = """
<ir_version: 10, opset_import: ["" : 20]>
suppress (float[1, {boxes}, 4] boxes, float[1, {classes}, {boxes}] scores) => (int64[N, 3] kept)
    <int64[1] most = {{{most}}}, float[1] overlap = {{0.45}}, float[1] floor = {{0.25}}> {{
    kept = NonMaxSuppression <center_point_box = 1> (boxes, scores, most, overlap, floor)
}}"""


def scattered(classes: int) -> dict[str, np.ndarray]:
    """Three boxes in four pass the floor."""
    random = np.random.default_rng(0)
    centres, sizes = random.uniform(0, IMAGE, (BOXES, 2)), random.uniform(20, 120, (BOXES, 2))
    boxes = np.concatenate([centres, sizes], 1, dtype=np.float32)
    return {"boxes": boxes[None], "scores": random.random((1, classes, BOXES), np.float32)}


def clustered(classes: int) -> dict[str, np.ndarray]:
    """As a trained network gives them: a dozen good boxes around each object."""
    random, inputs = np.random.default_rng(1), scattered(classes)
    boxes, scores = inputs["boxes"][0], inputs["scores"][0]
    scores *= 0.05
    for near in random.choice(BOXES, (OBJECTS, 12), replace=False):
        boxes[near] = boxes[near[0]] + random.normal(0, 2, (12, 4))
        scores[random.integers(classes), near] = random.uniform(0.3, 0.95, 12)
    return inputs


def main() -> None:
    print_header("Boxes, classes, most", "Kept", "Clave, ms", "onnxruntime, ms", "Ratio")
    for scene, classes, most in (
        *((scattered, 1, most) for most in (100, 300, BOXES)),
        (scattered, 80, 100),
        (clustered, 1, 300),
        (clustered, 80, 300),
    ):
        with tempfile.TemporaryDirectory() as folder:
            text = MODEL.format(boxes=BOXES, classes=classes, most=most)
            onnx.save(onnx.parser.parse_model(text), path := Path(folder, "model.onnx"))
            sessions = clave.InferenceSession(path, "cpu"), onnxruntime_session(path)
        runs = [partial(session.run, None, scene(classes)) for session in sessions]
        (ours,), (theirs,) = (run() for run in runs)
        if not np.array_equal(ours, theirs):
            sys.exit("the boxes differ from onnxruntime's")
        first, second = alternating(runs, 3)
        times = f"{first * 1e3:.3g}", f"{second * 1e3:.3g}", f"{first / second:.2f}"
        print_row(f"{scene.__name__}, {classes}, {most}", len(ours), *times)


if __name__ == "__main__":
    main()
