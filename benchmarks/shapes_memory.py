"""The peak memory of a session that meets ten image sizes, each in a fresh process. For Linux."""

import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from measuring import print_header, print_row
from memory import megabytes
from onnx import TensorProto, helper, numpy_helper

CHANNELS = 64
SIDES = list(range(512, 1089, 64))
ORDERS = {
    "The largest alone": SIDES[-1:],
    "Ten sizes, rising": SIDES,
    "Ten sizes, falling": SIDES[::-1],
    "Ten sizes, shuffled": np.random.default_rng(0).permutation(SIDES).tolist(),
}


def two_convolutions() -> bytes:
    random = np.random.default_rng(0)
    shapes = {"w": (CHANNELS, 3, 3, 3), "v": (3, CHANNELS, 3, 3)}
    graph = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "w"], ["a"], pads=[1] * 4),
            helper.make_node("Relu", ["a"], ["b"]),
            helper.make_node("Conv", ["b", "v"], ["y"], pads=[1] * 4),
        ],
        "two_convolutions",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 3, "height", "width"])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [
            numpy_helper.from_array(random.standard_normal(shape, np.float32), name)
            for name, shape in shapes.items()
        ],
    )
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()


def peak(runtime: str, sides: list[int]) -> float:
    """With empty caches, so the compiler's memory counts too."""
    with tempfile.TemporaryDirectory() as cache:
        os.environ.update(CLAVE_CACHE_DIR=cache, POCL_CACHE_DIR=cache)
        if runtime == "clave":
            import clave

            session = clave.InferenceSession(two_convolutions(), "cpu")
        else:
            import onnxruntime

            session = onnxruntime.InferenceSession(two_convolutions())
        for side in sides * 2:
            session.run(None, {"x": np.ones((1, 3, side, side), np.float32)})
    return megabytes("VmHWM")


def main() -> None:
    print_header("Images", "Clave, MB (times the largest)", "onnxruntime")
    alone: list[float] = []
    with ProcessPoolExecutor(
        1, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        for name, sides in ORDERS.items():
            peaks = list(pool.map(peak, ["clave", "onnxruntime"], [sides] * 2))
            alone = alone or peaks
            print_row(name, *(f"{x:.0f} ({x / first:.2f})" for x, first in zip(peaks, alone)))


if __name__ == "__main__":
    main()
