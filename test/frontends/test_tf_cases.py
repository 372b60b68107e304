import numpy as np
import pytest
from onnx_models import CASES, assert_close
from tf_graphs import tensorflow_node

import clave

FILES = sorted(CASES.glob("tf/*/model.pb*"))


def arrays(model, kind):
    return dict(np.load(model.parent / f"{kind}.npz"))


@pytest.mark.parametrize("target", ["ref", pytest.param("auto", marks=pytest.mark.kernel)])
@pytest.mark.parametrize("model", FILES, ids=lambda file: f"{file.parent.name}{file.suffix}")
def test_stored_case(model, target):
    inputs, expected = arrays(model, "inputs"), arrays(model, "outputs")
    program = clave.parse_tf(model, batch=len(next(iter(inputs.values()))))
    actual = program.compile(target).run(inputs)
    assert actual.keys() == expected.keys()
    assert_close([actual[name] for name in expected], expected.values(), rtol=1e-4)


def test_channels_first():
    model = CASES / "tf/conv_same_bn_relu6/model.pb"
    inputs, expected = (
        {name: x.transpose(0, 3, 1, 2) for name, x in arrays(model, kind).items()}
        for kind in ("inputs", "outputs")
    )
    shapes = {f"{name}:0": x.shape for name, x in inputs.items()}
    actual = clave.parse_tf(model, nhwc=False, input_shapes=shapes).compile("ref").run(inputs)
    assert_close(actual.values(), expected.values(), rtol=1e-4)


def test_text_as_windows_editors_save_it(tmp_path):
    model = CASES / "tf/attention/model.pbtxt"
    (tmp_path / "MODEL.PBTXT").write_text(model.read_text(), "utf-8-sig", newline="\r\n")
    assert str(clave.parse_tf(tmp_path / "MODEL.PBTXT")) == str(clave.parse_tf(model))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("saved_model.pb", "tf.saved_model.load"),
        ("model.keras", "tf.keras.models.load_model"),
        ("model.H5", "convert_variables_to_constants_v2"),
        ("model.tflite", "tf2onnx.convert --tflite"),
    ],
)
def test_other_formats_say_how_to_convert(name, advice, tmp_path, monkeypatch):
    monkeypatch.setattr("clave.frontends.tf.reading.find_spec", lambda name: None)
    (tmp_path / name).write_bytes(b"\x08\x01")
    for path in [tmp_path / name, *[tmp_path] * name.startswith("saved")]:
        with pytest.raises(clave.ModelError, match=advice):
            clave.InferenceSession(path)


PLACEHOLDER = """node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape { dim { size: 2 } } } } }"""


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ('node { name: "y" op: "Foo" input: "x" }', r"unsupported operator: Foo \(1 node, 'y'\)"),
        ('node { name: "y" op: "Neg" input: "z" }', "node 'z' is used, but"),
        ('node { name: "y" op: "Neg" input: "x:1" }', "output 1 of node 'x'"),
        (
            'node { name: "v" op: "VariableV2" } node { name: "y" op: "Neg" input: "v" }',
            "not frozen",
        ),
        (
            'node { name: "a" op: "Neg" input: "a" } node { name: "y" op: "Neg" input: "a" }',
            "itself",
        ),
        (
            """node { name: "i" op: "Shape" input: "x" }
            node { name: "y" op: "Gather" input: "x" input: "i"
                attr { key: "batch_dims" value { i: -2147483648 } } }""",
            "batch_dims is -2147483648",
        ),
        ("node {", "not a GraphDef in text form"),
    ],
)
def test_bad_graphs(nodes, message, tmp_path):
    (tmp_path / "bad.pbtxt").write_text(PLACEHOLDER + nodes)
    with pytest.raises(clave.ModelError, match=message):
        clave.parse_tf(tmp_path / "bad.pbtxt")


def graph_file(tmp_path, nodes):
    (tmp_path / "graph.pbtxt").write_text(PLACEHOLDER + nodes)
    return tmp_path / "graph.pbtxt"


def test_a_last_node_gives_all_its_outputs(tmp_path):
    file = graph_file(
        tmp_path, 'node { name: "y" op: "Unpack" input: "x" attr { key: "num" value { i: 2 } } }'
    )
    outputs = clave.parse_tf(file).compile("ref").run({"x": np.float32([3, 4])})
    assert outputs == {"y": 3, "y:1": 4}


def test_a_branch_of_tensorflow_1(tmp_path):
    nodes = """
    node { name: "p" op: "Placeholder" attr { key: "dtype" value { type: DT_BOOL } }
      attr { key: "shape" value { shape {} } } }
    node { name: "switch" op: "Switch" input: "x" input: "p" }
    node { name: "no" op: "Neg" input: "switch" }
    node { name: "yes" op: "Square" input: "switch:1" }
    node { name: "y" op: "Merge" input: "no" input: "yes" }"""
    session, x = clave.InferenceSession(graph_file(tmp_path, nodes), "ref"), np.float32([3, 4])
    assert_close(session.run(None, {"x": x, "p": True}), [x * x])
    assert_close(session.run(None, {"x": x, "p": False}), [-x])


def test_an_unknown_node_has_the_outputs_that_are_read(tmp_path):
    nodes = 'node { name: "a" op: "Foo" input: "x" } node { name: "y" op: "Neg" input: "a:1" }'
    program = clave.parse_tf(graph_file(tmp_path, nodes), skip_unknown_operators=True)
    assert '"Foo"(%0) : tensor<*xnone>, tensor<*xnone>' in str(program)


@pytest.mark.parametrize("target", ["ref", "auto"])
def test_indices_do_not_count_from_the_end(target, tmp_path):
    index = tensorflow_node("i", "Placeholder", dtype="type: DT_INT32", shape="shape {}")
    file = graph_file(tmp_path, index + tensorflow_node("y", "Gather", "x", "i"))
    with pytest.raises(clave.InputError, match="'y'"):
        clave.parse_tf(file).compile(target).run({"x": np.float32([3, 4]), "i": np.int32(-1)})


def test_a_cast_may_truncate(tmp_path):
    cast = tensorflow_node("y", "Cast", "x", DstT="type: DT_BFLOAT16", Truncate="b: true")
    compiled = clave.parse_tf(graph_file(tmp_path, cast)).compile("ref")
    assert compiled.run({"x": np.float32([1.007, -259.9])})["y"].tolist() == [1, -258]


def test_an_empty_shape_is_unknown_in_old_graphs(tmp_path):
    nodes = tensorflow_node("z", "Placeholder", dtype="type: DT_FLOAT", shape="shape {}")
    nodes += tensorflow_node("y", "Add", "x", "z") + "versions { producer: 21 }"
    program = clave.parse_tf(graph_file(tmp_path, nodes), input_shapes={"z": (3, 2)})
    assert program.outputs["y"].shape == (3, 2)
