"""Reading GraphDef files, and the tensors and types in them."""

from importlib.util import find_spec
from pathlib import Path

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import DecodeError

from ...support.dtypes import Array, DType, TensorSpec
from ...support.errors import ModelError
from ...support.limits import checked_folding, checked_spec
from ...support.model_folders import is_saved_model
from ..converting import require_text
from .freezing import frozen_graph
from .schema import DATA_TYPES, REFERENCE_OFFSET, GraphDef, Message

_ALIASES = {"FLOAT": "FLOAT32", "DOUBLE": "FLOAT64", "HALF": "FLOAT16"}
_KERAS = ".keras", ".h5", ".hdf5"

_FREEZE = """
  frozen = convert_variables_to_constants_v2(function)
  tf.io.write_graph(frozen.graph, ".", "frozen.pb", as_text=False)"""
_IMPORTS = """
  import tensorflow as tf
  from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2"""


def read_graph(path: Path) -> Message:
    needs_freezing = is_saved_model(path) or path.suffix.lower() in _KERAS
    if needs_freezing and find_spec("tensorflow"):
        return frozen_graph(path)
    _refuse_other_formats(path)
    try:
        data = path.read_bytes()
        if path.suffix.lower() == ".pbtxt":
            graph = text_format.Parse(
                data.decode("utf-8-sig"), GraphDef(), allow_unknown_field=True
            )
        else:
            graph = GraphDef.FromString(data)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except (text_format.ParseError, UnicodeError, RecursionError) as error:
        raise ModelError(f"{path} is not a GraphDef in text form: {str(error)[:200]}") from None
    except DecodeError:
        raise ModelError(f"{path} is truncated, damaged or not a binary GraphDef") from None
    if not graph.node:
        raise ModelError(f"{path} is empty, or not a frozen TensorFlow graph")
    require_text(graph, str(path))
    return graph


def _refuse_other_formats(path: Path) -> None:
    suffix = path.suffix.lower()
    if is_saved_model(path):
        folder = str(path if path.is_dir() else path.parent)
        load = f"""
  model = tf.saved_model.load({folder!r})
  function = model.signatures["serving_default"]"""
        raise ModelError(f"{path} is a SavedModel. Freeze it with:{_IMPORTS}{load}{_FREEZE}")
    if suffix in _KERAS:
        load = f"""
  model = tf.keras.models.load_model({str(path)!r})
  specs = [tf.TensorSpec(x.shape, x.dtype, x.name) for x in model.inputs]
  traced = tf.function(lambda *xs: model(xs if xs[1:] else xs[0]))
  function = traced.get_concrete_function(*specs)"""
        raise ModelError(f"{path} is a Keras model. Freeze it with:{_IMPORTS}{load}{_FREEZE}")
    if suffix == ".tflite":
        raise ModelError(
            f"{path} is a TFLite model. Convert it to ONNX with:\n"
            "  pip install tf2onnx tensorflow\n"
            f'  python -m tf2onnx.convert --tflite "{path}" --output model.onnx'
        )


def dtype_from_tf(code: int) -> DType:
    name = dict(enumerate(DATA_TYPES.split())).get(code % REFERENCE_OFFSET, str(code))
    if (dtype := DType.__members__.get(_ALIASES.get(name, name))) is None:
        raise ModelError(f"the element type {name} is not supported")
    return dtype


def array_from_tf(tensor: Message) -> Array:
    """A list of values may be short: its last value then fills the rest."""
    dtype, shape = dtype_from_tf(tensor.dtype), [dim.size for dim in tensor.tensor_shape.dim]
    if min(shape, default=0) < 0:
        raise ModelError("a size is negative")
    size = checked_spec(TensorSpec(tuple(shape), dtype)).size
    if content := tensor.tensor_content:
        if len(content) != size * dtype.itemsize:
            raise ModelError(f"{len(content)} bytes do not fill a {dtype} tensor of shape {shape}")
        return np.frombuffer(content, dtype.numpy).reshape(shape)
    listed = next((v for field, v in tensor.ListFields() if field.name.endswith("_val")), [0])
    values = np.array(listed, np.uint16 if dtype.is_half else dtype.numpy).view(dtype.numpy)
    if len(values) == 1:
        return np.broadcast_to(values.reshape(()), shape)
    if len(values) > size:
        raise ModelError(f"{len(values)} values are too many for the shape {shape}")
    return np.pad(values, (0, checked_folding(size) - len(values)), "edge").reshape(shape)
