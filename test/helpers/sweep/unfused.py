"""Judging an operator that onnxruntime runs only on a GPU, by the graph that it stands for."""

import dataclasses

import onnx
import onnx.parser


def judged_by(case, text):
    """`text` has nodes in ONNX's syntax, from the case's inputs `x0`... to its outputs `y0`..."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    del model.graph.node[:]
    model.graph.node.extend(onnx.parser.parse_graph(f"unfused () => () {{ {text} }}").node)
    case.expected = dataclasses.replace(case, model=model).expected
    return case


def ints(name, *values):
    """The text of a constant."""
    return f"{name} = Constant<value = int64[{len(values)}] {{{', '.join(map(str, values))}}}>()\n"


def listed(attributes):
    """The text of those that are not None."""
    given = (f"{name} = {value!r}" for name, value in attributes.items() if value is not None)
    return ", ".join(given).replace("'", '"')


def floats(name, array):
    values = ", ".join(f"{value:.9f}" for value in array.flat)
    return f"{name} = Constant<value = float{list(array.shape)} {{{values}}}>()\n"
