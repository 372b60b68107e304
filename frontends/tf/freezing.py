"""SavedModels and Keras files as frozen graphs, through TensorFlow's own freezing."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from ...support.errors import ModelError
from ...support.model_folders import is_saved_model
from . import hdf5_check
from .schema import GraphDef, Message

_DEFAULT_SIGNATURE = "serving_default"


def frozen_graph(path: Path) -> Message:
    """Its inputs and outputs have the names that the signature or the Keras model gives them."""
    tf: Any = import_module("tensorflow")
    constants: Any = import_module("tensorflow.python.framework.convert_to_constants")
    if not path.exists():
        raise ModelError(f"cannot read {path}: No such file or directory")
    try:
        # The model owns the variables, and so has to outlive the freezing.
        _model, function = (_signature if is_saved_model(path) else _traced)(tf, path)
        frozen = constants.convert_variables_to_constants_v2(function, lower_control_flow=False)
    except ModelError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300]
        raise ModelError(f"TensorFlow cannot load and freeze {path}: {cause}") from None
    graph = GraphDef.FromString(frozen.graph.as_graph_def().SerializeToString())
    inputs = (spec.name for spec in tf.nest.flatten(function.structured_input_signature))
    names = zip([*frozen.inputs, *frozen.outputs], [*inputs, *sorted(function.structured_outputs)])
    _rename(graph, {tensor.op.name: name.removesuffix(":0") for tensor, name in names})
    ranks = {name: n for n, name in enumerate(function.structured_outputs)}

    def rank(node: Message) -> int:
        return ranks.get(node.name, -1)

    graph.node.sort(key=rank)  # outputs come in the order of their nodes
    return graph


def _signature(tf: Any, path: Path) -> tuple[Any, Any]:
    model = tf.saved_model.load(str(path if path.is_dir() else path.parent))
    names = [_DEFAULT_SIGNATURE] if _DEFAULT_SIGNATURE in model.signatures else [*model.signatures]
    if len(names) != 1:
        listed = ", ".join(names) or "none"
        raise ModelError(f"{path} has no signature {_DEFAULT_SIGNATURE!r}; it has {listed}")
    return model, model.signatures[names[0]]


def _traced(tf: Any, path: Path) -> tuple[Any, Any]:
    keras: Any = import_module("keras")
    if (backend := keras.backend.backend()) != "tensorflow":
        raise ModelError(
            f"Keras runs on {backend} here: set KERAS_BACKEND=tensorflow to load {path}"
        )
    if path.suffix.lower() != ".keras" and not hdf5_check.is_readable(path):
        raise ModelError(f"{path} is truncated, damaged or not an HDF5 file")
    model = keras.saving.load_model(path, compile=False)
    if not getattr(model, "inputs", None):
        raise ModelError(f"{path} does not state its inputs: call it, and export it with `export`")
    is_functional = not isinstance(model, keras.Sequential)
    names = model.output_names if is_functional else [x.name for x in model.layers[-1:]]

    def call(*arrays: Any) -> dict[str, Any]:
        inputs = keras.tree.pack_sequence_as(model.input, arrays) if is_functional else arrays[0]
        outputs = model(inputs, training=False)
        flat = keras.tree.flatten(outputs)
        if hasattr(outputs, "keys") and len(flat) == len(outputs):
            return dict(outputs)
        are_distinct = len(set(names)) == len(flat)
        return {names[n] if are_distinct else f"output_{n}": x for n, x in enumerate(flat)}

    specs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]
    return model, tf.function(call, autograph=False).get_concrete_function(*specs)


def _rename(graph: Message, names: Mapping[str, str]) -> None:
    """Other nodes that have those names make way."""
    if len(set(names.values())) < len(names):
        raise ModelError(f"the names of its inputs and outputs repeat: {', '.join(names.values())}")
    names = {name: f"{name}/inner" for name in names.values()} | dict(names)
    for node in graph.node:
        node.name = names.get(node.name, node.name)
        for position, edge in enumerate(node.input):
            source, colon, port = edge.removeprefix("^").partition(":")
            if source in names:
                node.input[position] = (
                    ("^" if edge.startswith("^") else "") + names[source] + colon + port
                )
