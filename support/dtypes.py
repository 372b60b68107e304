"""Element types, and the shape and type of a tensor."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, Self

import numpy as np
import numpy.typing as npt

from .sizes import Size, bound, is_open, maximum, typical_shape

Array = npt.NDArray[Any]
Shape = tuple[Size, ...]


class FloatLimits(NamedTuple):
    epsilon: float
    smallest_normal: float
    largest: float


class DType(StrEnum):
    """An element type. Its value is its spelling in IR, and its name is NumPy's."""

    BOOL = "i1"
    INT8 = "i8"
    INT16 = "i16"
    INT32 = "i32"
    INT64 = "i64"
    UINT8 = "ui8"
    UINT16 = "ui16"
    UINT32 = "ui32"
    UINT64 = "ui64"
    FLOAT16 = "f16"
    BFLOAT16 = "bf16"
    FLOAT32 = "f32"
    FLOAT64 = "f64"
    INT2 = "i2"
    INT4 = "i4"
    UINT2 = "ui2"
    UINT4 = "ui4"
    FLOAT4_E2M1FN = "f4E2M1FN"
    FLOAT8_E4M3FN = "f8E4M3FN"
    FLOAT8_E4M3FNUZ = "f8E4M3FNUZ"
    FLOAT8_E5M2 = "f8E5M2"
    FLOAT8_E5M2FNUZ = "f8E5M2FNUZ"
    FLOAT8_E8M0FNU = "f8E8M0FNU"

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> Self:
        """Raises KeyError for a NumPy type that has no counterpart."""
        return cls[dtype.name.upper()]

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        return np.dtype(getattr(self._library, self.name.lower()))

    @cached_property
    def bits(self) -> int:
        return int(re.findall(r"\d+", self)[0])

    @property
    def itemsize(self) -> int:
        """An element takes at least a byte."""
        return max(self.bits // 8, 1)

    @property
    def is_float(self) -> bool:
        return "f" in self

    @property
    def is_half(self) -> bool:
        return self.is_float and self.bits == 16

    @property
    def is_integer(self) -> bool:
        return not self.is_float and self is not DType.BOOL

    @property
    def is_unsigned(self) -> bool:
        return self.startswith("u")

    @property
    def is_storage(self) -> bool:
        """Whether it is too narrow for arithmetic, and is only moved and cast."""
        return 1 < self.bits < (16 if self.is_float else 8)

    @cached_property
    def widened(self) -> "DType":
        """The type in which values of this one are computed."""
        if not (self.is_half or self.is_storage):
            return self
        return DType.FLOAT32 if self.is_float else DType.UINT8 if self.is_unsigned else DType.INT8

    @property
    def limits(self) -> FloatLimits:
        """For a floating-point type."""
        info = self._library.finfo(self.numpy)
        return FloatLimits(float(info.eps), float(info.tiny), float(info.max))

    @property
    def lowest(self) -> float:
        if self.is_integer:
            return 0 if self.is_unsigned else -(1 << self.bits - 1)
        return -math.inf if self.is_float else False

    @property
    def highest(self) -> float:
        if self.is_integer:
            return (1 << self.bits - (not self.is_unsigned)) - 1
        return math.inf if self.is_float else True

    @property
    def _library(self) -> Any:
        """ml_dtypes can take over a second to load, so only its own types load it."""
        return import_module("ml_dtypes") if self.is_storage or self is DType.BFLOAT16 else np


@dataclass(frozen=True)
class TensorSpec:
    """The shape and element type of a tensor."""

    shape: Shape
    dtype: DType

    @classmethod
    def of(cls, array: Array) -> Self:
        return cls(array.shape, DType.of(array.dtype))

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def room(self) -> int:
        """Bytes. An empty axis counts as 1, since a kernel may read what it then masks off."""
        return math.prod(maximum(size, 1) for size in self.shape) * self.dtype.itemsize

    @property
    def is_open(self) -> bool:
        """Whether a size is not known until a run."""
        return is_open(self.shape)

    @property
    def typical(self) -> "TensorSpec":
        """With each open size at the value that it is most like."""
        return self.with_shape(typical_shape(self.shape)) if self.is_open else self

    def bound(self, values: Mapping[str, Size]) -> "TensorSpec":
        """With values for some symbols, by name."""
        return self.with_shape([bound(size, values) for size in self.shape])

    def with_shape(self, shape: Shape | list[int]) -> "TensorSpec":
        return TensorSpec(tuple(shape), self.dtype)

    def __str__(self) -> str:
        return f"{self.dtype.name.lower()}{list(self.shape)}"


def as_bytes(array: Array) -> Array:
    """A view if the array is contiguous. The buffer protocol has no name for bfloat16."""
    return array.ravel().view(np.uint8)
