"""Scalars and vectors in a kernel, with Python's operators."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from xdsl.ir import BlockArgument, SSAValue

from ...dialects import graph, kernel
from ...support.dtypes import DType

if TYPE_CHECKING:
    from .builder import KernelBuilder

Operand: TypeAlias = "Value | float"


@dataclass(frozen=True)
class Value:
    """Numbers take the other operand's type, and scalars are splatted to meet vectors."""

    builder: KernelBuilder
    ssa: SSAValue
    dtype: DType
    width: int

    def apply(self, operation: str, *others: Operand) -> Value:
        """One of `kernel.ARITHMETIC`."""
        if self.dtype is DType.FLOAT32 and (own := self.builder.functions.get(operation)):
            return own(self)
        operands = [value.ssa for value in self._matched(*others)]
        return self.builder.pure(kernel.ARITHMETIC[operation], tuple(operands))

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("sub", other)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("mul", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("div", other)

    def __rtruediv__(self, other: float) -> Value:
        return self.like(other) / self

    def __and__(self, other: Operand) -> Value:
        return self.apply("and", other)

    def __or__(self, other: Operand) -> Value:
        return self.apply("or", other)

    def __xor__(self, other: Operand) -> Value:
        return self.apply("xor", other)

    def __neg__(self) -> Value:
        return self.apply("neg")

    def __invert__(self) -> Value:
        return self.apply("not")

    def __lt__(self, other: Operand) -> Value:
        return self.compare("lt", other)

    def __gt__(self, other: Operand) -> Value:
        return self.compare("gt", other)

    def compare(self, kind: graph.Comparison, other: Operand) -> Value:
        lhs, rhs = self._matched(other)
        if self.dtype is DType.BOOL:
            lhs, rhs = lhs.cast(DType.INT32), rhs.cast(DType.INT32)
        return self.builder.pure(kernel.CompareOp, kind, lhs.ssa, rhs.ssa)

    def is_nan(self) -> Value:
        return self.compare("ne", self)

    def select(self, on_true: Value, on_false: Operand) -> Value:
        """`on_true` where this holds, and `on_false` elsewhere."""
        chosen, other = on_true.splat(max(self.width, on_true.width))._matched(on_false)
        return self.builder.pure(kernel.SelectOp, self._unshared().ssa, chosen.ssa, other.ssa)

    def _unshared(self) -> Value:
        """The same condition, but a test for a loop's first turn is made anew, in floats.

        When a branch and a select share that test, NVIDIA's compiler inverts it for the branch and
        leaves the select as it was. It would see through any other spelling in integers.
        """
        test = self.ssa.owner
        if not isinstance(test, kernel.CompareOp) or (counter := _first_turn_of(test)) is None:
            return self
        turn = Value(self.builder, counter, kernel.lanes_of(counter).dtype, 1)
        return (turn.cast(DType.FLOAT32) * 0.5).compare(test.kind, 0.25)

    def combine(self, kind: graph.Combiner, other: Value) -> Value:
        """Like the graph op of that name: a NaN in either operand comes out."""
        if kind in ("add", "mul") or self.dtype.is_integer:
            return self.apply(kind, other)
        if self.dtype is DType.BOOL:
            return self | other if kind == "max" else self & other
        extreme = self.compare("lt" if kind == "max" else "gt", other).select(other, self)
        return other.is_nan().select(other, extreme)

    def combine_lanes(self, kind: graph.Combiner) -> Value:
        """A scalar, made by folding the vector in half until one lane is left."""
        if self.width == 1:
            return self
        half = self.width // 2
        return self.extract(0, half).combine(kind, self.extract(half, half)).combine_lanes(kind)

    def extract(self, start: int, width: int = 1) -> Value:
        if width == self.width:
            return self
        return self.builder.pure(kernel.ExtractOp, self.ssa, start, width)

    def splat(self, width: int) -> Value:
        return self if width == self.width else self.builder.pure(kernel.SplatOp, self.ssa, width)

    def cast(self, dtype: DType) -> Value:
        if dtype is self.dtype:
            return self
        if dtype is DType.BOOL:
            return self.compare("ne", 0)
        if self.dtype is DType.BOOL:
            return self.select(self.builder.constant(1, dtype), 0)
        return self.builder.pure(kernel.CastOp, self.ssa, dtype)

    def bitcast(self, dtype: DType) -> Value:
        return self if dtype is self.dtype else self.builder.pure(kernel.BitcastOp, self.ssa, dtype)

    def like(self, number: float) -> Value:
        """A scalar constant of this value's element type."""
        return self.builder.constant(number, self.dtype)

    def _matched(self, *others: Operand) -> list[Value]:
        values = [self, *(x if isinstance(x, Value) else self.like(x) for x in others)]
        width = max(value.width for value in values)
        return [value.splat(width) for value in values]


def add_pairs(left: Value, right: Value, halves: Value) -> Value:
    """Like `add_products` of bytes, into two sums of 16 bits in each lane."""
    return halves.builder.pure(kernel.DotOp, "ui8_pairs", left.ssa, right.ssa, halves.ssa)


def add_halves(halves: Value, factor: int, sums: Value) -> Value:
    """`sums`, and `factor` times both of what `add_pairs` gave."""
    factors = sums.builder.constant(factor * 0x10001, DType.UINT32).splat(sums.width)
    words = halves.bitcast(DType.UINT32)
    return sums.builder.pure(kernel.DotOp, "i16", words.ssa, factors.ssa, sums.ssa)


def add_products(left: Value, right: Value, sums: Value, are_shorts: bool = False) -> Value:
    """`sums + left * right`. Words hold two bfloat16 values, and for integers four bytes."""
    if left.dtype is not DType.UINT32:
        return left.apply("mad", right, sums)
    kind = "bf16" if sums.dtype.is_float else "i16" if are_shorts else "ui8"
    return sums.builder.pure(kernel.DotOp, kind, left.splat(sums.width).ssa, right.ssa, sums.ssa)


def _first_turn_of(test: kernel.CompareOp) -> SSAValue | None:
    """The loop's counter, if the test says only whether that is zero."""
    counter, stride, bound = test.lhs, 1, test.rhs.owner
    if isinstance(product := counter.owner, kernel.PureOp) and product.name == "kernel.mul":
        factor = product.operands[1].owner
        counter = product.operands[0]
        stride = factor.value if isinstance(factor, kernel.ConstantOp) else 0
    if not isinstance(counter, BlockArgument) or not isinstance(bound, kernel.ConstantOp):
        return None
    splits = {"ge": 0 < bound.value <= stride, "le": 0 <= bound.value < stride}
    return counter if splits.get(test.kind) else None
