"""Reading ONNX files, and the tensors and types in them."""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper, helper, numpy_helper

from ...support.dtypes import Array, DType, TensorSpec
from ...support.errors import ModelError
from ...support.held_files import HeldFiles
from ...support.limits import checked_folding, checked_spec
from ...support.sizes import Dim
from ..converting import require_text
from ..input_shapes import Declaration
from ..pieces import Value
from .external_data import ExternalData


def read_model(path: Path) -> onnx.ModelProto:
    """External data stays in its files until a tensor is needed, so a model may pass 2 GB."""
    try:
        return decode_model(path.read_bytes(), str(path))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


def read_tensor(path: Path) -> tuple[str, Array]:
    """The name and the elements in a file of ONNX's test data."""
    try:
        tensor = onnx.TensorProto.FromString(path.read_bytes())
        return tensor.name, array_from_onnx(tensor, ExternalData(HeldFiles(path), [tensor]))
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except (DecodeError, ModelError):
        raise ModelError(f"{path} is truncated, damaged or not an ONNX tensor") from None


def decode_model(data: bytes, name: str) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(data)
    except DecodeError:
        raise ModelError(f"{name} is truncated, damaged or not an ONNX model") from None
    if not model.HasField("graph") or not model.opset_import:
        raise ModelError(f"{name} is empty, truncated or not an ONNX model")
    require_text(model, name)
    return model


def dtype_from_onnx(code: int) -> DType:
    try:
        return DType.of(helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        names = {number: name for name, number in onnx.TensorProto.DataType.items()}
        raise ModelError(f"the element type {names.get(code, code)} is not supported") from None


def declaration_of(info: onnx.ValueInfoProto) -> Declaration:
    type_, dtype = info.type, None
    if is_optional := type_.HasField("optional_type"):
        type_ = type_.optional_type.elem_type
    if is_sequence := type_.HasField("sequence_type"):
        type_ = type_.sequence_type.elem_type
    with suppress(ModelError):
        dtype = dtype_from_onnx(type_.tensor_type.elem_type)
    shape = [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in type_.tensor_type.shape.dim
    ]
    has_shape = type_.tensor_type.HasField("shape") and not is_sequence
    return Declaration(dtype, shape if has_shape else None, is_sequence, is_optional)


def type_of(value: Value) -> onnx.TypeProto:
    if isinstance(value, list):
        element = type_of(value[0]) if value else helper.make_tensor_type_proto(1, None)
        return helper.make_sequence_type_proto(element)
    if value is None:
        return onnx.TypeProto()
    code = helper.np_dtype_to_tensor_dtype(value.dtype.numpy)
    shape = [str(size) if isinstance(size, Dim) else size for size in value.shape]
    return helper.make_tensor_type_proto(code, shape)


def array_from_onnx(
    tensor: onnx.TensorProto | onnx.SparseTensorProto, external: ExternalData
) -> Array:
    stored = tensor.values if isinstance(tensor, onnx.SparseTensorProto) else tensor
    dtype = checked_spec(TensorSpec(tuple(tensor.dims), dtype_from_onnx(stored.data_type))).dtype
    try:
        if min(tensor.dims, default=0) < 0:
            raise ValueError("a size is negative")
        if isinstance(tensor, onnx.SparseTensorProto):
            return _densified(tensor, external)
        if not external_data_helper.uses_external_data(tensor):
            return numpy_helper.to_array(tensor)
        bits = math.prod(tensor.dims) * (dtype.bits if dtype.is_storage else 8 * dtype.itemsize)
        data = external.read(tensor, -(-bits // 8))
        if not dtype.is_storage:
            return np.require(data.view(dtype.numpy), requirements="A").reshape(tensor.dims)
        packed = onnx.TensorProto(
            dims=tensor.dims, data_type=tensor.data_type, raw_data=data.tobytes()
        )
        return numpy_helper.to_array(packed)
    except (ValueError, TypeError, IndexError) as error:
        raise ModelError(
            f"tensor {stored.name!r} does not hold data of shape {list(tensor.dims)}: {error}"
        ) from None


def _densified(tensor: onnx.SparseTensorProto, external: ExternalData) -> Array:
    values, places = (array_from_onnx(part, external) for part in (tensor.values, tensor.indices))
    checked_folding(math.prod(tensor.dims))
    dense = np.zeros(tuple(tensor.dims), values.dtype)
    dense[np.unravel_index(places, dense.shape) if places.ndim == 1 else tuple(places.T)] = values
    return dense
