"""One import with open sizes gives, at each shape, what an import for that shape does."""

import warnings
from functools import partial
from itertools import product

import numpy as np
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node as node
from sweep.comparing import assert_same

import clave
from clave.frontends.layers.functions import exact_quotient
from clave.frontends.model_builder import ModelBuilder
from clave.support.dtypes import DType, TensorSpec

IMAGE = {"x": ["n", 2, "h", "w"]}
IMAGES = [{"n": 1, "h": 5, "w": 3}, {"n": 2, "h": 7, "w": 10}, {"n": 1, "h": 4, "w": 23}]
normal = partial(np.random.default_rng(0).standard_normal, dtype=np.float32)
ints, floats = partial(np.array, dtype=np.int64), partial(np.array, dtype=np.float32)


def check(nodes, shapes, sizes, constants=None, opset=21, target="ref", outputs=("y",)):
    """`shapes` has those of the inputs. Each of `sizes` has dimensions, and other inputs."""

    def feed_for(values):
        drawn = {name: normal([values.get(n, n) for n in shape]) for name, shape in shapes.items()}
        return drawn | {name: x for name, x in values.items() if isinstance(x, np.ndarray)}

    declared = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(x.dtype), shapes.get(name, x.shape)
        )
        for name, x in feed_for(sizes[0]).items()
    ]
    stored = [numpy_helper.from_array(x, name) for name, x in (constants or {}).items()]
    results = map(helper.make_empty_tensor_value_info, outputs)
    model = helper.make_model(
        helper.make_graph(nodes, "open", declared, results, stored),
        opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)],
    )
    ranges = {
        name: (0, None) for each in sizes for name, n in each.items() if np.isscalar(n) and not n
    }
    with warnings.catch_warnings(action="error"):
        warnings.filterwarnings("ignore", "Non-empty compiler output")
        compiled = clave.parse_onnx(model, open_sizes=ranges).compile(target)
    for feed in map(feed_for, sizes):
        expected = clave.InferenceSession(model, "ref", optimize=False).run(None, feed)
        assert_same(list(compiled.run(feed).values()), expected)


def resize_like(target="ref", **attributes):
    nodes = [
        node("Shape", ["like"], ["sizes"]),
        node("Resize", ["x", "", "", "sizes"], ["y"], axes=[2, 3], **attributes),
    ]
    sides = [(5, 1, 3, 3), (7, 35, 10, 15), (6, 10, 46, 23), (3, 3, 9, 9), (1, 4, 14, 42)]
    sizes = [dict(zip(["h", "rows", "w", "columns"], each), n=1) for each in sides]
    check(nodes, IMAGE | {"like": ["rows", "columns"]}, sizes, target=target)


@pytest.mark.parametrize("rounding", ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])
@pytest.mark.parametrize(
    "transform", ["half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"]
)
def test_resize_takes_the_same_pixels(transform, rounding):
    resize_like(coordinate_transformation_mode=transform, nearest_mode=rounding)


@pytest.mark.parametrize("step", [-2, -3])
def test_slices_that_step_backwards_take_every_size(step):
    ends = [0, 1, 2, 5, -2, 2**63 - 1], [0, 1, 2, -2, -5, -(2**63)]
    nodes, constants = [], {"axis": ints([0]), "step": ints([step])}
    for n, (start, stop) in enumerate(product(*ends)):
        constants |= {f"start{n}": ints([start]), f"stop{n}": ints([stop])}
        nodes.append(node("Slice", ["x", f"start{n}", f"stop{n}", "axis", "step"], [f"y{n}"]))
    sizes, outputs = [{"n": n} for n in range(9)], [each.output[0] for each in nodes]
    check(nodes, {"x": ["n", 2]}, sizes, constants, target="auto", outputs=outputs)


def test_a_reshape_is_not_satisfied_by_making_its_operand_empty():
    nodes = [node("Slice", ["x", "start", "stop"], ["cut"]), node("Reshape", ["cut", "to"], ["y"])]
    constants = {"start": ints([0]), "stop": ints([-4]), "to": ints([4, -1])}
    check(nodes, {"x": ["n"]}, [{"n": 8}, {"n": 16}, {"n": 128}], constants)


def test_a_device_takes_the_same_pixels():
    resize_like("auto", coordinate_transformation_mode="asymmetric", nearest_mode="floor")


@pytest.mark.parametrize(
    "attributes",
    [
        {"mode": "linear", "coordinate_transformation_mode": "pytorch_half_pixel"},
        {"mode": "cubic", "exclude_outside": 1},
        {"mode": "linear", "antialias": 1},
        {"mode": "cubic", "keep_aspect_ratio_policy": "not_smaller"},
    ],
)
def test_resize_interpolates(attributes):
    resize_like(**attributes)


@pytest.mark.parametrize("scale", [0.5, 0.7, 1.1, 1.5, 2])
def test_resize_by_scales(scale):
    nodes = [node("Resize", ["x", "", "scales"], ["y"], mode="linear")]
    check(nodes, IMAGE, IMAGES, {"scales": floats([1, 1, scale, scale])})


def test_quotients_are_rounded_as_on_the_host():
    b, spec = ModelBuilder(), TensorSpec((2, 10_000), DType.FLOAT32)
    module = b.finish([("y", exact_quotient(*b.input("x", spec).unstack(0)))])
    x = abs(normal(spec.shape)) * 100
    x[:, :5000], x[0, 0] = np.ceil(x[:, :5000]), 0
    result = clave.Program(module).compile().run({"x": x})["y"]
    np.testing.assert_array_equal(result, x[0] / x[1])


@pytest.mark.parametrize(
    "attributes",
    [
        {},
        {"pads": [1, 0, 1, 2], "ceil_mode": 1},
        {"pads": [1, 1, 1, 1], "ceil_mode": 1, "count_include_pad": 1},
        {"auto_pad": "SAME_LOWER"},
    ],
)
def test_average_pool(attributes):
    pool = node("AveragePool", ["x"], ["y"], kernel_shape=[2, 3], strides=[2, 3], **attributes)
    check([pool], IMAGE, IMAGES)


def test_positions_of_maxima():
    pool = node("MaxPool", ["x"], ["y", "at"], kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1)
    check([pool], IMAGE, IMAGES, outputs=["y", "at"])


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_same_padding(operator):
    conv = node(operator, ["x", "k"], ["y"], strides=[2, 3], auto_pad="SAME_UPPER")
    check([conv], IMAGE, IMAGES, {"k": normal([2, 2, 3, 2])})


@pytest.mark.parametrize("is_fed", [False, True])
def test_suppression_of_any_number_of_boxes(is_fed):
    nodes = [node("NonMaxSuppression", ["boxes", "scores", "most", "overlap", "floor"], ["y"])]
    constants = {"overlap": floats(0.3), "floor": floats(0.1)}
    sizes = [{"n": n} for n in (0, 1, 300, 9)]
    if is_fed:
        sizes = [each | {"most": ints([most])} for each, most in zip(sizes, [5, 2**62, 7, 0])]
    else:
        constants["most"] = ints([2**63 - 1])
    check(nodes, {"boxes": [1, "n", 4], "scores": [1, 2, "n"]}, sizes, constants)


def test_unique_of_any_length():
    outputs = ["y", "first", "inverse", "counts"]
    nodes = [node("Round", ["x"], ["whole"]), node("Unique", ["whole"], outputs, sorted=0)]
    check(nodes, {"x": ["n"]}, [{"n": n} for n in (0, 1, 17)], outputs=outputs)


def test_any_number_of_regions():
    nodes = [node("RoiAlign", ["x", "boxes", "images"], ["y"], output_height=2)]
    sizes = [dict(each, k=k, images=ints([0] * k)) for each, k in zip(IMAGES, [0, 1, 5])]
    check(nodes, IMAGE | {"boxes": ["k", 4], "images": ["k"]}, sizes)


def test_a_recurrent_layer_of_any_length():
    nodes = [node("LSTM", ["x", "W", "R"], ["y"], hidden_size=2, direction="bidirectional")]
    constants = {"W": normal([2, 8, 3]), "R": normal([2, 8, 2])}
    check(nodes, {"x": ["t", "n", 3]}, [{"t": 1, "n": 2}, {"t": 7, "n": 1}], constants)


@pytest.mark.parametrize("count", ["length", "fed"])
@pytest.mark.parametrize("goes_on", ["holds", "is_early"])
def test_a_loop_stacks_as_many_rows_as_it_runs(count, goes_on):
    steps = [
        node("Gather", ["x", "step"], ["row"]),
        node("Less", ["step", "three"], ["is_early"]),
        node("Identity", [goes_on], ["again"]),
    ]
    info = helper.make_empty_tensor_value_info
    body = helper.make_graph(
        steps, "body", map(info, ["step", "holds"]), map(info, ["again", "row"])
    )
    nodes = [node("Size", ["x"], ["length"]), node("Loop", [count, ""], ["y"], body=body)]
    sizes = [{"n": n, "fed": ints(n - 1)} for n in (1, 3, 8)]
    check(nodes, {"x": ["n"]}, sizes, {"three": ints(3)})


STEPS = [{"seq": 3, "past": 0}, {"seq": 1, "past": 3}, {"seq": 2, "past": 5}]
CACHE = {"past_k": [1, 1, "past", 4], "past_v": [1, 1, "past", 4]}


def test_attention_after_any_past():
    outputs = ["y", "keys", "values"]
    nodes = [node("Attention", ["q", "k", "v", "", *CACHE], outputs, is_causal=1)]
    shapes = {"q": [1, 2, "seq", 4], "k": [1, 1, "seq", 4], "v": [1, 1, "seq", 4]} | CACHE
    check(nodes, shapes, STEPS, opset=23, outputs=outputs)


def test_group_query_attention_after_any_past():
    outputs, inputs = ["y", "keys", "values"], ["x", "", "", *CACHE, "last", "total", "cos", "sin"]
    settings = {"domain": "com.microsoft", "num_heads": 2, "kv_num_heads": 1, "do_rotary": 1}
    totals = [np.array(sum(each.values()), np.int32) for each in STEPS]
    sizes = [dict(each, total=n, last=n[None] - 1) for each, n in zip(STEPS, totals)]
    tables = {"cos": normal([8, 2]), "sin": normal([8, 2])}
    nodes = [node("GroupQueryAttention", inputs, outputs, **settings)]
    check(nodes, {"x": [1, "seq", 16]} | CACHE, sizes, tables, outputs=outputs)
