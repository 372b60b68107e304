"""onnxruntime's handle on a tensor."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from ...support.dtypes import Array, DType
from ...support.errors import InputError
from ..session.interface import Port

_ON_DEVICES = WeakValueDictionary[int, "OrtValue"]()
"""By address, the values that name a device, but whose pointers lead into the host's memory."""


class OrtValue:
    """Its elements are in the host's memory, whatever device it names."""

    def __init__(self, value: Array | list[Array] | None, device_type: str = "cpu") -> None:
        self.value, self._device = value, device_type.lower()

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Array, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> "OrtValue":
        """On the CPU it shares the array's memory. For another device it is a copy."""
        copy = None if device_type.lower() == "cpu" else True
        return cls(np.array(numpy_obj, order="C", copy=copy), device_type)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: Array, /, onnx_element_type: int
    ) -> "OrtValue":
        return cls(data.view(numpy_type(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: object = None,
    ) -> "OrtValue":
        return cls(np.zeros(shape, numpy_type(element_type)), device_type)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> "OrtValue":
        return cls(np.from_dlpack(data))

    def numpy(self) -> Array:
        if not isinstance(self.value, np.ndarray):
            raise InputError("this OrtValue holds no tensor")
        return self.value

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self.numpy().__dlpack_device__()

    def update_inplace(self, data: Any) -> None:
        own, new = self.numpy(), np.asarray(data)
        if (own.size, own.dtype) != (new.size, new.dtype):
            raise InputError(
                f"{new.dtype}{list(new.shape)} does not fill {own.dtype}{list(own.shape)}"
            )
        own[...] = new.reshape(own.shape)

    def data_ptr(self) -> int:
        if self._device != "cpu":
            _ON_DEVICES.setdefault(self.numpy().ctypes.data, self)
        return self.numpy().ctypes.data

    def device_name(self) -> str:
        return self._device

    def shape(self) -> Sequence[int]:
        return list(self.numpy().shape)

    def data_type(self) -> str:
        first = self.value[0] if isinstance(self.value, list) else self.numpy()
        return (
            Port(DType.of(first.dtype), None, self.is_tensor_sequence(), False).described("").type
        )

    def element_type(self) -> int:
        from onnx import helper

        return helper.np_dtype_to_tensor_dtype(self.numpy().dtype)

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self.value is not None

    def is_tensor(self) -> bool:
        return isinstance(self.value, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return isinstance(self.value, list)

    def is_sparse_tensor(self) -> bool:
        return False


def numpy_type(element_type: Any) -> np.dtype[Any]:
    """From NumPy's type, or ONNX's number for one."""
    if not isinstance(element_type, int):
        return np.dtype(element_type)
    from onnx import helper

    return helper.tensor_dtype_to_np_dtype(element_type)


def value_at(address: int, device_type: str, element_type: Any, shape: Sequence[int]) -> OrtValue:
    """A view of the caller's memory, which the caller keeps alive."""
    dtype, device = numpy_type(element_type), device_type.lower()
    if not (size := math.prod(shape) * dtype.itemsize):
        return OrtValue(np.zeros(shape, dtype), device)
    if device != "cpu" and address not in _ON_DEVICES:
        raise InputError(
            f"OpenCL cannot reach a pointer into {device_type} memory: bind on the cpu"
        )
    if not address:
        raise InputError("buffer_ptr is null")
    memory = (ctypes.c_char * size).from_address(address)
    return OrtValue(np.frombuffer(memoryview(memory), dtype).reshape(shape), device)
