"""If, Loop and Scan."""

import numpy as np
from onnx import helper

from ..onnx_cases import generator, int64, type_code

node = helper.make_node


def body(nodes, inputs, outputs):
    """Inputs and outputs hold a type and a shape by name."""

    def declared(values):
        return [helper.make_tensor_value_info(n, type_code(t), s) for n, (t, s) in values.items()]

    return helper.make_graph(nodes, "body", declared(inputs), declared(outputs))


@generator("If", weight=2)
def if_(d):
    """The branches may give different shapes."""
    x = d.array(d.shape(1))
    other = d.choice(node("Neg", ["x"], ["b"]), node("Concat", ["x", "x"], ["b"], axis=0))
    then = body([node("Mul", ["x", "x"], ["a"])], {}, {"a": ("f4", None)})
    otherwise = body([other], {}, {"b": ("f4", None)})
    nodes = [node("If", ["flag"], ["y"], then_branch=then, else_branch=otherwise)]
    return d.graph(nodes, {"flag": d.array(d.choice([], [1]), bool), "x": x}, ["y"])


@generator("Loop", weight=3)
def loop(d):
    """It ends by its count, by its condition, or by the earlier of them. Its state may grow."""
    has_count, has_condition = d.choice((True, False), (False, True), (True, True))
    shape, grows, stacks = d.choice([], [1]), d.chance(0.3), d.chance()
    nodes = [
        node("Less", ["step", "last"], ["again"])
        if has_condition
        else node("Identity", ["holds"], ["again"]),
        node("Concat", ["state", "x"], ["next"], axis=0)
        if grows
        else node("Add", ["state", "x"], ["next"]),
        node("Add", ["step", "last"], ["row"]),
    ]
    d.opset = max(d.opset, 9)  # for Less on integers
    inputs = {"step": ("i8", shape), "holds": ("?", shape), "state": ("f4", None)}
    outputs = {"again": ("?", None), "next": ("f4", None)} | (
        {"row": ("i8", shape)} if stacks else {}
    )
    given = {"x": d.array(d.shape(1, 2)), "last": int64(d.integer(0, 4))}
    given |= {"count": np.full(shape, d.integer(0, 4))} if has_count else {}
    given |= {"first": np.full(shape, d.chance(0.8))} if has_condition else {}
    arguments, results = (
        ["count" * has_count, "first" * has_condition, "x"],
        ["y", "rows"][: 1 + stacks],
    )
    return d.graph(
        [node("Loop", arguments, results, body=body(nodes, inputs, outputs))], given, results
    )


@generator("Scan", weight=3)
def scan(d):
    row, length = d.integers(d.integer(0, 2), 1, 3), d.integer(1, 4)
    nodes = [node("Sum", ["state", "a"], ["next"]), node("Mul", ["next", "b"], ["row"])]
    each = ("f4", row)
    graph = body(nodes, dict.fromkeys(["state", "a", "b"], each), {"next": each, "row": each})
    settings = {"body": graph, "num_scan_inputs": 2, "outputs": 2}
    directions = d.maybe(d.integers(2, 0, 1))
    if d.opset == 8:
        batch = d.integer(1, 3)
        lengths = d.maybe(d.array([batch], np.int64, 1, length), 0.7)
        state, (a, b) = d.array([batch, *row]), d.array([2, batch, length, *row])
        return d.node(lengths, state, a, b, directions=directions, **settings)
    *axes, stacked = (d.axis(len(row) + 1, negative=d.opset >= 11) for _ in range(3))
    axes = d.maybe(axes)
    a, b = (np.moveaxis(d.array([length, *row]), 0, axis).copy() for axis in axes or [0, 0])
    return d.node(
        *(d.array(row), a, b),
        scan_input_axes=axes,
        scan_input_directions=directions,
        scan_output_axes=d.maybe([stacked]),
        scan_output_directions=d.option([0], [1]),
        **settings,
    )
