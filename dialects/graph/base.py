"""What all graph ops share."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.sizes import Size, required, same_shape
from ..definition import Op, require
from ..types import dtype_of, spec_of, tensor_type

if TYPE_CHECKING:
    from .tensor import Tensor

Axes = tuple[int, ...]
Padding = tuple[tuple[Size, Size], ...]
"""How much to add before and after, on each axis."""


class GraphOp(Op):
    """A pure function from tensors to a tensor, with a type rule and a NumPy meaning."""

    MOVES_DATA: ClassVar[bool] = False
    """Whether the op only rearranges elements, and does no arithmetic on them."""

    result = result_def()
    traits = traits_def(Pure())

    def infer(self) -> TensorSpec:
        """Checks the operands and settings, and returns what the result must be.

        Write each comparison of sizes so that it must hold: where they are open, an importer
        narrows them until it does.
        """
        raise NotImplementedError

    @property
    def meaning(self) -> Callable[..., Array]:
        """`compute`, which each op defines with one array parameter for each operand."""
        return getattr(self, "compute")  # noqa: B009

    @property
    def spec(self) -> TensorSpec:
        return spec_of(self.result)

    def infer_types(self) -> Sequence[Attribute]:
        with required():
            spec = self.infer()
            if not all(size >= 0 for size in spec.shape):
                raise VerifyException(f"the result {spec} has a negative size")
        return [tensor_type(spec)]

    def evaluate(self, *operands: Array) -> Array:
        """The op's reference result. Half types are computed in float32, and rounded once."""
        if not self.MOVES_DATA:
            operands = tuple(
                x.astype(DType.of(x.dtype).widened.numpy, copy=False) for x in operands
            )
        with np.errstate(all="ignore"):
            return np.asarray(self.meaning(*operands)).astype(self.spec.dtype.numpy, copy=False)


class KernelOp(GraphOp):
    """A plug-in's op that needs loops of its own, and has a schedule for them."""

    READS_ONCE: ClassVar[bool] = False
    """Whether its kernel loads each element once, so that the work before it may run there too."""


class CompositeOp(GraphOp):
    """An op that can also be spelled with simpler ones."""

    ROUNDS_ONCE: ClassVar[bool] = False
    """Whether those round only its result, so that half operands need not be widened for them."""

    @property
    def decomposition(self) -> Callable[..., "Tensor"]:
        """`decompose`, which each composite defines with one `Tensor` for each operand."""
        return getattr(self, "decompose")  # noqa: B009


def is_padded(widths: tuple[Size, Size]) -> bool:
    """Whether anything may be added to an axis, or cut from it."""
    return not same_shape(widths, (0, 0))


def only_adds(padding: Padding) -> bool:
    return all(width >= 0 for widths in padding for width in widths)


def require_axes(axes: Sequence[int], rank: int) -> None:
    require(
        all(0 <= axis < rank for axis in axes) and list(axes) == sorted(set(axes)),
        f"axes {list(axes)} should be increasing, and below the rank {rank}",
    )


def require_same_dtype(*values: SSAValue) -> DType:
    dtypes = [dtype_of(value) for value in values]
    require(len(set(dtypes)) == 1, f"the operands mix the element types {', '.join(dtypes)}")
    return dtypes[0]


def product_dtype(lhs: SSAValue, rhs: SSAValue, integer: bool, widens: bool = False) -> DType:
    require(not widens or dtype_of(lhs).is_half, "with widens, the operands should be f16 or bf16")
    if integer:
        are_bytes = (dtype_of(lhs), dtype_of(rhs)) == (DType.UINT8, DType.INT8)
        require(are_bytes, "with integer, the operands should be ui8 and i8")
        return DType.INT32
    dtype = require_same_dtype(lhs, rhs)
    require(dtype is not DType.BOOL, "the operands should be numbers")
    return dtype.widened if widens else dtype


def summable(x: Array, integer: bool) -> Array:
    """Products of bytes add up exactly in float64, which BLAS takes."""
    return x.astype(np.float64) if integer else x


def require_float(value: SSAValue) -> TensorSpec:
    spec = spec_of(value)
    require(spec.dtype.is_float, f"the operand should be floating point, not {spec.dtype}")
    return spec


def without_axes(shape: Shape, axes: Sequence[int]) -> Shape:
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def inverse_permutation(permutation: Sequence[int]) -> Axes:
    return tuple(sorted(range(len(permutation)), key=permutation.__getitem__))
