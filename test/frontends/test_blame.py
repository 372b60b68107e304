"""A bug in a converter must not pass for a fault of the model."""

import numpy as np
import pytest
from onnx_models import make_graph, make_model, node

import clave
from clave.frontends.onnx.node import CONVERTERS


@pytest.fixture
def broken_in_a_branch(monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Neg", lambda node: node.misspelled)
    branches = {
        name: make_graph([node(operator, ["x"], ["side"])], {}, ["side"])
        for name, operator in (("then_branch", "Neg"), ("else_branch", "Abs"))
    }
    inputs = {"x": np.ones(3, np.float32), "flag": np.array(True)}
    return make_model([node("If", ["flag"], ["y"], **branches)], inputs)


def test_tests_see_the_exception_itself(broken_in_a_branch):
    with pytest.raises(AttributeError, match="misspelled"):
        clave.parse_onnx(broken_in_a_branch)


def test_users_are_told_whose_fault_it_is(broken_in_a_branch, monkeypatch):
    monkeypatch.delenv("CLAVE_STRICT")
    with pytest.raises(clave.ModelError, match=r"Neg node.*a bug in Clave \(AttributeError"):
        clave.parse_onnx(broken_in_a_branch)


def test_indices_of_two_bits_are_no_crash():
    constants = {"at": np.array([2, 0]).astype(clave.DType.UINT2.numpy)}
    x = np.float32([5, 6, 7])
    model = make_model([node("Gather", ["x", "at"], ["y"])], {"x": x}, constants=constants)
    assert clave.parse_onnx(model).compile("ref").run({"x": x})["y"].tolist() == [7, 5]


@pytest.mark.parametrize(
    ("operator", "constants", "attributes", "message"),
    [
        ("Tile", {"repeats": [2]}, {}, "equally many: 1 repeats, 2 axes"),
        ("Pad", {"pads": [1, 1, 1]}, {}, "pads should have 4 values, not 3"),
        ("Cast", {}, {"to": [1]}, "'to' should be of type int, not ints"),
        ("Einsum", {}, {"equation": "ij,jk->ik"}, "does not have 1 operands"),
    ],
)
def test_a_malformed_node_gets_its_own_message(operator, constants, attributes, message):
    nodes = [node(operator, ["x", *constants], ["y"], **attributes)]
    arrays = {name: np.array(values) for name, values in constants.items()}
    with pytest.raises(clave.ModelError, match=message):
        clave.parse_onnx(make_model(nodes, {"x": np.ones((2, 3), np.float32)}, constants=arrays))
