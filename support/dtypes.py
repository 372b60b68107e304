"""Element types, and the shape and type of a tensor."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Self, cast

import ml_dtypes
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Shape = tuple[int, ...]


class FloatLimits(NamedTuple):
    epsilon: float
    smallest_normal: float
    largest: float


class DType(StrEnum):
    """An element type. Its value is its spelling in IR."""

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

    @classmethod
    def of(cls, dtype: np.dtype[Any]) -> Self:
        """Raises KeyError for a NumPy type that has no counterpart."""
        return cls[dtype.name.upper()]

    @property
    def numpy(self) -> np.dtype[Any]:
        return _NUMPY[self]

    @property
    def itemsize(self) -> int:
        return self.numpy.itemsize

    @property
    def is_float(self) -> bool:
        return "f" in self

    @property
    def is_half(self) -> bool:
        return self in (DType.FLOAT16, DType.BFLOAT16)

    @property
    def is_integer(self) -> bool:
        return self.numpy.kind in "iu"

    @property
    def is_unsigned(self) -> bool:
        return self.numpy.kind == "u"

    @property
    def widened(self) -> "DType":
        """The type in which arithmetic on this one is done."""
        return DType.FLOAT32 if self.is_half else self

    @property
    def limits(self) -> FloatLimits:
        """For a floating-point type."""
        info: Any = cast(Any, ml_dtypes).finfo(self.numpy)
        return FloatLimits(float(info.eps), float(info.tiny), float(info.max))

    @property
    def lowest(self) -> float:
        if self.is_integer:
            return int(np.iinfo(self.numpy).min)
        return -math.inf if self.is_float else False

    @property
    def highest(self) -> float:
        if self.is_integer:
            return int(np.iinfo(self.numpy).max)
        return math.inf if self.is_float else True


_NUMPY: dict[DType, np.dtype[Any]] = {
    dtype: np.dtype(ml_dtypes.bfloat16 if dtype is DType.BFLOAT16 else dtype.name.lower())
    for dtype in DType
}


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

    def with_shape(self, shape: Shape | list[int]) -> "TensorSpec":
        return TensorSpec(tuple(shape), self.dtype)

    def __str__(self) -> str:
        return f"{self.dtype.numpy.name}{list(self.shape)}"
