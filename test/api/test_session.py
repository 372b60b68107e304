import inspect
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata

import numpy as np
import pytest
from onnx_models import assert_close, make_model, node, random, run_onnxruntime

import clave
from clave.api.array_files import narrowed
from clave.api.session.interface import ModelInterface, Port
from clave.frontends.control_flow import DEFAULT_LOOP_LIMIT
from clave.frontends.pieces import element_name
from clave.runtime import sharing

W = random(24, 200)
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["a"]), node("Tanh", ["a"], ["y"])],
    {"x": random(1, 24)},
    ["y", "a"],
    {"w": W},
    {"x": ["rows", 24]},
)


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAVE_CACHE_DIR", str(tmp_path))


def test_it_describes_itself_as_onnxruntime_does():
    session = clave.InferenceSession(MODEL.SerializeToString(), "ref")
    (x,) = session.get_inputs()
    assert (x.name, x.type, x.shape) == ("x", "tensor(float)", ["rows", 24])
    assert [output.name for output in session.get_outputs()] == ["y", "a"]
    assert_close(session.run(["a"], {"x": random(3, 24)}), [random(3, 24) @ W])


@pytest.mark.parametrize("open_sizes", [True, False])
def test_threads_at_mixed_shapes_compile_nothing_twice_and_share_the_weights(open_sizes):
    session = clave.InferenceSession(MODEL, open_sizes=open_sizes)
    feeds = [{"x": random(n, 24) * scale} for scale in range(1, 5) for n in (1, 7, 300)]
    with ThreadPoolExecutor(4) as pool:
        for feed, outputs in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds)):
            assert_close(outputs, run_onnxruntime(MODEL, feed))
    assert len(session.programs) == (2 if open_sizes else 3)
    if not open_sizes:
        assert len({digest for each in session.programs for digest in each.manifest.weights}) == 1


def test_a_third_and_a_fourth_shape_build_nothing(monkeypatch):
    session = clave.InferenceSession(MODEL)
    for rows in 1, 7, 13, 300:
        feed = {"x": random(rows, 24)}
        assert_close(session.run(None, feed), run_onnxruntime(MODEL, feed))
        if rows == 7:
            monkeypatch.delattr(clave.Program, "compile")
            monkeypatch.delattr(sharing, "build")
    assert [each.inputs["x"].is_open for each in session.programs] == [False, True]


def test_going_back_to_static_programs_warns_and_names_the_node():
    nodes = [node("ReduceSum", ["x", "axes"], ["y"], "add_up", keepdims=0)]
    feed = {"x": random(3, 4), "axes": np.int64([1])}
    session = clave.InferenceSession(model := make_model(nodes, feed))
    with pytest.warns(UserWarning, match="compiling for these sizes alone.*add_up"):
        assert_close(session.run(None, feed), run_onnxruntime(model, feed))
    feed["axes"] = np.int64([0])
    assert_close(session.run(None, feed), run_onnxruntime(model, feed))


@pytest.mark.filterwarnings("error:compiling for these sizes")
def test_the_backend_runs_one_node_with_no_word_of_open_sizes():
    (y,) = clave.backend.run_node(node("Reshape", ["x", "to"], ["y"]), [W, np.int64([200, 24])])
    assert_close([y], [W.reshape(200, 24)])


def test_it_repeats_what_it_cannot_import_from_the_frontends():
    parameters = inspect.signature(clave.InferenceSession).parameters
    assert parameters["loop_limit"].default == DEFAULT_LOOP_LIMIT
    port = Port(clave.DType.FLOAT32, None, is_sequence=True, is_optional=False)
    assert [*ModelInterface({"x": port}, {}, {}, []).flattened({"x": [W]})] == [
        element_name("x", 0)
    ]


def test_it_keeps_only_the_programs_last_used():
    session = clave.InferenceSession(MODEL, "ref", max_programs=2)
    for rows in 1, 2, 1, 3:
        session.run(None, {"x": random(rows, 24)})
    assert [each.inputs["x"].shape[0] for each in session.programs] == [1, 3]


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (["z"], {"x": W}, "no output 'z'"),
        (None, {}, "'x' is missing"),
        (None, {"x": W}, r"declares \[rows, 24\]"),
        (None, {"x": np.zeros((1, 24))}, "has type float64"),
    ],
)
def test_wrong_calls(names, feed, message):
    with pytest.raises(clave.InputError, match=message):
        clave.InferenceSession(MODEL, "ref").run(names, feed)


def test_sizes_that_depend_on_data():
    nodes = [
        node("Relu", ["x"], ["a"]),
        node("NonZero", ["a"], ["b"], "find"),
        node("Transpose", ["b"], ["c"]),
        node("GatherND", ["a", "c"], ["y"]),
    ]
    x = random(4, 5)
    model = make_model(nodes, {"x": x})
    with pytest.raises(clave.DynamicShapeError, match=r"'find'.*InferenceSession"):
        clave.parse_onnx(model)
    session = clave.InferenceSession(model)
    for values in x, x - 1, -abs(x):
        assert_close(session.run(None, {"x": values}), [values[values > 0]])


def test_a_name_alone_is_not_taken_for_its_letters():
    model = make_model([node("Neg", ["x"], ["negated"])], {"x": W}, ["negated"])
    assert list(clave.parse_onnx(model, outputs="negated").outputs) == ["negated"]
    session = clave.InferenceSession(model, "ref", outputs="negated")
    assert_close(session.run("negated", {"x": W}), [-W])
    with pytest.raises(clave.InputError, match="no output 'other'"):
        session.run("other", {"x": W})


def echo(dtype, values):
    inputs = {"x": np.zeros(np.shape(values), dtype)}
    model = make_model([node("Identity", ["x"], ["y"])], inputs)
    return clave.InferenceSession(model, "ref").run(None, {"x": values})[0]


@pytest.mark.parametrize(
    ("dtype", "values", "shown"),
    [
        (np.int64, [1.0, 2.5], "2.5"),
        (np.int64, 0.9, "0.9"),
        (np.int32, [np.array([0.5])], "0.5"),
        (np.int32, [float("nan")], "nan"),
        (np.int64, [2.0**63], "9.2"),
        (np.int8, [np.array([300])], "300"),
        (np.uint8, [-1], "-1"),
        (np.int32, ["7"], "'7'"),
        (bool, [0, 2], "2"),
        (bool, [0.5], "0.5"),
        (np.float32, [None], "None"),
    ],
)
def test_a_list_that_its_input_cannot_hold_is_refused(dtype, values, shown):
    with pytest.raises(clave.InputError, match=f"'x' should be .* cannot hold {shown}"):
        echo(dtype, values)


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        (np.int64, [2**62 + 1, -3.0]),
        (np.uint64, [2**64 - 1, 0]),
        (np.int32, []),
        (np.int8, True),
        (bool, [1, 0]),
        (np.float32, [0.1, 3]),
    ],
)
def test_other_lists_take_their_inputs_type(dtype, values):
    np.testing.assert_array_equal(echo(dtype, values), np.array(values, dtype), strict=True)


def test_a_files_integers_are_narrowed_only_if_they_fit():
    spec = clave.TensorSpec((2,), clave.DType.INT4)
    assert narrowed(np.array([-8, 7], np.int8), spec).dtype == spec.dtype.numpy
    assert narrowed(np.array([0, 8], np.int8), spec).tolist() == [0, 8]


def test_the_version():
    assert clave.__version__ == metadata.version("clave")
