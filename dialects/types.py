"""Between xDSL's builtin types and Clave's `DType` and `TensorSpec`."""

from functools import lru_cache
from typing import cast

from xdsl.dialects import builtin
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerType,
    MemRefType,
    NoneAttr,
    Signedness,
    TensorType,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ..support.dtypes import DType, Shape, TensorSpec
from ..support.limits import checked_spec
from ..support.sizes import Dim
from .sizes import SizesAttr

ELEMENT_TYPES: dict[DType, Attribute] = {
    DType.BOOL: builtin.i1,
    DType.FLOAT16: builtin.f16,
    DType.BFLOAT16: builtin.bf16,
    DType.FLOAT32: builtin.f32,
    DType.FLOAT64: builtin.f64,
    **{dtype: getattr(builtin, dtype) for dtype in DType if dtype.is_float and dtype.is_storage},
    **{
        dtype: IntegerType(
            dtype.bits, Signedness.UNSIGNED if dtype.is_unsigned else Signedness.SIGNLESS
        )
        for dtype in DType
        if dtype.is_integer
    },
}
_DTYPES = {element: dtype for dtype, element in ELEMENT_TYPES.items()}


def element_dtype(element: Attribute) -> DType:
    if (dtype := _DTYPES.get(element)) is None:
        raise VerifyException(f"{element} is not an element type; use one of {', '.join(DType)}")
    return dtype


@lru_cache(maxsize=4096)
def tensor_type(spec: TensorSpec) -> TensorType:
    return TensorType(ELEMENT_TYPES[spec.dtype], *_spelled(checked_spec(spec).shape))


def buffer_type(spec: TensorSpec) -> MemRefType:
    shape, sizes = _spelled(spec.shape)
    return MemRefType(ELEMENT_TYPES[spec.dtype], shape, memory_space=sizes)


def _spelled(shape: Shape) -> tuple[list[int], Attribute]:
    """The shape with `?` for each open size, and an attribute that lists those."""
    sizes = tuple(size for size in shape if isinstance(size, Dim))
    marked = [DYNAMIC_INDEX if isinstance(size, Dim) else size for size in shape]
    return marked, SizesAttr(sizes) if sizes else NoneAttr()


def open_sizes_of_type(type_: Attribute) -> Shape:
    """A tensor has them as its encoding, and a buffer as its memory space."""
    if isinstance(type_, TensorType | MemRefType):
        slot = type_.encoding if isinstance(type_, TensorType) else type_.memory_space
        return slot.data if isinstance(slot, SizesAttr) else ()
    return ()


def spec_of(value: SSAValue | Attribute) -> TensorSpec:
    """The shape and element type of a tensor or a buffer. All shapes are read through here."""
    type_ = value.type if isinstance(value, SSAValue) else value
    # Kept on the type, since hashing one for a cache costs as much as reading it.
    if (spec := vars(type_).get("_spec")) is None:
        spec = vars(type_)["_spec"] = _read_spec(type_)
    return spec


def _read_spec(type_: Attribute) -> TensorSpec:
    if type(type_) not in (TensorType, MemRefType):
        raise VerifyException(f"expected a tensor, not {type_}")
    shaped = cast(TensorType, type_)
    shape = shaped.get_shape()
    if shape and min(shape) < 0:
        sizes = open_sizes_of_type(type_)
        if sum(size < 0 for size in shape) != len(sizes):
            raise VerifyException(
                f"{type_} should have a fixed size on every axis, or #graph.sizes for each `?`"
            )
        remaining = iter(sizes)
        shape = tuple(next(remaining) if size < 0 else size for size in shape)
    return TensorSpec(shape, element_dtype(shaped.element_type))


def shape_of(value: SSAValue | Attribute) -> Shape:
    return spec_of(value).shape


def dtype_of(value: SSAValue | Attribute) -> DType:
    return spec_of(value).dtype
