"""The edges of TensorFlow's operators, with the values that TensorFlow gives."""

import math
from functools import partial

import ml_dtypes
import numpy as np
import pytest
from numpy import float32, inf, int8, int32, nan
from onnx_models import assert_close, random
from tf_graphs import run_graph, run_node, tensorflow_node

import clave

on_both_targets = pytest.mark.parametrize(
    "target", ["ref", pytest.param("auto", marks=pytest.mark.kernel)]
)
IMAGE = np.arange(12, dtype=float32).reshape(1, 2, 3, 2)
POOL = {"ksize": [1, 1, 1, 1], "strides": [1, 1, 1, 1], "padding": "VALID"}


@pytest.fixture
def run(tmp_path):
    return partial(run_node, tmp_path)


@pytest.mark.parametrize(
    ("bounds", "dtype", "count"),
    [
        ((0, 0.3, 0.1), float32, 3),
        ((0, -0.3, -0.1), float32, 3),
        ((0, 3, 0.01), float32, 300),
        ((1, 1.3, 0.1), np.float64, 4),
        ((-0.7, 99.5, 1 / 3), ml_dtypes.bfloat16, 300),
    ],
)
def test_a_range_is_counted_in_its_own_type(bounds, dtype, count, run):
    assert run("Range", *np.array(bounds, dtype))[0].shape == (count,)


@on_both_targets
@pytest.mark.parametrize(("dtype", "end", "rtol"), [(float32, 9, 2e-6), (np.float64, 26, 1e-14)])
def test_erfc_keeps_its_digits_in_the_tail(dtype, end, rtol, target, run):
    x = np.append(np.linspace(-7, end, 2000), [0, 1e-9, 40, 1e30, inf, -inf, nan]).astype(dtype)
    expected = np.array([math.erfc(value) for value in x], dtype)
    assert_close(run("Erfc", x, target=target), [expected], rtol, atol=0)


def test_erf_at_the_infinities(run):
    assert run("Erf", [inf, -inf])[0].tolist() == [1, -1]


@pytest.mark.parametrize(("slope", "is_gelu"), [(math.sqrt(0.5), True), (1, False)])
def test_the_gelu_that_is_made_of_erfc(slope, is_gelu, tmp_path):
    def constant(name, value):
        tensor = f"tensor {{ dtype: DT_FLOAT float_val: {value} }}"
        return tensorflow_node(name, "Const", value=tensor)

    nodes = constant("half", 0.5) + constant("slope", slope)
    nodes += tensorflow_node("a", "Mul", "half", "x") + tensorflow_node("b", "Neg", "x")
    nodes += tensorflow_node("c", "Mul", "b", "slope") + tensorflow_node("d", "Erfc", "c")
    nodes += tensorflow_node("y", "Mul", "a", "d")
    x = np.linspace(-4, 4, 9, dtype=float32)
    expected = float32([value / 2 * math.erfc(-value * slope) for value in x])
    assert_close(run_graph(tmp_path, nodes, {"x": x}), [expected], 1e-5, atol=2e-7 * is_gelu)
    program = clave.parse_tf(tmp_path / "graph.pbtxt", input_shapes={"x": x.shape})
    assert ("graph.gelu" in str(program.optimize())) == is_gelu


@on_both_targets
def test_integers_at_their_limits(target, tmp_path):
    operators = "LeftShift", "RightShift", "FloorDiv"
    nodes = "".join(tensorflow_node(op, op, "x", "y") for op in operators)
    inputs = {"x": int8([1, 127, -128, 5, 127]), "y": int8([8, 100, 127, -1, -2])}
    expected = [-128, -128, 0, 5, 127], [0, 0, -1, 5, 127], [0, 1, -2, -5, -64]
    assert_close(run_graph(tmp_path, nodes, inputs, operators, target), map(int8, expected))


@on_both_targets
def test_arg_reductions_pass_over_nan(target, tmp_path):
    nodes = "".join(tensorflow_node(op, op, "x", "axis") for op in ("ArgMax", "ArgMin"))
    inputs = {"x": float32([[nan, 1, 2], [1, nan, 0], [nan, nan, nan]]), "axis": int32(1)}
    results = run_graph(tmp_path, nodes, inputs, ["ArgMax", "ArgMin"], target)
    assert [x.tolist() for x in results] == [[2, 0, 0], [1, 2, 0]]


@pytest.mark.parametrize(("op", "answer"), [("Equal", False), ("NotEqual", True)])
def test_shapes_that_do_not_broadcast_may_be_unequal(op, answer, run):
    assert run(op, [1, 2], [1, 2, 3], incompatible_shape_error=False)[0].tolist() is answer


@on_both_targets
def test_bad_indices_may_be_ignored(target, run):
    run = partial(run, bad_indices_policy="IGNORE", target=target)
    x, indices = int32([[1, 2], [3, 4]]), int32([[1, 0], [0, 2], [-1, 0]])
    assert run("GatherNd", x, indices)[0].tolist() == [3, 0, 0]
    assert run("TensorScatterAdd", x, indices, int32([5, 6, 7]))[0].tolist() == [[1, 2], [8, 4]]


def test_indices_of_unusual_shapes(run):
    assert run("GatherNd", [1, 2], np.zeros([2, 0], int32))[0].tolist() == [[1, 2], [1, 2]]
    assert run("ScatterNd", [2, 0], [5, 6], [3])[0].tolist() == [6, 0, 5]
    assert run("ScatterNd", [[1], [1]], [True, False], [2])[0].tolist() == [False, True]


@pytest.mark.parametrize("layout", ["NHWC", "NCHW"])
def test_a_transposed_convolution_takes_two_sizes(layout, run):
    order = [0, 1, 2, 3] if layout == "NHWC" else [0, 3, 1, 2]
    strides, weights = np.take([1, 2, 2, 1], order).tolist(), random(2, 2, 5, 2)
    attributes = {"strides": strides, "padding": "VALID", "data_format": layout}
    actual = run("Conv2DBackpropInput", [4, 6], weights, IMAGE.transpose(order), **attributes)
    expected = np.einsum("nyxo,ijco->nyixjc", IMAGE, weights).reshape(1, 4, 6, 5)
    assert_close(actual, [expected.transpose(order)])


def test_a_pool_over_channels(run):
    actual = run("MaxPool", IMAGE, ksize=[1, 1, 1, 2], strides=[1, 1, 1, 2], padding="VALID")
    assert_close(actual, [IMAGE[..., 1:]])


def test_same_padding_never_crops(run):
    x = np.arange(3, dtype=float32).reshape(1, 3, 1, 1, 1)
    (y,) = run("AvgPool3D", x, ksize=[1] * 5, strides=[1, 3, 1, 1, 1], padding="SAME")
    assert y.item() == 0


def test_empty_results(run):
    assert run("Reshape", np.zeros([1, 9, 0]), [0, -1])[0].shape == (0, 9)
    assert run("SpaceToBatchND", np.zeros([1, 4, 0]), [2], [[0, 0]])[0].shape == (2, 2, 0)
    assert run("BatchToSpaceND", np.zeros([2, 2, 0]), [2], [[0, 0]])[0].shape == (1, 4, 0)
    assert run("MaxPool", IMAGE, **POOL | {"ksize": [1, 3, 1, 1]})[0].shape == (1, 0, 3, 2)
    (y,) = run("Conv2D", IMAGE, random(3, 3, 2, 4), strides=[1] * 4, padding="VALID")
    assert y.shape == (1, 0, 1, 4)


def test_an_einstein_sum_onto_a_diagonal(run):
    assert run("Einsum", [[1, 2]], equation="...a->...aa")[0].tolist() == [[[1, 0], [0, 2]]]


def test_a_bilinear_resize_reads_no_pixel_that_it_does_not_need(run):
    x = float32([1, nan, 3, inf]).reshape(1, 1, 4, 1)
    assert run("ResizeBilinear", x, int32([1, 2]))[0].ravel().tolist() == [1, 3]
    assert_close(run("ResizeBilinear", x, int32([1, 4])), [x])


def test_the_statistics_of_a_batch_norm(run):
    old = float32([1, 2])
    norm = partial(run, "FusedBatchNormV3", IMAGE, old, old, old, old, outputs=3)
    assert_close(norm(exponential_avg_factor=0.5)[1:], float32([[3, 4], [7.5, 8]]))
    assert_close(norm(is_training=False)[1:], [old, old])


def test_a_merge_tells_which_side_it_took(tmp_path):
    nodes = tensorflow_node("s", "Switch", "p", "p") + tensorflow_node("y", "Merge", "s", "s:1")
    for side in False, True:
        assert run_graph(tmp_path, nodes, {"p": np.array(side)}, ["y:1"]) == [side]


def test_edges_in_a_function_name_the_output(tmp_path):
    def function(name, inputs, node, **results):
        arguments = [f'input_arg {{ name: "{each}" }}' for each in inputs]
        arguments += [f'output_arg {{ name: "{each}" }}' for each in results]
        returned = "".join(f'ret {{ key: "{k}" value: "{edge}" }}' for k, edge in results.items())
        body = node.replace("node {", "node_def {") + returned
        return f'function {{ signature {{ name: "{name}" {" ".join(arguments)} }} {body} }}'

    norm = tensorflow_node("n", "FusedBatchNormV3", "x", *"vvvv")
    library = function("norm", "xv", norm, first="n:y:0", second="n:batch_mean:0")
    library += function("outer", "xv", tensorflow_node("c", "norm", *"xv"), mean="c:second:0")
    nodes = tensorflow_node("y", "outer", *"xv") + f"library {{ {library} }}"
    assert_close(run_graph(tmp_path, nodes, {"x": IMAGE, "v": float32([1, 1])}), [float32([5, 6])])


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Relu", [IMAGE], {"ceiling": 6.0}, "Relu node 'y': its attribute 'ceiling' is not"),
        ("Relu", [IMAGE], {"Truncate": True}, "its attribute 'Truncate' is not"),
        ("MaxPool", [IMAGE], POOL | {"padding": "FULL"}, "'padding' is 'FULL'"),
        ("MaxPool", [IMAGE], POOL | {"data_format": "HWNC"}, "'data_format' is 'HWNC'"),
        ("MaxPool", [IMAGE], POOL | {"padding": "EXPLICIT"}, "should have 8 entries"),
        ("MaxPool", [IMAGE], POOL | {"explicit_paddings": [1] * 8}, "should have 0 entries"),
        (
            "MaxPool",
            [IMAGE],
            POOL | {"padding": "EXPLICIT", "explicit_paddings": [1] * 8},
            "over the batch",
        ),
        ("MirrorPad", [[1, 2], [[1, 1]]], {"mode": "WRAP"}, "'mode' is 'WRAP'"),
        ("GatherNd", [[1], [0]], {"bad_indices_policy": "CLAMP"}, "is 'CLAMP'"),
        ("Unpack", [[1, 2]], {"num": 3}, "'num' is 3, but there are 2"),
        ("Range", [0.0, 1.0, 0.0], {}, "its step is 0"),
        (
            "ResizeBilinear",
            [IMAGE, [4, 4]],
            {"align_corners": True, "half_pixel_centers": True},
            "exclude each other",
        ),
        (
            "Conv2DBackpropInput",
            [[9, 9], random(1, 1, 2, 2), IMAGE],
            {"strides": [1] * 4, "padding": "SAME"},
            "does not give the shape",
        ),
    ],
)
def test_what_could_change_the_result_is_refused(op, inputs, attributes, message, run):
    with pytest.raises(clave.ModelError, match=message):
        run(op, *inputs, **attributes)


def test_types_and_hints_are_harmless(tmp_path):
    hints = {"T": "type: DT_FLOAT", "grad_a": "b: true", "_XlaScope": 's: "a"'}
    nodes, x = tensorflow_node("y", "MatMul", "x", "x", **hints), random(2, 2)
    assert_close(run_graph(tmp_path, nodes, {"x": x}), [x @ x])
