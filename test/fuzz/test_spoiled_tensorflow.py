"""Each TensorFlow operator, with one input or attribute spoiled."""

import copy
from itertools import product

import numpy as np
import pytest
from spoiling import imports, spoiled_arrays, spoiled_values, unforeseen
from sweep.tf_cases import tensorflow
from sweep.tf_generators import SWEEP

import clave

DRAWS = 2


def examples():
    """The sweep's graphs that TensorFlow builds, each with its name and its outputs."""
    for operator, seed in product(SWEEP.generators, range(DRAWS)):
        case = SWEEP.case(operator, seed)
        case.has_shapes = True
        # Sizes and axes must be constants, or the import would stop before it looks at them.
        case.fed = [is_fed and x.dtype.kind == "f" for is_fed, x in zip(case.fed, case.inputs)]
        try:
            graph, outputs = case.graph_of(case.build)
        except (ValueError, TypeError):
            continue
        yield f"{operator} of seed {seed}", graph.as_graph_def(), outputs


def spoiled_attributes(name, attribute):
    tf, holder = tensorflow(), type(attribute)
    match attribute.WhichOneof("value"):
        case "tensor":
            arrays = spoiled_arrays(tf.make_ndarray(attribute.tensor))
            return [holder(tensor=tf.make_tensor_proto(array)) for array in arrays]
        case "shape" if name == "shape" and not attribute.shape.unknown_rank:
            arrays = spoiled_arrays(np.zeros([max(x.size, 1) for x in attribute.shape.dim], bool))
            return [holder(shape=tf.TensorShape(array.shape).as_proto()) for array in arrays]
        case "list":
            return [holder(list={"i": x}) for x in spoiled_values(list(attribute.list.i))]
        case "b" | "i" | "f" | "s" as field:
            return [holder(**{field: x}) for x in spoiled_values(getattr(attribute, field))]
    return []


def spoiled_graphs(graph):
    """An input's shape and a constant's value are attributes too."""
    for position, node in enumerate(graph.node):
        for name, attribute in sorted(node.attr.items()):
            for other in spoiled_attributes(name, attribute):
                (spoiled := copy.deepcopy(graph)).node[position].attr[name].CopyFrom(other)
                yield f"{name} of {node.name} as {' '.join(str(other).split())[:100]}", spoiled


@pytest.mark.system
def test_no_error_is_unforeseen(tmp_path):
    path, found, refused, graphs = tmp_path / "model.pb", [], [], list(examples())
    for name, graph, outputs in graphs:
        path.write_bytes(graph.SerializeToString())
        refused += [] if imports(clave.parse_tf, path, outputs=outputs) else [name]
        for change, spoiled in spoiled_graphs(graph):
            path.write_bytes(spoiled.SerializeToString())
            if error := unforeseen(clave.parse_tf, path, outputs=outputs):
                found.append(f"{name}, {change}: {error!r}")
    assert not found, "\n".join(found)
    assert len(refused) < len(graphs) / 20, refused
