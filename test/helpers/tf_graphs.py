"""Writing small GraphDefs as text, without TensorFlow."""

import numpy as np

import clave

_TYPE_NAMES = {"float32": "FLOAT", "float64": "DOUBLE", "float16": "HALF"}


def tensorflow_node(name, op, *inputs, **attributes):
    fields = [f'input: "{each}"' for each in inputs]
    fields += [f'attr {{ key: "{key}" value {{ {text} }} }}' for key, text in attributes.items()]
    return f'node {{ name: "{name}" op: "{op}" {" ".join(fields)} }}'


def placeholder(name, array):
    kind = _TYPE_NAMES.get(array.dtype.name, array.dtype.name.upper())
    return tensorflow_node(name, "Placeholder", dtype=f"type: DT_{kind}")


def attribute_text(value):
    if isinstance(value, list):
        return f"list {{ i: {value} }}"
    if isinstance(value, str):
        return f's: "{value}"'
    return {bool: "b", int: "i", float: "f"}[type(value)] + f": {str(value).lower()}"


def run_graph(folder, nodes, inputs, outputs=("y",), target="ref"):
    """`nodes` is their text, and `inputs` holds an array for each placeholder."""
    path = folder / "graph.pbtxt"
    path.write_text("".join(placeholder(*item) for item in inputs.items()) + nodes)
    return clave.InferenceSession(path, target, outputs=outputs).run(None, inputs)


def run_node(folder, op, *inputs, outputs=1, target="ref", **attributes):
    """Takes attributes as plain values."""
    arrays = {f"x{n}": np.asarray(x) for n, x in enumerate(inputs)}
    texts = {name: attribute_text(value) for name, value in attributes.items()}
    names = [f"y:{n}" for n in range(outputs)]
    return run_graph(folder, tensorflow_node("y", op, *arrays, **texts), arrays, names, target)
