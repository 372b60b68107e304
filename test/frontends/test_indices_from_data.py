"""An index that is out of range is an error that names its node, on every target."""

import numpy as np
import pytest
from onnx_models import make_model, node, random

import clave

pytestmark = pytest.mark.kernel

TABLE, AT, ROW = random(4, 4), np.array([1]), random(1, 4)
# The operands, of which "i" is the index, and the attributes.
CASES = {
    "Gather": ({"x": TABLE, "i": AT}, {}),
    "GatherElements": ({"x": TABLE, "i": AT[None]}, {}),
    "GatherND": ({"x": TABLE, "i": AT[None]}, {}),
    "ScatterElements": ({"x": TABLE, "i": AT[None], "u": ROW[:, :1]}, {}),
    "ScatterND": ({"x": TABLE, "i": AT[None], "u": ROW}, {"reduction": "add"}),
    "TensorScatter": ({"x": TABLE[None], "u": ROW[None], "i": AT}, {}),
    "MaxUnpool": ({"x": random(1, 1, 1), "i": AT[None, None]}, {"kernel_shape": [4]}),
    "ReverseSequence": ({"x": ROW.T, "i": AT}, {}),
    "RoiAlign": ({"x": TABLE[None, None].repeat(2, 0), "r": abs(ROW), "i": AT}, {}),
    "RotaryEmbedding": ({"x": random(1, 1, 1, 8), "c": TABLE, "s": TABLE, "i": AT[None]}, {}),
    "NegativeLogLikelihoodLoss": ({"x": ROW, "i": AT}, {}),
    "SoftmaxCrossEntropyLoss": ({"x": ROW, "i": AT}, {}),
}


@pytest.mark.parametrize("target", ["auto", "ref"])
@pytest.mark.parametrize("op", CASES)
def test_onnx(op, target):
    inputs, attributes = CASES[op]
    model = make_model([node(op, inputs, ["y"], "culprit", **attributes)], inputs, opset=24)
    compiled = clave.parse_onnx(model).compile(target)
    before = compiled.run(inputs)
    for index in 5, -6, 2**31, 2**32 + 1, -(2**32), 2**63 - 1, -(2**63):
        with pytest.raises(clave.InputError, match="'culprit'"):
            compiled.run(inputs | {"i": np.full_like(inputs["i"], index)})
    np.testing.assert_equal(compiled.run(inputs), before)


def test_a_lookup_is_checked_even_if_only_part_of_it_is_used():
    nodes = [node("Gather", ["x", "i"], ["a"], "culprit"), node("Gather", ["a", "first"], ["y"])]
    inputs = {"x": TABLE, "i": np.array([1, 9])}
    with pytest.raises(clave.InputError, match="'culprit'"):
        clave.parse_onnx(make_model(nodes, inputs, constants={"first": 0})).compile().run(inputs)
