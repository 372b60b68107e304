from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx_models import assert_close, make_model, node, random, run_onnxruntime

import clave

W = random(24, 200)
MODEL = make_model(
    [node("MatMul", ["x", "w"], ["a"]), node("Tanh", ["a"], ["y"])],
    {"x": random(1, 24)},
    ["y", "a"],
    {"w": W},
    {"x": ["rows", 24]},
)


def test_it_describes_itself_as_onnxruntime_does():
    session = clave.InferenceSession(MODEL.SerializeToString(), "ref")
    (x,) = session.get_inputs()
    assert (x.name, x.type, x.shape) == ("x", "tensor(float)", ["rows", 24])
    assert [output.name for output in session.get_outputs()] == ["y", "a"]
    assert_close(session.run(["a"], {"x": random(3, 24)}), [random(3, 24) @ W])


def test_threads_compile_each_shape_once_and_share_the_weights():
    session, feeds = clave.InferenceSession(MODEL), [{"x": random(n, 24)} for n in [1, 7, 300] * 4]
    with ThreadPoolExecutor(4) as pool:
        for feed, outputs in zip(feeds, pool.map(lambda feed: session.run(None, feed), feeds)):
            assert_close(outputs, run_onnxruntime(MODEL, feed))
    assert len(session.programs) == 3
    assert len({digest for each in session.programs for digest in each.manifest.weights}) == 1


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
