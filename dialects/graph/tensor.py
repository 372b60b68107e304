"""Building graph IR with NumPy-like expressions."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Concatenate, ParamSpec, TypeAlias

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.limits import checked_pieces
from ...support.sizes import (
    Span,
    highest,
    is_open,
    maximum,
    minimum,
    required,
    same,
    same_shape,
)
from ..definition import require
from ..types import spec_of
from . import elementwise as ew
from .base import GraphOp, without_axes
from .dot import DotOp
from .folding import constant_of
from .indexing import GatherOp, ScatterKind, ScatterOp
from .movement import (
    BroadcastOp,
    PadMode,
    PadOp,
    ReshapeOp,
    ReverseOp,
    SliceOp,
    TransposeOp,
)
from .quantized import ScaledOp
from .reductions import Combiner, ReduceOp

if TYPE_CHECKING:
    from .builder import GraphBuilder

Operand: TypeAlias = "Tensor | SSAValue | Array | float"
"""Numbers, open sizes and arrays become constants, of the other operand's element type."""

P = ParamSpec("P")


def broadcast_shapes(*shapes: Shape) -> Shape:
    """By NumPy's rules. An open size must equal the other, even if it could turn out to be 1."""
    result = [1] * max(map(len, shapes), default=0)
    with required():
        for shape in shapes:
            for axis, size in enumerate(shape, len(result) - len(shape)):
                if same(result[axis], 1) and size >= 0:
                    result[axis] = size
                elif not (same(size, 1) or size == result[axis]):
                    listed = " and ".join(str(list(shape)) for shape in shapes)
                    raise VerifyException(f"shapes {listed} do not broadcast")
    return tuple(result)


@dataclass(frozen=True)
class Tensor:
    """A value, with the builder that its operators insert through.

    Operators broadcast as in NumPy. A method that would change nothing inserts nothing.
    """

    builder: GraphBuilder
    value: SSAValue

    __array_ufunc__ = None  # so that `array * tensor` comes here

    @property
    def spec(self) -> TensorSpec:
        return spec_of(self.value)

    @property
    def shape(self) -> Shape:
        return self.spec.shape

    @property
    def rank(self) -> int:
        return self.spec.rank

    @property
    def dtype(self) -> DType:
        return self.spec.dtype

    @property
    def array(self) -> Array | None:
        """The elements, if this is a constant."""
        return constant_of(self.value)

    def apply(
        self, op: Callable[Concatenate[SSAValue, P], GraphOp], *args: P.args, **kwargs: P.kwargs
    ) -> Tensor:
        """Any op, with this tensor as its first operand."""
        return self.builder.insert(op(self.value, *args, **kwargs))

    def combine(self, op: type[ew.BinaryOp], other: Operand) -> Tensor:
        """Any binary op, after broadcasting."""
        lhs, rhs = self.builder.aligned(self, other)
        return lhs.apply(op, rhs.value)

    def _combine_reflected(self, op: type[ew.BinaryOp], other: Operand) -> Tensor:
        lhs, rhs = self.builder.aligned(other, self)
        return lhs.apply(op, rhs.value)

    def __add__(self, other: Operand) -> Tensor:
        return self.combine(ew.AddOp, other)

    def __sub__(self, other: Operand) -> Tensor:
        return self.combine(ew.SubOp, other)

    def __mul__(self, other: Operand) -> Tensor:
        return self.combine(ew.MulOp, other)

    def __truediv__(self, other: Operand) -> Tensor:
        return self.combine(ew.DivOp, other)

    def __pow__(self, other: Operand) -> Tensor:
        return self.combine(ew.PowOp, other)

    def __and__(self, other: Operand) -> Tensor:
        return self.combine(ew.AndOp, other)

    def __or__(self, other: Operand) -> Tensor:
        return self.combine(ew.OrOp, other)

    def __xor__(self, other: Operand) -> Tensor:
        return self.combine(ew.XorOp, other)

    def __lshift__(self, other: Operand) -> Tensor:
        return self.combine(ew.ShlOp, other)

    def __rshift__(self, other: Operand) -> Tensor:
        return self.combine(ew.ShrOp, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __rsub__(self, other: Operand) -> Tensor:
        return self._combine_reflected(ew.SubOp, other)

    def __rtruediv__(self, other: Operand) -> Tensor:
        return self._combine_reflected(ew.DivOp, other)

    def __neg__(self) -> Tensor:
        return self.apply(ew.NegOp)

    def __abs__(self) -> Tensor:
        return self.apply(ew.AbsOp)

    def __invert__(self) -> Tensor:
        return self.apply(ew.NotOp)

    def __lt__(self, other: Operand) -> Tensor:
        return self.compare("lt", other)

    def __le__(self, other: Operand) -> Tensor:
        return self.compare("le", other)

    def __ge__(self, other: Operand) -> Tensor:
        return self.compare("ge", other)

    def __gt__(self, other: Operand) -> Tensor:
        return self.compare("gt", other)

    def compare(self, kind: ew.Comparison, other: Operand) -> Tensor:
        lhs, rhs = self.builder.aligned(self, other)
        return lhs.apply(ew.CompareOp, rhs.value, kind)

    def maximum(self, other: Operand) -> Tensor:
        return self.combine(ew.MaxOp, other)

    def minimum(self, other: Operand) -> Tensor:
        return self.combine(ew.MinOp, other)

    def clamp(self, low: Operand, high: Operand) -> Tensor:
        return self.maximum(low).minimum(high)

    def select(self, on_true: Operand, on_false: Operand) -> Tensor:
        """`on_true` where this tensor holds, and `on_false` elsewhere."""
        on_true, on_false, condition = self.builder.aligned(on_true, on_false, self)
        return condition.apply(ew.SelectOp, on_true.value, on_false.value)

    def cast(self, dtype: DType) -> Tensor:
        return self if dtype is self.dtype else self.apply(ew.CastOp, dtype)

    def bitcast(self, dtype: DType) -> Tensor:
        return self if dtype is self.dtype else self.apply(ew.BitcastOp, dtype)

    def scaled(self, op: type[ScaledOp], scale: Tensor, zero: Tensor) -> Tensor:
        """Quantised or dequantised, with a scale and a zero point that broadcast."""
        return self.apply(op, *(x.broadcast_to(self.shape).value for x in (scale, zero)))

    def widened(self) -> Tensor:
        """In float32, if this has a half type."""
        return self.cast(self.dtype.widened)

    def __rmatmul__(self, other: Array) -> Tensor:
        return self.builder.constant(other, self.dtype) @ self

    def __matmul__(self, other: Tensor | Array) -> Tensor:
        """The matrix product, with NumPy's rules for vectors and batch axes."""
        other = other if isinstance(other, Tensor) else self.builder.constant(other, self.dtype)
        require(self.rank and other.rank, "scalars have no matrix product")
        if other.rank == 1:
            return (self @ other.unsqueeze([1])).reshape(self.shape[:-1])
        if self.rank == 1:
            return (self.unsqueeze([0]) @ other).reshape(other.shape[:-2] + other.shape[-1:])
        if other.rank == 2:
            return self.apply(DotOp, other.value)
        batch = broadcast_shapes(self.shape[:-2], other.shape[:-2])
        lhs, rhs = (x.broadcast_to(batch + x.shape[-2:]) for x in (self, other))
        return lhs.apply(DotOp, rhs.value)

    def reduce(self, kind: Combiner, axes: Iterable[int], keep_axes: bool = False) -> Tensor:
        axes = tuple(sorted(axes))
        reduced = self.apply(ReduceOp, kind, axes) if axes else self
        return reduced.unsqueeze(axes) if keep_axes else reduced

    def mean(self, axes: Sequence[int], keep_axes: bool = False) -> Tensor:
        count = math.prod(self.shape[self._axis(axis)] for axis in axes)
        wide = self.cast(DType.INT64) if self.dtype.is_integer and self.dtype.bits < 64 else self
        mean = (wide.widened().reduce("add", axes) / count).cast(self.dtype)
        return mean.unsqueeze(axes) if keep_axes else mean

    def reshape(self, shape: Sequence[int]) -> Tensor:
        """One size may be -1, for whatever fits."""
        if sum(same(size, -1) for size in shape) == 1 and highest(known := -math.prod(shape)) > 0:
            shape = [self.spec.size // known if same(size, -1) else size for size in shape]
        return self if same_shape(shape, self.shape) else self.apply(ReshapeOp, tuple(shape))

    def unsqueeze(self, axes: Iterable[int]) -> Tensor:
        """Adds axes of size 1, at these positions in the result."""
        shape = list(self.shape)
        for axis in sorted(axes):
            shape.insert(axis, 1)
        return self.reshape(shape)

    def transpose(self, permutation: Iterable[int]) -> Tensor:
        permutation = tuple(permutation)
        if permutation == tuple(range(self.rank)):
            return self
        return self.apply(TransposeOp, permutation)

    def move_axis(self, source: int, destination: int) -> Tensor:
        permutation = list(range(self.rank))
        moved = permutation.pop(self._axis(source))
        permutation.insert(destination % self.rank, moved)
        return self.transpose(permutation)

    def broadcast(self, shape: Sequence[int], axes: Sequence[int]) -> Tensor:
        """Repeats this tensor to fill `shape`, in which its own axes are `axes`."""
        if len(axes) == len(shape) and same_shape(shape, self.shape):
            return self
        return self.apply(BroadcastOp, tuple(shape), tuple(axes))

    def broadcast_to(self, shape: Sequence[int]) -> Tensor:
        """Broadcasts by NumPy's rules."""
        own, shape = self.shape, tuple(shape)
        if same_shape(own, shape):
            return self
        with required():
            fits = broadcast_shapes(own, shape) == shape
        require(fits, f"shape {list(own)} does not broadcast to {list(shape)}")
        axes = [axis for axis, size in enumerate(own, len(shape) - len(own)) if not same(size, 1)]
        return self.reshape([shape[axis] for axis in axes]).broadcast(shape, axes)

    @property
    def spans(self) -> list[Span]:
        """All positions on each axis, to change and pass to `slice`."""
        return [Span(0, size) for size in self.shape]

    def slice(self, ranges: Sequence[range | Span]) -> Tensor:
        """Takes these positions on each axis. A range may run backwards."""
        spans = list(map(Span.of, ranges))
        for axis, taken in enumerate(spans):
            # Its lowest position is a quotient, which may not provably lie inside the axis.
            if taken.step < -1 and is_open([taken.count]):
                spans[axis] = Span(self.shape[axis] - 1 - taken.start, taken.count, -taken.step)
                return self.reverse([axis]).slice(spans)
        forward = [taken.forward for taken in spans]
        shape = tuple(taken.count for taken in forward)
        starts, steps = tuple(x.start for x in forward), tuple(x.step for x in forward)
        is_whole = same_shape(shape, self.shape)
        sliced = self if is_whole else self.apply(SliceOp, shape, starts, steps)
        return sliced.reverse(axis for axis, taken in enumerate(ranges) if taken.step < 0)

    def narrow(self, axis: int, start: int, size: int) -> Tensor:
        """Takes `size` elements along one axis."""
        spans = self.spans
        spans[self._axis(axis)] = Span(start, maximum(size, 0))
        return self.slice(spans)

    def take(self, axis: int, position: int) -> Tensor:
        """Takes one position along an axis, and drops that axis."""
        require(self.rank, "a scalar has no axis to take from")
        axis %= self.rank
        return self.narrow(axis, position, 1).reshape(without_axes(self.shape, [axis]))

    def unstack(self, axis: int) -> list[Tensor]:
        count = checked_pieces(self.shape[self._axis(axis)])
        return [self.take(axis, position) for position in range(count)]

    def _axis(self, axis: int) -> int:
        """From the front."""
        require(-self.rank <= axis < self.rank, f"a tensor of rank {self.rank} has no axis {axis}")
        return axis % self.rank

    def reverse(self, axes: Iterable[int]) -> Tensor:
        axes = tuple(axis for axis in sorted(axes) if highest(self.shape[axis]) > 1)
        return self.apply(ReverseOp, axes) if axes else self

    def pad(
        self,
        widths: Sequence[tuple[int, int]],
        value: Tensor | float = 0,
        mode: PadMode = "constant",
    ) -> Tensor:
        """Negative widths crop."""
        padded = self
        if any(highest(width) > 0 for pair in widths for width in pair):
            fill = value if isinstance(value, Tensor) else self.builder.constant(value, self.dtype)
            added = tuple((maximum(low, 0), maximum(high, 0)) for low, high in widths)
            padded = self.apply(PadOp, fill.value, added, mode)
        kept = [
            Span.between(-minimum(low, 0), size + minimum(high, 0))
            for size, (low, high) in zip(padded.shape, widths)
        ]
        return padded.slice(kept)

    def spread(self, axis: int, step: int) -> Tensor:
        """Puts zeros between the elements along `axis`, so that they lie `step` apart."""
        if step == 1:
            return self
        shape, widths = list(self.shape), [(0, 0)] * (self.rank + 1)
        shape[axis] *= step
        widths[axis + 1] = (0, step - 1)
        padded = self.unsqueeze([axis + 1]).pad(widths).reshape(shape)
        return padded.narrow(axis, 0, shape[axis] - step + 1)

    def gather(self, *indices: Tensor, axis: int = 0) -> Tensor:
        return self.apply(GatherOp, [index.value for index in indices], axis=axis)

    def gather_along(self, indices: Tensor, axis: int) -> Tensor:
        """Like NumPy's `take_along_axis`, without broadcasting."""
        positions = [self.builder.iota(indices.shape, other) for other in range(self.rank)]
        positions[axis] = indices
        return self.gather(*positions)

    def scatter(
        self, updates: Tensor, *indices: Tensor, kind: ScatterKind = "set", axis: int = 0
    ) -> Tensor:
        return self.apply(ScatterOp, updates.value, [i.value for i in indices], kind, axis=axis)
