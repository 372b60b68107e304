"""Functions, external data, and operators that are unknown or malformed."""

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import assert_close, make_model, node, random, small_network

import clave

X = random(2, 3)


def test_functions_call_each_other_and_pass_attributes_on():
    def function(name, body, attribute):
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("own", 1)]
        return helper.make_function("own", name, ["a"], ["b"], [body], opsets, [attribute])

    leaky, call = node("LeakyRelu", ["a"], ["b"]), node("Inner", ["a"], ["b"], domain="own")
    leaky.attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)
    call.attribute.add(name="slope", ref_attr_name="tilt", type=onnx.AttributeProto.FLOAT)
    model = make_model([node("Outer", ["x"], ["y"], domain="own", tilt=0.5)], {"x": X})
    model.functions.extend([function("Inner", leaky, "slope"), function("Outer", call, "tilt")])
    outputs = clave.parse_onnx(model).compile("ref").run({"x": X})
    assert_close(outputs.values(), [np.maximum(X, X / 2)])


def test_external_data(tmp_path):
    model, inputs = small_network(batch=2)
    expected = clave.parse_onnx(model).compile("ref").run(inputs)
    path = tmp_path / "model.onnx"
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    np.testing.assert_equal(clave.parse_onnx(path).compile("ref").run(inputs), expected)
    (tmp_path / "data").write_bytes(b"short")
    with pytest.raises(clave.ModelError, match="too short"):
        clave.parse_onnx(path)


def with_external_table(path, location, offset):
    model = make_model([node("Add", ["x", "table"], ["y"])], {"x": X})
    table = model.graph.initializer.add(name="table", dims=X.shape, data_type=1, data_location=1)
    table.external_data.add(key="location", value=location)
    table.external_data.add(key="offset", value=str(offset))
    path.write_bytes(model.SerializeToString())
    return path


def test_data_beyond_two_gigabytes(tmp_path):
    with (tmp_path / "data").open("wb") as file:
        file.seek(5 << 30)
        file.write(X.tobytes())
    program = clave.parse_onnx(with_external_table(tmp_path / "model.onnx", "data", 5 << 30))
    np.testing.assert_equal(program.compile("ref").run({"x": X})["y"], 2 * X)


@pytest.mark.parametrize("location", ["../data", "{}/data", "link", "up/data"])
def test_data_stays_inside_the_folder(location, tmp_path):
    (tmp_path / "data").write_bytes(X.tobytes())
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/link").symlink_to(tmp_path / "data")
    (tmp_path / "inner/up").symlink_to(tmp_path)
    path = with_external_table(tmp_path / "inner/model.onnx", location.format(tmp_path), 0)
    with pytest.raises(clave.ModelError, match="outside the model's folder"):
        clave.parse_onnx(path)


def unknown_model():
    nodes = [
        node("Foo", ["x"], ["a"], "first"),
        node("Foo", ["a"], ["b"], "second"),
        node("Bar", ["b"], ["c"], "third", domain="com.example"),
        node("Relu", ["c"], ["y"], "last"),
    ]
    return make_model(nodes, {"x": X})


def test_one_error_lists_every_unknown_operator():
    listed = r"Foo \(2 nodes, such as 'first'\), com.example.Bar \(1 node, 'third'\)"
    with pytest.raises(clave.ModelError, match=listed):
        clave.parse_onnx(unknown_model())


def test_unknown_operators_can_be_read_but_not_compiled(tmp_path):
    program = clave.parse_onnx(unknown_model(), skip_unknown_operators=True).optimize()
    program.save(tmp_path / "model.mlir")
    assert 'graph.custom "com.example.Bar"' in str(clave.parse_mlir(tmp_path / "model.mlir"))
    with pytest.raises(clave.IRError, match=r"unknown operators: Foo \(node 'first'\)"):
        program.compile("ref")


def test_a_setting_of_the_wrong_type_is_refused_where_it_is_read():
    sums = node("CumSum", ["x", "axis"], ["y"], "sum")
    with pytest.raises(clave.ModelError, match=r"'sum'.*axis = 1\.0 is not of type int"):
        clave.parse_onnx(make_model([sums], {"x": X}, ["y"], {"axis": np.array(1.0)}))
