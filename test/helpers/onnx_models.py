"""Making small ONNX models, and reading the stored cases."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

CASES = Path(__file__).parents[1] / "cases"
ONNX_CASES = sorted(path.parent for path in CASES.glob("onnx/*/model.onnx"))
OPEN_CASES = sorted(path.parent for path in CASES.glob("open/*/model.onnx"))
node = helper.make_node


def random(*shape, dtype=np.float32):
    return np.asarray(np.random.default_rng(shape).standard_normal(shape)).astype(dtype)


def declare(name, array, shape=None):
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, kind, array.shape if shape is None else shape)


def make_graph(nodes, inputs, outputs=("y",), constants=None, shapes=None):
    """`inputs` and `constants` hold arrays by name. `shapes` overrides what inputs declare."""
    return helper.make_graph(
        nodes,
        "test",
        [declare(name, array, (shapes or {}).get(name)) for name, array in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(a), name) for name, a in (constants or {}).items()],
    )


def make_model(*arguments, opset=20, **options):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(make_graph(*arguments, **options), opset_imports=opsets, ir_version=10)


def small_network(names=("x", "y"), batch="batch"):
    """A convolution with a batch norm, a pool, and a classifier. Returns it, and inputs."""
    (x, y), image = names, random(2, 3, 8, 8)
    nodes = [
        node("Conv", [x, "w"], ["a"], "conv", pads=[1] * 4),
        node("BatchNormalization", ["a", "s", "s", "s", "s"], ["b"], "norm"),
        node("Relu", ["b"], ["c"], "relu"),
        node("MaxPool", ["c"], ["d"], "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Flatten", ["d"], ["e"], "flatten"),
        node("MatMul", ["e", "v"], ["f"], "classify"),
        node("Softmax", ["f"], [y], "softmax"),
    ]
    constants = {"w": random(5, 3, 3, 3), "s": abs(random(5)) + 1, "v": random(80, 7) / 50}
    return make_model(nodes, {x: image}, [y], constants, {x: [batch, 3, 8, 8]}), {x: image}


def run_onnxruntime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)


def stored_tensors(case, kind, data_set="test_data_set_0"):
    files = sorted(case.glob(f"{data_set}/{kind}_*.pb"), key=lambda f: (len(f.name), f))
    return {t.name: numpy_helper.to_array(t) for t in map(onnx.load_tensor, files)}


def assert_close(actual, expected, rtol=1e-3, atol=1e-5):
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(got, wanted)
        else:
            is_half = wanted.dtype == np.float16
            np.testing.assert_allclose(got, wanted, *((1e-2, 1e-2) if is_half else (rtol, atol)))
