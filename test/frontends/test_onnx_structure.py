"""Attributes that nothing reads, opsets, and the order of nodes."""

import warnings
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper
from onnx_models import make_graph, make_model, node, random

import clave
from clave.frontends.onnx.schemas import NEWEST_OPSETS

X = random(2, 3)


def run(model, **inputs):
    (y,) = clave.InferenceSession(model, "ref").run(None, {"x": X, **inputs})
    return y


@pytest.mark.parametrize(
    ("operator", "inputs", "name"),
    [("Relu", 1, "leak"), ("Add", 2, "axis"), ("SwiGLU", 2, "limit")],
)
def test_an_attribute_that_nothing_reads_is_refused(operator, inputs, name):
    model = make_model([node(operator, ["x"] * inputs, ["y"], **{name: 1})], {"x": X}, opset=28)
    with pytest.raises(clave.ModelError, match=f"{operator} node 'y': its attribute '{name}'"):
        run(model)


def test_an_attribute_that_contradicts_the_node_is_refused():
    model = make_model([node("Split", ["x"], ["y", "z"], num_outputs=3)], {"x": X})
    with pytest.raises(clave.ModelError, match="'num_outputs' is 3"):
        run(model)


def test_harmless_attributes_pass():
    nodes = [
        node("Dropout", ["x"], ["a"], seed=3),
        node("Cast", ["a"], ["b"], to=1, saturate=0),
        node("Relu", ["b"], ["y"], consumed_inputs=[0], __origin="a tool"),
    ]
    np.testing.assert_equal(run(make_model(nodes, {"x": X})), X.clip(0))


def test_a_newer_opset_gets_a_warning():
    newest, nodes = NEWEST_OPSETS[""], [node("Neg", ["x"], ["y"])]
    assert newest == onnx.defs.onnx_opset_version()
    with warnings.catch_warnings(action="error"):
        run(make_model(nodes, {"x": X}, opset=newest))
    with pytest.warns(UserWarning, match=f"opset {newest + 1} of ONNX.* knows is {newest}"):
        np.testing.assert_equal(run(make_model(nodes, {"x": X}, opset=newest + 1)), -X)


def test_nodes_in_any_order_in_graphs_subgraphs_and_functions():
    body = [node("Neg", ["t"], ["b"]), node("Abs", ["a"], ["t"])]
    # The branches name their result as the If does, and read what a later node makes.
    then = make_graph([node("Add", ["u", "u"], ["y"]), node("Relu", ["late"], ["u"])], {})
    otherwise = make_graph([node("Identity", ["late"], ["y"])], {})
    nodes = [
        node("If", ["flag"], ["y"], then_branch=then, else_branch=otherwise),
        node("Sub", ["x", "early"], ["late"]),
        node("Own", ["x"], ["early"], domain="own"),
    ]
    model = make_model(nodes, {"x": X, "flag": np.array(True)})
    model.functions.append(helper.make_function("own", "Own", ["a"], ["b"], body, []))
    np.testing.assert_equal(run(model, flag=True), 2 * (X + abs(X)))
    np.testing.assert_equal(run(model, flag=False), X + abs(X))


def test_a_long_chain_backwards():
    names = ["x", *map(str, range(2000)), "y"]
    nodes = [node("Neg", [a], [b]) for a, b in pairwise(names)]
    model = make_model(nodes[::-1], {"x": X})
    np.testing.assert_equal(clave.parse_onnx(model).compile("ref", False).run({"x": X})["y"], -X)


def test_a_cycle_is_an_error():
    nodes = [node("Add", ["x", "b"], ["a"]), node("Neg", ["a"], ["b"]), node("Abs", ["b"], ["y"])]
    with pytest.raises(clave.ModelError, match=r"a cycle: node '[ab]' needs its own result"):
        run(make_model(nodes, {"x": X}))


def test_a_domain_that_is_not_imported():
    model = make_model([node("QuickGelu", ["x"], ["y"], domain="com.microsoft")], {"x": X})
    del model.opset_import[1:]
    np.testing.assert_allclose(run(model), X / (1 + np.exp(-1.702 * X)), rtol=1e-5)
