"""Each ONNX operator, with one input or attribute spoiled."""

import copy
from functools import cache
from itertools import product

import numpy as np
import pytest
from conformance import cases, plain
from onnx import helper, numpy_helper
from spoiling import SMALL, imports, spoiled_arrays, spoiled_values, unforeseen
from sweep.onnx_generators import SWEEP

import clave

SHARES, DRAWS = 4, 3


def examples():
    """Each with its name and its inputs: ONNX's node cases, and the sweep's for other domains."""
    for name, case in cases().items():
        names = (x.name for x in case.model.graph.input)
        yield name, case.model, dict(zip(names, plain(case.data_sets[0][0])))
    for operator, seed in product([x for x in SWEEP.generators if "." in x], range(DRAWS)):
        case = SWEEP.case(operator, seed)
        stored = {x.name: numpy_helper.to_array(x) for x in case.model.graph.initializer}
        yield f"{operator} of seed {seed}", case.model, case.feed | stored


@cache
def single_nodes():
    """Of those with the same operator, inputs and attributes, the first."""
    found = {}
    for name, model, arrays in examples():
        node, *others = model.graph.node
        is_plain = all(isinstance(x, np.ndarray) and x.dtype != object for x in arrays.values())
        if is_plain and not others:
            settings = sorted(x.name for x in node.attribute)
            form = node.domain, node.op_type, *map(bool, node.input), *settings
            found.setdefault(form, (name, model, arrays))
    return list(found.values())


def with_inputs(model, arrays):
    """Small ones are stored, but for the first, so that their values can decide shapes."""
    model = copy.deepcopy(model)
    graph = model.graph
    del graph.input[:], graph.initializer[:]
    for name, array in arrays.items():
        if name not in graph.node[0].input[:1] and array.size < SMALL:
            graph.initializer.append(numpy_helper.from_array(array, name))
        else:
            dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
            graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
    for output in graph.output:
        output.ClearField("type")
    return model


def spoiled_models(model, arrays):
    for name, array in arrays.items():
        for other in spoiled_arrays(array):
            yield f"{name} as {other.shape}", with_inputs(model, arrays | {name: other})
    whole = with_inputs(model, arrays)
    for position in range(len(whole.graph.node[0].input)):
        (spoiled := copy.deepcopy(whole)).graph.node[0].input[position] = ""
        yield f"no input {position}", spoiled
    for position, attribute in enumerate(whole.graph.node[0].attribute):
        del (spoiled := copy.deepcopy(whole)).graph.node[0].attribute[position]
        yield f"no {attribute.name}", spoiled
        for value in spoiled_values(helper.get_attribute_value(attribute)):
            other = helper.make_attribute(attribute.name, value, attr_type=attribute.type)
            (spoiled := copy.deepcopy(whole)).graph.node[0].attribute[position].CopyFrom(other)
            yield f"{attribute.name} = {value}", spoiled


@pytest.mark.system
def test_the_examples_import_until_they_are_spoiled():
    examples = single_nodes()
    refused = [
        name for name, *each in examples if not imports(clave.parse_onnx, with_inputs(*each))
    ]
    assert len(refused) < len(examples) / 10, refused


@pytest.mark.system
@pytest.mark.parametrize("share", range(SHARES))
def test_no_error_is_unforeseen(share):
    found = [
        f"{name}, {change}: {error!r}"
        for name, model, arrays in single_nodes()[share::SHARES]
        for change, spoiled in spoiled_models(model, arrays)
        if (error := unforeseen(clave.parse_onnx, spoiled))
    ]
    assert not found, "\n".join(found)
