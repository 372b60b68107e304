"""One import of a GraphDef gives, at each shape, what an import for that shape does."""

import warnings

import numpy as np
import pytest
from onnx_models import assert_close
from tf_graphs import attribute_text, tensorflow_node

import clave

SHAPES = (1, 3, 3, 2), (3, 7, 10, 2), (2, 12, 5, 2)
IMAGE = "shape { dim { size: -1 } dim { size: -1 } dim { size: -1 } dim { size: 2 } }"
HALVING = {"strides": [1, 2, 2, 1]}


def node(name, op, *inputs, **attributes):
    return tensorflow_node(
        name, op, *inputs, **{key: attribute_text(x) for key, x in attributes.items()}
    )


def constant(name, values):
    array = np.asarray(values)
    kind, field = ("FLOAT", "float_val") if array.dtype.kind == "f" else ("INT32", "int_val")
    shape = " ".join(f"dim {{ size: {size} }}" for size in array.shape)
    tensor = f"dtype: DT_{kind} tensor_shape {{ {shape} }} {field}: {array.ravel().tolist()}"
    return tensorflow_node(name, "Const", dtype=f"type: DT_{kind}", value=f"tensor {{ {tensor} }}")


FILTER = constant("w", np.random.default_rng(0).standard_normal((3, 3, 2, 2)))
GRAPHS = {
    "conv": FILTER + node("y", "Conv2D", "x", "w", padding="SAME", **HALVING),
    "depthwise": FILTER + node("y", "DepthwiseConv2dNative", "x", "w", padding="VALID", **HALVING),
    "max_pool": node("y", "MaxPool", "x", ksize=[1, 3, 3, 1], padding="SAME", **HALVING),
    "average_pool": node("y", "AvgPool", "x", ksize=[1, 3, 3, 1], padding="SAME", **HALVING),
    "mean": constant("axes", [1, 2]) + node("y", "Mean", "x", "axes"),
    "mirror": constant("pads", [[0, 0], [1, 2], [2, 0], [0, 0]])
    + node("y", "MirrorPad", "x", "pads", mode="REFLECT"),
    "flatten": constant("zero", [0])
    + constant("one", [1])
    + constant("rest", -1)
    + node("shape", "Shape", "x")
    + node("batch", "StridedSlice", "shape", "zero", "one", "one", shrink_axis_mask=1)
    + node("flat", "Pack", "batch", "rest")
    + node("y", "Reshape", "x", "flat"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_open_batch_height_and_width(name, tmp_path):
    image = tensorflow_node("x", "Placeholder", dtype="type: DT_FLOAT", shape=IMAGE)
    (path := tmp_path / "graph.pbtxt").write_text(image + GRAPHS[name])
    with warnings.catch_warnings(action="error"):
        compiled = clave.parse_tf(path, open_sizes=True).compile("ref")
    for shape in SHAPES:
        inputs = {"x": np.random.default_rng(0).standard_normal(shape, np.float32)}
        static = clave.parse_tf(path, input_shapes={"x": shape}).compile("ref", optimize=False)
        assert_close(compiled.run(inputs).values(), static.run(inputs).values(), rtol=1e-5)
