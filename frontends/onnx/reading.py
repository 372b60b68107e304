"""Reading ONNX files, and the tensors and types in them."""

from pathlib import Path

import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, numpy_helper

from ...support.dtypes import Array, DType
from ...support.errors import ModelError


def read_model(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(path.read_bytes())
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except DecodeError:
        raise ModelError(f"{path} is truncated, damaged or not an ONNX model") from None
    if not model.HasField("graph") or not model.opset_import:
        raise ModelError(f"{path} is empty, truncated or not an ONNX model")
    try:
        onnx.load_external_data_for_model(model, str(path.parent))
    except (OSError, ValueError, onnx.checker.ValidationError) as error:
        raise ModelError(f"cannot read the external data of {path}: {error}") from None
    return model


def dtype_from_onnx(code: int) -> DType:
    try:
        return DType.of(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise ModelError(f"the element type {names.get(code, code)} is not supported") from None


def array_from_onnx(tensor: onnx.TensorProto) -> Array:
    dtype_from_onnx(tensor.data_type)
    if external_data_helper.uses_external_data(tensor):
        raise ModelError(f"tensor {tensor.name!r} is in an external file: pass the model's path")
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a size is negative")
        return numpy_helper.to_array(tensor)
    except (ValueError, TypeError) as error:
        raise ModelError(
            f"tensor {tensor.name!r} does not hold data of shape {list(tensor.dims)}: {error}"
        ) from None
