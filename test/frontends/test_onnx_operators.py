"""Corners of ONNX's operators, with results that follow from the specification."""

import ml_dtypes
import numpy as np
import pytest
from onnx_models import assert_close, make_graph, make_model, node

import clave

f32, i64, INF = np.float32, np.int64, np.inf
LARGEST = np.finfo(f32).max
ROW = f32([[[1, 2, 3, 4, 5]]])


def case(name, operator, inputs, *expected, opset=19, **attributes):
    """The first input that is there is fed, and the others are constants."""
    names = ["" if x is None else f"x{n}" for n, x in enumerate(inputs)]
    fed, *constants = ((name, np.asarray(x)) for name, x in zip(names, inputs) if name)
    outputs = [f"y{n}" for n in range(len(expected))]
    nodes = [node(operator, names, outputs, **attributes)]
    model = make_model(nodes, dict([fed]), outputs, dict(constants), opset=opset)
    return pytest.param(model, dict([fed]), expected, id=f"{operator}: {name}")


def resize(name, x, expected, transform, scale=None, box=None, **attributes):
    sizes = [f32([scale])] if scale else [None, i64([len(expected)])]
    attributes["coordinate_transformation_mode"] = transform
    return case(name, "Resize", [x, box, *sizes], np.asarray(expected, x.dtype), **attributes)


def ramp(size):
    return np.arange(size, dtype=f32)


RESIZES = [
    resize("a fifth", ramp(15), [0, 5, 10], "asymmetric", 0.2, nearest_mode="floor"),
    resize("a third", ramp(300), ramp(300)[::3], "asymmetric", 1 / 3, nearest_mode="floor"),
    resize("ties go down", ramp(20), [1, 4, 8, 11, 14, 18], "half_pixel"),
    resize(
        *("ties go up", ramp(20), [1, 5, 8, 11, 15, 18], "half_pixel"),
        nearest_mode="round_prefer_ceil",
    ),
    resize("the same size copies", ramp(9), ramp(9), "asymmetric", 1.05, nearest_mode="floor"),
    resize("it does not blur", ramp(9), ramp(9), "half_pixel", 1.05, mode="linear"),
    resize(
        *("antialiased integers round", np.uint8([0, 0, 3, 3]), [0, 3], "half_pixel"),
        mode="linear",
        antialias=1,
    ),
    resize(
        *("a cubic saturates", np.uint8([0, 0, 255, 255]), [0, 0, 0, 127, 255, 255, 255]),
        "align_corners",
        mode="cubic",
    ),
    resize(
        *("an antialiased box", ramp(9), [2, 4, 6], "tf_crop_and_resize"),
        box=f32([0.25, 0.75]),
        mode="linear",
        antialias=1,
    ),
    resize("a box of the same size", ramp(3), [1, 1, 2], "tf_crop_and_resize", box=f32([0.5, 1])),
]

RUNNING_SUM = make_graph(
    [node("Add", ["sum", "x"], ["next"]), node("Identity", ["next"], ["row"])],
    {"sum": f32(0), "x": f32(0)},
    ["next", "row"],
)
STEPS = make_graph(
    [node("Identity", ["holds"], ["again"]), node("Identity", ["step"], ["row"])],
    {"step": i64([0]), "holds": np.array([True])},
    ["again", "row"],
)
SEVENS = make_graph(
    [node("Identity", ["holds"], ["again"]), node("Identity", ["seven"], ["row"])],
    {"step": i64(0), "holds": np.True_, "seven": f32(0)},
    ["again", "row"],
    {"seven": f32(7)},
)
IMAGE = f32([[[[1, 3]], [[5, 7]]]])
OTHERS = [
    case(
        "integers",
        "Shrink",
        [np.int8([-3, -1, 1, 2, 9])],
        np.int8([-1, 0, 0, 0, 7]),
        lambd=1.5,
        bias=1.5,
    ),
    case(
        "large integers",
        "Shrink",
        [i64([2**60 + 3, -(2**60)])],
        i64([2**60 + 2, 1 - 2**60]),
        bias=1.0,
    ),
    case("unsigned", "Shrink", [np.uint8([0, 1, 200])], np.uint8([0, 0, 200]), lambd=1.0),
    case(
        *("across channels", "MeanVarianceNormalization", [IMAGE], (IMAGE - 4) / f32(5**0.5)),
        opset=8,
        across_channels=1,
    ),
    case(
        *("the mean alone", "MeanVarianceNormalization", [IMAGE], f32([[[[-1, 1]], [[-1, 1]]]])),
        opset=8,
        normalize_variance=0,
    ),
    case("no variance", "MeanVarianceNormalization", [IMAGE], IMAGE * 0, axes=[0]),
    case(
        *("statistics for each element", "BatchNormalization"),
        [IMAGE, IMAGE[0], IMAGE[0] * 0, IMAGE[0] - 1, IMAGE[0] * 0 + 4],
        IMAGE / 2,
        opset=7,
        spatial=0,
    ),
    case(
        *("training", "BatchNormalization", [f32([[1], [3]]), *f32([[2], [1], [4], [3]])]),
        *(f32([[-1], [3]]), f32([3]), f32([2])),
        training_mode=1,
        momentum=0.5,
    ),
    case("integers by halves", "Gemm", [i64([[3]]), i64([[3]]), i64([1])], i64([[5]]), alpha=0.5),
    case("a vector", "BatchNormalization", [f32([1, 3]), *f32([[2], [1], [1], [4]])], f32([1, 3])),
    case(
        "the scale's type",
        "LayerNormalization",
        [f32([1, 3]), np.float16([2, 2])],
        np.float16([-2, 2]),
        opset=13,
    ),
    case(
        "two outputs",
        "SimplifiedLayerNormalization",
        [f32([2, -2]), f32([1, 3])],
        f32([1, -3]),
        f32([0.5]),
    ),
    case(
        "VALID",
        "MaxPool",
        [ROW],
        f32([[[2, 3, 4, 5]]]),
        kernel_shape=[2],
        auto_pad="VALID",
        pads=[1, 1],
    ),
    case(
        "VALID",
        "AveragePool",
        [ROW],
        f32([[[1.5, 3.5]]]),
        kernel_shape=[2],
        strides=[2],
        auto_pad="VALID",
        ceil_mode=1,
    ),
    case(
        "dilated SAME",
        "MaxPool",
        [ROW],
        f32([[[2, 3, 4, 5, 4]]]),
        kernel_shape=[2],
        dilations=[2],
        auto_pad="SAME_UPPER",
    ),
    case(
        "an empty auto_pad",
        "Conv",
        [ROW, f32([[[1, 1]]])],
        f32([[[1, 3, 5, 7, 9]]]),
        auto_pad="",
        pads=[1, 0],
    ),
    case(
        "SAME",
        "ConvTranspose",
        [f32([[[1, 2]]]), f32([[[1]]])],
        f32([[[1, 0, 2, 0]]]),
        auto_pad="SAME_UPPER",
        strides=[2],
    ),
    case(
        *("sequence_lens", "Scan", [i64([2, 3]), f32([0, 0]), f32([[1, 2, 4], [1, 2, 4]])]),
        *(f32([3, 7]), f32([[2, 3, 0], [4, 6, 7]])),
        opset=8,
        body=RUNNING_SUM,
        num_scan_inputs=1,
        directions=[1],
    ),
    case("a constant among the inputs", "Loop", [i64(2), None], f32([7, 7]), body=SEVENS),
    case("a step of rank 1", "Loop", [i64(2), None], i64([[0], [1]]), body=STEPS),
    case(
        *("weights follow the pool", "TfIdfVectorizer", [i64([5, 5, 6])], f32([10, 4])),
        mode="TFIDF",
        min_gram_length=1,
        max_gram_length=1,
        max_skip_count=0,
        pool_int64s=[5, 6],
        ngram_counts=[0],
        ngram_indexes=[1, 0],
        weights=[2.0, 10.0],
    ),
    case(
        "one row",
        "AffineGrid",
        [f32([[[1, 0, 0], [0, 0, 1]]]), i64([1, 1, 1, 2])],
        f32([[[[-1, 1], [1, 1]]]]),
        opset=20,
        align_corners=1,
    ),
    case(
        "to 4 bits",
        "Cast",
        [f32([0.6, 1.5, 2.5, -1.7])],
        np.array([1, 2, 2, -2], ml_dtypes.int4),
        opset=21,
        to=22,
    ),
    case("the default bound", "Clip", [f32([-INF, INF])], f32([0, LARGEST]), opset=8, min=0.0),
    case("a bound left out", "Clip", [f32([-INF, INF]), f32(0)], f32([0, INF])),
    case("training that drops nothing", "Dropout", [ROW, f32(0), True], ROW, ROW > 0),
    case("the old mask", "Dropout", [ROW], ROW, ROW > 0, opset=10),
    case(
        "empty", "Col2Im", [np.zeros([0, 2, 2], f32), i64([3]), i64([2])], np.zeros([0, 1, 3], f32)
    ),
    case(
        "two channels, dilated in three dimensions",
        "Col2Im",
        [f32([[[1], [2], [3], [4]]]), i64([1, 1, 3]), i64([1, 1, 2])],
        f32([1, 0, 2, 3, 0, 4]).reshape(1, 2, 1, 1, 3),
        dilations=[1, 1, 2],
    ),
    case("a large half", "Softplus", [np.float16([1e4])], np.float16([1e4])),
    case("empty", "Hardmax", [f32([])], f32([])),
    case("empty slices", "Unique", [np.zeros([0, 2], f32)], np.zeros([0, 1], f32), axis=1),
    case("a scalar", "NonZero", [f32(1)], np.zeros([0, 1], i64)),
    case("backwards to the end", "Slice", [ramp(3), *i64([[2], [2**63 - 1], [0], [-1]])], f32([])),
    case(
        "a shorter signal",
        "DFT",
        [f32([[[4, 0], [2, 0], [9, 9]]]), i64(2)],
        f32([[[3], [1]]]),
        inverse=1,
        onesided=1,
    ),
    case(
        "experimental",
        "ImageScaler",
        [IMAGE],
        f32([[[[3, 7]], [[9, 13]]]]),
        opset=8,
        scale=2.0,
        bias=[1.0, -1.0],
    ),
    case("experimental", "Crop", [IMAGE], IMAGE[..., 1:], opset=8, border=[1, 0, 0, 0]),
]


@pytest.mark.parametrize(("model", "inputs", "expected"), RESIZES + OTHERS)
def test_on_ref(model, inputs, expected):
    assert_close(clave.InferenceSession(model, "ref").run(None, inputs), expected)


@pytest.mark.kernel
@pytest.mark.parametrize(("model", "inputs", "expected"), RESIZES)
def test_resize_on_a_device(model, inputs, expected):
    assert_close(clave.InferenceSession(model).run(None, inputs), expected)
