"""Small files that ask for far too much, and long ones that are within the limits."""

import numpy as np
from onnx import helper
from onnx_models import declare, make_graph, make_model, node

X, HUGE = np.ones(1, np.float32), np.array([1 << 24] * 2)


def on_x(*nodes, **constants):
    return make_model(list(nodes), {"x": X}, constants=constants)


def petabyte_initialiser():
    model = on_x(node("Add", ["x", "table"], ["y"]))
    model.graph.initializer.add(name="table", dims=HUGE, data_type=1, float_data=[1])
    return model


def petabyte_sparse():
    model = on_x(node("Add", ["x", "table"], ["y"]))
    values = helper.make_tensor("table", 1, [1], [1])
    indices = helper.make_tensor("at", 7, [1], [0])
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, HUGE.tolist()))
    return model


def nested_functions(depth, calls):
    """Each calls the next so many times."""
    model = on_x(node("F0", ["x"], ["y"], domain="own"))
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("own", 1)]
    for level in range(depth):
        op, domain = (f"F{level + 1}", "own") if level + 1 < depth else ("Neg", "")
        body = [node(op, [f"v{n}"], [f"v{n + 1}"], domain=domain) for n in range(calls)]
        function = helper.make_function("own", f"F{level}", ["v0"], [f"v{calls}"], body, opsets)
        model.functions.append(function)
    return model


def nested_branches(depth):
    inner = node("Neg", ["x"], ["v0"])
    for level in range(depth):
        taken = make_graph([inner], {}, inner.output)
        other = helper.make_graph([node("Abs", ["x"], ["z"])], "else", [], [declare("z", X)])
        inner = node("If", ["on"], [f"v{level + 1}"], then_branch=taken, else_branch=other)
    return make_model([inner], {"x": X, "on": np.array(True)}, inner.output)


def chain(count, ops=("Sin", "Add", "Transpose", "Relu", "Mul", "Identity", "Neg")):
    inputs = {"Add": ["x"], "Mul": ["half"]}
    nodes = [
        node(op := ops[n % len(ops)], [f"v{n}" if n else "x", *inputs.get(op, [])], [f"v{n + 1}"])
        for n in range(count)
    ]
    return make_model(nodes, {"x": np.ones((3, 3), "f")}, [f"v{count}"], {"half": np.float32(0.5)})


# With what its error says.
TOO_MUCH = {
    "input": (
        make_model([node("Neg", ["x"], ["y"])], {"x": X}, shapes={"x": [1 << 48]}),
        "GiB",
    ),
    "initialiser": (petabyte_initialiser(), "GiB"),
    "sparse": (petabyte_sparse(), "limit"),
    "fill": (on_x(node("ConstantOfShape", ["s"], ["y"]), s=HUGE), "GiB"),
    "expand": (on_x(node("Expand", ["x", "s"], ["y"]), s=HUGE), "GiB"),
    "tile": (on_x(node("Tile", ["x", "s"], ["y"]), s=[1 << 48]), "GiB"),
    "pad": (on_x(node("Pad", ["x", "s"], ["y"], mode="reflect"), s=[0, 1 << 48]), "limit"),
    "range": (on_x(node("Range", ["a", "b", "a"], ["y"]), a=1, b=1 << 48), "GiB"),
    "resize": (on_x(node("Resize", ["x", "", "s"], ["y"]), s=X * 2**48), "limit"),
    "axes": (on_x(node("Reshape", ["x", "s"], ["y"]), s=[1] * 33), "33 axes; the limit is 32"),
    "folding": (
        on_x(
            node("Range", ["a", "b", "a"], ["r"]),
            node("ReduceMin", ["r"], ["s"]),
            node("Reshape", ["x", "s"], ["y"]),
            a=1,
            b=1 << 32,
        ),
        "computed constant",
    ),
    "function bomb": (nested_functions(40, calls=2), "limit is 1,000,000"),
    "nested functions": (nested_functions(500, calls=1), "limit of 48 deep"),
}
