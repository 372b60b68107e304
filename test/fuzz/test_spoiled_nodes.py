"""An ONNX node with one thing wrong: it imports, or is refused by a check.

Random damage seldom reaches a given rank or attribute of a given operator. This reaches them all.
"""

import copy
import traceback
import warnings
from itertools import product

import numpy as np
import pytest
from conformance import cases, plain
from onnx import AttributeProto, helper, numpy_helper
from sweep.onnx_generators import SWEEP

import clave

SHARES, DRAWS = 4, 3
MOST_STORED = 50


def examples():
    """Each with its name and its inputs: ONNX's node cases, and the sweep's for other domains."""
    for name, case in cases().items():
        names = (x.name for x in case.model.graph.input)
        yield name, case.model, dict(zip(names, plain(case.data_sets[0][0])))
    for operator, seed in product([x for x in SWEEP.generators if "." in x], range(DRAWS)):
        case = SWEEP.case(operator, seed)
        stored = {x.name: numpy_helper.to_array(x) for x in case.model.graph.initializer}
        yield f"{operator} of seed {seed}", case.model, case.feed | stored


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


def spoiled_arrays(array):
    shape = array.shape
    emptied = ((*shape[:axis], 0, *shape[axis + 1 :]) for axis in range(len(shape)))
    for other in {(), shape[:1], shape[1:], shape[:-1], (*shape, 2), *emptied} - {shape}:
        yield np.resize(array, other)
    if array.dtype.kind in "fi" and array.size < MOST_STORED:
        yield from (np.full_like(array, value) for value in (0, -1))


def spoiled_values(attribute):
    value = helper.get_attribute_value(attribute)
    match attribute.type:
        case AttributeProto.INT:
            return [0, -1, 99]
        case AttributeProto.FLOAT:
            return [0.0, -1.0, np.inf, np.nan]
        case AttributeProto.STRING:
            return [b""]
        case AttributeProto.INTS | AttributeProto.FLOATS:
            return [[], value[1:], value * 2, [0 * x for x in value], [0 * x - 1 for x in value]]
        case AttributeProto.STRINGS:
            return [[], value[1:], value * 2]
    return []


def with_inputs(model, arrays):
    """Small ones are stored, but for the first, so that their values can decide shapes."""
    model = copy.deepcopy(model)
    graph = model.graph
    del graph.input[:], graph.initializer[:]
    for name, array in arrays.items():
        if name not in graph.node[0].input[:1] and array.size < MOST_STORED:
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
        for value in spoiled_values(attribute):
            other = helper.make_attribute(attribute.name, value, attr_type=attribute.type)
            (spoiled := copy.deepcopy(whole)).graph.node[0].attribute[position].CopyFrom(other)
            yield f"{attribute.name} = {value}", spoiled


def was_checked(error):
    """Python's and NumPy's own messages, as on too few values to unpack, tell a user nothing."""
    if type(cause := error.__cause__) is not ValueError:
        return True
    origin = traceback.extract_tb(cause.__traceback__)[-1]
    return origin.line.startswith("raise") and "site-packages" not in origin.filename


def unforeseen(model):
    try:
        with warnings.catch_warnings(action="ignore"):
            clave.parse_onnx(model)
    except clave.Error as error:
        return None if was_checked(error) else error.__cause__
    except Exception as error:
        return error
    return None


@pytest.mark.system
@pytest.mark.parametrize("share", range(SHARES))
def test_no_error_is_unforeseen(share):
    found = [
        f"{name}, {change}: {error!r}"
        for name, model, arrays in single_nodes()[share::SHARES]
        for change, spoiled in spoiled_models(model, arrays)
        if (error := unforeseen(spoiled))
    ]
    assert not found, "\n".join(found)
