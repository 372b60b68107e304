"""Ops that compute each element from the elements at the same position in their operands."""

import math
from collections.abc import Callable
from typing import ClassVar, Literal, TypeVar

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ..definition import (
    op_definition,
    op_fields,
    operand_field,
    require,
    setting_field,
)
from ..types import dtype_of, shape_of
from .base import GraphOp, require_same_dtype

ANY = tuple(dtype for dtype in DType if not dtype.is_storage)
FLOATS = tuple(dtype for dtype in ANY if dtype.is_float)
NUMBERS = tuple(dtype for dtype in ANY if dtype is not DType.BOOL)
BITS = tuple(dtype for dtype in ANY if not dtype.is_float)
INTEGERS = tuple(dtype for dtype in ANY if dtype.is_integer)


class ElementwiseOp(GraphOp):
    """All operands have the result's shape: broadcasts are separate ops."""

    DTYPES: ClassVar[tuple[DType, ...]] = ANY

    def infer(self) -> TensorSpec:
        dtype = require_same_dtype(*self.operands)
        if dtype not in self.DTYPES:
            require(False, f"the element type should be {', '.join(self.DTYPES)}, not {dtype}")
        return TensorSpec(self.common_shape(), dtype)

    def common_shape(self) -> Shape:
        first, *others = (shape_of(operand) for operand in self.operands)
        for other in others:
            if other != first:
                require(False, f"shapes {list(first)} and {list(other)} differ: broadcast one")
        return first


@op_fields
class UnaryOp(ElementwiseOp):
    input: SSAValue = operand_field()


@op_fields
class BinaryOp(ElementwiseOp):
    lhs: SSAValue = operand_field()
    rhs: SSAValue = operand_field()


def erf(x: Array) -> Array:
    return np.vectorize(math.erf, otypes=[x.dtype])(x)


def _rsqrt(x: Array) -> Array:
    return 1 / np.sqrt(x)


def _sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def _relu(x: Array) -> Array:
    return np.where(x < 0, 0, x)


def _divide(a: Array, b: Array) -> Array:
    return a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return np.power(a, b)
    return np.where((b < 0) & (np.abs(a) != 1), 0, np.power(a, np.where(b < 0, b & 1, b)))


ElementwiseT = TypeVar("ElementwiseT", bound=ElementwiseOp)


def _row(
    name: str, compute: Callable[..., Array], dtypes: tuple[DType, ...]
) -> Callable[[type[ElementwiseT]], type[ElementwiseT]]:
    """Declares a row of the table below."""

    def define(cls: type[ElementwiseT]) -> type[ElementwiseT]:
        cls.name, cls.DTYPES = f"graph.{name}", dtypes
        setattr(cls, "compute", staticmethod(compute))  # noqa: B010
        return op_definition(cls)

    return define


@_row("identity", np.asarray, tuple(DType))
class IdentityOp(UnaryOp):
    """The input, unchanged. Lowering puts one after a view to have it stored: fusion repeats a view
    in each reader, but counts this as work, which is done once."""


@_row("abs", np.abs, NUMBERS)
class AbsOp(UnaryOp):
    """The magnitude."""


@_row("neg", np.negative, NUMBERS)
class NegOp(UnaryOp):
    """The negation."""


@_row("sign", np.sign, NUMBERS)
class SignOp(UnaryOp):
    """-1, 0 or 1. NaN stays NaN."""


@_row("relu", _relu, NUMBERS)
class ReluOp(UnaryOp):
    """0 in place of negative values. NaN stays NaN."""


@_row("not", np.invert, BITS)
class NotOp(UnaryOp):
    """Every bit flipped."""


@_row("floor", np.floor, FLOATS)
class FloorOp(UnaryOp):
    """Rounds down."""


@_row("ceil", np.ceil, FLOATS)
class CeilOp(UnaryOp):
    """Rounds up."""


@_row("round", np.rint, FLOATS)
class RoundOp(UnaryOp):
    """Rounds to the nearest integer, and ties to the even one."""


@_row("sqrt", np.sqrt, FLOATS)
class SqrtOp(UnaryOp):
    """The square root."""


@_row("rsqrt", _rsqrt, FLOATS)
class RsqrtOp(UnaryOp):
    """1 / sqrt(x)."""


@_row("exp", np.exp, FLOATS)
class ExpOp(UnaryOp):
    """e to the power of x."""


@_row("expm1", np.expm1, FLOATS)
class Expm1Op(UnaryOp):
    """exp(x) - 1, accurate near 0."""


@_row("log", np.log, FLOATS)
class LogOp(UnaryOp):
    """The natural logarithm."""


@_row("log1p", np.log1p, FLOATS)
class Log1pOp(UnaryOp):
    """log(1 + x), accurate near 0."""


@_row("sin", np.sin, FLOATS)
class SinOp(UnaryOp):
    """The sine."""


@_row("cos", np.cos, FLOATS)
class CosOp(UnaryOp):
    """The cosine."""


@_row("tan", np.tan, FLOATS)
class TanOp(UnaryOp):
    """The tangent."""


@_row("asin", np.asin, FLOATS)
class AsinOp(UnaryOp):
    """The inverse sine."""


@_row("acos", np.acos, FLOATS)
class AcosOp(UnaryOp):
    """The inverse cosine."""


@_row("atan", np.atan, FLOATS)
class AtanOp(UnaryOp):
    """The inverse tangent."""


@_row("sinh", np.sinh, FLOATS)
class SinhOp(UnaryOp):
    """The hyperbolic sine."""


@_row("cosh", np.cosh, FLOATS)
class CoshOp(UnaryOp):
    """The hyperbolic cosine."""


@_row("asinh", np.asinh, FLOATS)
class AsinhOp(UnaryOp):
    """The inverse hyperbolic sine."""


@_row("acosh", np.acosh, FLOATS)
class AcoshOp(UnaryOp):
    """The inverse hyperbolic cosine."""


@_row("atanh", np.atanh, FLOATS)
class AtanhOp(UnaryOp):
    """The inverse hyperbolic tangent."""


@_row("tanh", np.tanh, FLOATS)
class TanhOp(UnaryOp):
    """The hyperbolic tangent."""


@_row("sigmoid", _sigmoid, FLOATS)
class SigmoidOp(UnaryOp):
    """1 / (1 + exp(-x))."""


@_row("erf", erf, FLOATS)
class ErfOp(UnaryOp):
    """The error function."""


@_row("add", np.add, NUMBERS)
class AddOp(BinaryOp):
    """The sum. Integers wrap around."""


@_row("sub", np.subtract, NUMBERS)
class SubOp(BinaryOp):
    """The difference."""


@_row("mul", np.multiply, NUMBERS)
class MulOp(BinaryOp):
    """The product."""


@_row("div", _divide, NUMBERS)
class DivOp(BinaryOp):
    """The quotient. Integers round towards zero, and give 0 for a divisor of 0."""


@_row("rem", np.fmod, NUMBERS)
class RemOp(BinaryOp):
    """The remainder of a division that rounds towards zero: it has the sign of `lhs`."""


@_row("pow", _power, NUMBERS)
class PowOp(BinaryOp):
    """`lhs` to the power of `rhs`. Integers round towards zero."""


@_row("max", np.maximum, ANY)
class MaxOp(BinaryOp):
    """The larger operand, or NaN if either is NaN."""


@_row("min", np.minimum, ANY)
class MinOp(BinaryOp):
    """The smaller operand, or NaN if either is NaN."""


@_row("and", np.bitwise_and, BITS)
class AndOp(BinaryOp):
    """The bits set in both operands."""


@_row("or", np.bitwise_or, BITS)
class OrOp(BinaryOp):
    """The bits set in either operand."""


@_row("xor", np.bitwise_xor, BITS)
class XorOp(BinaryOp):
    """The bits set in exactly one operand."""


@_row("shl", np.left_shift, INTEGERS)
class ShlOp(BinaryOp):
    """`lhs` shifted left. A negative or too large `rhs` shifts every bit out."""


@_row("shr", np.right_shift, INTEGERS)
class ShrOp(BinaryOp):
    """`lhs` shifted right, keeping its sign. A negative or too large `rhs` shifts every bit out."""


Comparison = Literal["eq", "ne", "lt", "le", "gt", "ge"]


@op_definition
class CompareOp(BinaryOp):
    """Whether the comparison holds. With a NaN, only `ne` does."""

    name = "graph.compare"
    kind: Comparison = setting_field(leading=True)

    def infer(self) -> TensorSpec:
        return TensorSpec(super().infer().shape, DType.BOOL)

    def compute(self, lhs: Array, rhs: Array) -> Array:
        return getattr(lhs, f"__{self.kind}__")(rhs)


@op_definition
class SelectOp(ElementwiseOp):
    """`on_true` where `condition` holds, and `on_false` elsewhere."""

    name = "graph.select"
    condition: SSAValue = operand_field()
    on_true: SSAValue = operand_field()
    on_false: SSAValue = operand_field()

    def infer(self) -> TensorSpec:
        require(dtype_of(self.condition) is DType.BOOL, "the condition should have type i1")
        return TensorSpec(self.common_shape(), require_same_dtype(self.on_true, self.on_false))

    def compute(self, condition: Array, on_true: Array, on_false: Array) -> Array:
        return np.where(condition, on_true, on_false)


@op_definition
class CastOp(UnaryOp):
    """Converts to the result's element type. Floats round towards zero on the way to integers."""

    name = "graph.cast"
    dtype: DType = setting_field(from_type=dtype_of)

    def infer(self) -> TensorSpec:
        require(self.dtype is not DType.FLOAT8_E8M0FNU, "round first, and use graph.bitcast")
        return TensorSpec(shape_of(self.input), self.dtype)

    def compute(self, x: Array) -> Array:
        if self.dtype.is_storage:
            x = x.astype(np.float32 if self.dtype.is_float else np.int32)
        return x.astype(self.dtype.numpy)


@op_definition
class BitcastOp(UnaryOp):
    """The same bits, read as the result's element type."""

    name = "graph.bitcast"
    MOVES_DATA = True
    dtype: DType = setting_field(from_type=dtype_of)

    def infer(self) -> TensorSpec:
        bits = {
            8 if dtype is DType.BOOL else dtype.bits for dtype in (dtype_of(self.input), self.dtype)
        }
        require(len(bits) == 1, "the types should have the same number of bits")
        return TensorSpec(shape_of(self.input), self.dtype)

    def compute(self, x: Array) -> Array:
        return x.view(np.uint8) != 0 if self.dtype is DType.BOOL else x.view(self.dtype.numpy)
