"""Graph IR that is written as ONNX, judged by onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from conformance_open import plain_cases
from every_op import LOOP, every_op
from graphs import Graph
from onnx_models import make_model, node, random, small_network
from onnx_round_trip import round_trip

import clave
from clave import DType
from clave.dialects import graph
from clave.frontends.onnx import export


def written(program, folder, optimised=True):
    """Under AVX2, the products of bytes that onnxruntime's optimiser makes can saturate."""
    program.save(path := folder / "written.onnx")
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    if not optimised:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def assert_same(program, session, inputs):
    expected = program.compile("ref", optimize=False).run(inputs)
    for actual, wanted in zip(session.run(list(expected), inputs), expected.values(), strict=True):
        np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-5, strict=True)


def test_an_optimised_network(tmp_path):
    program = clave.parse_onnx(small_network()[0]).optimize()
    assert_same(program, written(program, tmp_path), program.sample_inputs())


def kinds_in(folder):
    return [node.op_type for node in onnx.load(folder / "written.onnx").graph.node]


def test_every_op(tmp_path):
    g = every_op([DType.FLOAT32, DType.BOOL])
    assert_same(g.program(), written(g.program(), tmp_path, optimised=False), g.inputs)


@pytest.mark.parametrize(
    "settings",
    [
        {"mode": "nearest"},
        {"mode": "linear"},
        {"mode": "linear", "coordinate_transformation_mode": "align_corners"},
    ],
)
def test_operators_that_were_spelled_out_come_back_whole(settings, tmp_path):
    nodes = [
        node("Resize", ["x", "", "scales"], ["a"], **settings),
        node("Clip", ["a", "low", "high"], ["b"]),
        node("AveragePool", ["b"], ["c"], kernel_shape=[2, 2]),
        node("Split", ["c"], ["d", "e"], axis=1, num_outputs=2),
        node("GlobalAveragePool", ["d"], ["y"]),
        node("LeakyRelu", ["e"], ["f"], alpha=0.2),
        node("IsNaN", ["f"], ["z"]),
    ]
    constants = {"scales": np.float32([1, 1, 2, 3]), "low": np.float32(-1), "high": np.float32(1)}
    model = make_model(nodes, inputs := {"x": random(1, 4, 5, 3)}, ["y", "z"], constants)
    program = clave.parse_onnx(model).optimize()
    assert_same(program, written(program, tmp_path), inputs)
    assert sorted(kinds_in(tmp_path)) == sorted(each.op_type for each in nodes)


@pytest.mark.parametrize(
    ("settings", "has_states", "kind"),
    [
        ({"direction": "forward"}, True, "LSTM"),
        ({"direction": "reverse"}, False, "LSTM"),
        ({"direction": "bidirectional"}, False, "LSTM"),
        ({"direction": "bidirectional"}, True, "LSTM"),
        ({"direction": "forward", "clip": 0.5}, False, "Loop"),
        ({"direction": "forward", "input_forget": 1}, False, "Loop"),
    ],
)
@pytest.mark.parametrize("length", [5, "length"])
def test_an_lstm_comes_back_whole(settings, has_states, kind, length, tmp_path):
    count = 2 if settings["direction"] == "bidirectional" else 1
    constants = {"w": random(count, 12, 4), "r": random(count, 12, 3), "b": random(count, 24)}
    states = {"h": random(count, 2, 3), "c": random(count, 2, 3) + 1} if has_states else {}
    outputs = ["y", "last", "memory"] if has_states else ["y"]
    nodes = [node("LSTM", ["x", *constants, "", *states], outputs, hidden_size=3, **settings)]
    inputs = {"x": random(5, 2, 4), **states}
    model = make_model(nodes, inputs, outputs, constants, {"x": [length, 2, 4]})
    program = clave.parse_onnx(model, open_sizes=True).optimize()
    assert_same(program, written(program, tmp_path), inputs)
    assert {"LSTM", "Loop"}.intersection(kinds_in(tmp_path)) == {kind}


def test_merged_convolutions_are_taken_apart(tmp_path):
    constants = {"a": random(3, 4, 1, 1), "b": random(5, 4, 1, 1), "c": random(3), "d": random(5)}
    nodes = [node("Conv", ["x", "a", "c"], ["p"]), node("Conv", ["x", "b", "d"], ["q"])]
    nodes += node("Relu", ["p"], ["y"]), node("Relu", ["q"], ["z"])
    model = make_model(nodes, inputs := {"x": random(1, 4, 6, 6)}, ["y", "z"], constants)
    program = clave.parse_onnx(model).optimize()
    assert str(program).count("graph.conv") == 1
    assert_same(program, written(program, tmp_path), inputs)
    assert sorted(kinds_in(tmp_path)) == ["Conv", "Conv", "Relu", "Relu"]


def test_an_average_before_a_convolution_stays_one_node(tmp_path):
    nodes = [
        node("AveragePool", ["x"], ["p"], kernel_shape=[3, 3]),
        node("Conv", ["p", "w"], ["y"]),
    ]
    model = make_model(nodes, inputs := {"x": random(1, 4, 6, 6)}, ["y"], {"w": random(3, 4, 1, 1)})
    program = clave.parse_onnx(model).optimize()
    assert_same(program, written(program, tmp_path), inputs)
    assert kinds_in(tmp_path) == ["AveragePool", "Conv"]


def test_the_bits_of_floats_come_from_arithmetic(tmp_path):
    powers = np.float32(2) ** np.arange(-149, 128, dtype=np.float32)
    sizes = np.concatenate([powers, np.nextafter(powers, 0), np.float32([np.inf, 3.4e38, 0.1])])
    g = Graph()
    x = g.given(numbers := np.concatenate([sizes, -sizes]))
    g.output(x.bitcast(DType.INT32), g.given(numbers.view(np.int32)).bitcast(DType.FLOAT32))
    bits, back = written(g.program(), tmp_path).run(None, g.inputs)
    np.testing.assert_array_equal(bits, numbers.view(np.int32))
    np.testing.assert_array_equal(back, numbers)


def test_quantised_layers_have_the_qdq_form(tmp_path):
    model, inputs = small_network(batch=2)
    program = clave.quantize_int8(clave.parse_onnx(model), [inputs], dynamic_dots=False)
    assert_same(program, written(program, tmp_path, optimised=False), inputs)
    assert {"QuantizeLinear", "DequantizeLinear"} <= set(kinds_in(tmp_path))
    assert "Round" not in kinds_in(tmp_path)


def test_weights_that_protobuf_cannot_hold_go_beside_it(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "MOST_BYTES", 1000)
    program = clave.parse_onnx(small_network()[0])
    assert_same(program, written(program, tmp_path), program.sample_inputs())
    assert (tmp_path / "written.onnx.data").stat().st_size == 80 * 7 * 4


@pytest.mark.system
def test_nearly_all_plain_node_cases_keep_their_results():
    outcomes = {name: round_trip(name) for name in plain_cases()}
    imported = {name: x for name, x in outcomes.items() if x != "not imported"}
    failures = {name: x for name, x in imported.items() if x != "passed"}
    assert len(failures) <= 0.05 * len(imported), failures


def test_names_and_open_sizes_stay(tmp_path):
    nodes = [node("Flatten", ["t0"], ["rows"], axis=2), node("NonZero", ["rows"], ["a place"])]
    model = make_model(
        nodes, {"t0": random(1, 1, 4)}, ["a place"], shapes={"t0": ["batch", "seq", 4]}
    )
    program = clave.parse_onnx(model, open_sizes=True).optimize()
    session = written(program, tmp_path)
    assert [(x.name, x.shape) for x in session.get_inputs()] == [("t0", ["batch", "seq", 4])]
    for shape in (1, 1, 4), (3, 7, 4):
        assert_same(program, session, {"t0": np.maximum(random(*shape), 0)})


def test_an_op_that_onnx_lacks_is_refused_by_name(tmp_path):
    g = Graph()
    g.output(g.input(4).apply(graph.ScanOp, "max", 0))
    with pytest.raises(clave.InputError, match=r"cannot write graph\.scan"):
        g.program().save(tmp_path / "refused.onnx")
    assert not list(tmp_path.iterdir())


def test_a_loop_with_a_branch_inside(tmp_path):
    (path := tmp_path / "loop.mlir").write_text(LOOP)
    session = written(program := clave.parse_mlir(path), tmp_path)
    for go in True, False:
        assert_same(program, session, {"go": np.array(go), "x": random(2)})
