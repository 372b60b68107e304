"""A team's share of a matrix product, in registers, and the units that compute it."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from ....dialects import kernel
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ...codegen.builder import KernelBuilder, Tile
from ...codegen.coordinates import Mask, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import shuffled
from ...codegen.values import Value, add_products
from .staged_tiles import Layout, StagedTile

_BANKS_BYTES = 128
_UNROLLED_CHUNKS = 4


class Sums(ABC):
    """`sums[i, j]` is a work-item's `j`th vector of `RUN` adjacent columns, in its `i`th row."""

    TEAM: ClassVar[int] = WARP
    RUN: ClassVar[int]
    ROWS: ClassVar[int]
    """The fewest that a team can have."""
    FEATURES: ClassVar[tuple[str, ...]] = ()
    """A device needs one of them, if there are any."""
    ACROSS: ClassVar[int] = 4
    """The work-items that share a row."""
    ACROSS_BITS: ClassVar[tuple[int, ...]] = 1, 2
    """In which their positions differ."""
    IS_BACKGROUND: ClassVar[bool] = False

    def __init__(
        self, k: KernelBuilder, member: Index, rows: int, columns: int, dtype: DType
    ) -> None:
        self.k, self.member, self.rows, self.columns = k, member, rows, columns
        self.shape = rows * self.ACROSS // self.TEAM, columns // (self.ACROSS * self.RUN)

    @classmethod
    def is_on(cls, device: DeviceDescription) -> bool:
        return not cls.FEATURES or not set(cls.FEATURES).isdisjoint(device.features)

    @classmethod
    def staged_dtype(cls, dtype: DType) -> DType:
        return dtype

    @classmethod
    def lhs_layout(cls, rows: int, length: int, dtype: DType, depth: int, stages: int) -> Layout:
        """`length` values of k, of which one product takes `depth`."""
        dtype = cls.staged_dtype(dtype)
        return Layout(rows, length, depth, dtype, _BANKS_BYTES // (depth * dtype.itemsize), stages)

    @classmethod
    def rhs_layout(cls, columns: int, length: int, dtype: DType, depth: int, stages: int) -> Layout:
        """With a line for each column."""
        return cls.lhs_layout(columns, length, dtype, depth, stages)

    @classmethod
    def wide_layout(cls, length: int, columns: int, dtype: DType, own: int, stages: int) -> Layout:
        """For a right operand with a line for each value of k. A team takes `own` columns."""
        line = math.gcd(own, _BANKS_BYTES // dtype.itemsize)
        return cls.lhs_layout(length, columns, dtype, line, stages)

    @abstractmethod
    def row(self, i: Index) -> Index: ...

    def column(self, j: Index, run: int) -> Index:
        """The lanes of the `j`th vector, if vectors have `run` of them."""
        place = j
        for bit in reversed(self.ACROSS_BITS):
            place = place * 2 + self.member // bit % 2
        return place * run + lanes(run)

    @abstractmethod
    def __getitem__(self, at: tuple[Index, ...]) -> Value: ...

    @abstractmethod
    def __setitem__(self, at: tuple[Index, ...], value: Value) -> None: ...

    @abstractmethod
    def add_product(self, lhs: StagedTile, rhs: StagedTile, is_wide: bool) -> None:
        """Over one line of `lhs`. `is_wide` says that `rhs` has a `wide_layout`."""

    def start_product(self, lhs: StagedTile, rhs: StagedTile) -> None:
        """Like `add_product`, for new sums. Those of tensor cores may also start again."""
        self.add_product(lhs, rhs, False)

    def wait(self, pending: int = 0, others: bool = False) -> None:  # noqa: B027
        """For the products in the background, except the last `pending`: its own, or `others`."""

    @property
    def stored_vectors(self) -> int:
        """In a row, as `to_store` gives them."""
        return self.shape[1]

    def to_store(self, i: Index, j: Index) -> tuple[Index, Value]:
        """The columns and the sums of a vector. All the work-items of the group must ask for it."""
        return self.column(j, self.RUN), self[i, j]

    def across_row(self, operation: str, value: Value) -> Value:
        """Combines a value of each work-item that shares these rows."""
        for bit in self.ACROSS_BITS:
            value = value.apply(operation, shuffled(value, bit))
        return value


class _VectorSums(Sums):
    """With a register for each vector."""

    def __init__(
        self, k: KernelBuilder, member: Index, rows: int, columns: int, dtype: DType
    ) -> None:
        super().__init__(k, member, rows, columns, dtype)
        self._tile = k.tile("sum", k.constant(0, dtype).splat(self.RUN), *self.shape)

    def __getitem__(self, at: tuple[Index, ...]) -> Value:
        return self._tile[at]

    def __setitem__(self, at: tuple[Index, ...], value: Value) -> None:
        self._tile[at] = value


class PlainSums(_VectorSums):
    """Multiply-adds on float32 or on words of four bytes, which any device has.

    Work-items lie in Z order: local memory then serves their reads in the fewest cycles.
    """

    RUN, ROWS, ACROSS_BITS = 4, 8, (1, 4)

    @classmethod
    def staged_dtype(cls, dtype: DType) -> DType:
        return DType.FLOAT32 if dtype.is_float else dtype

    @classmethod
    def rhs_layout(cls, columns: int, length: int, dtype: DType, depth: int, stages: int) -> Layout:
        return Layout(columns, length, depth, cls.staged_dtype(dtype), cls.RUN, stages)

    @classmethod
    def wide_layout(cls, length: int, columns: int, dtype: DType, own: int, stages: int) -> Layout:
        return Layout(length, columns, columns, DType.FLOAT32, 0, stages)

    def row(self, i: Index) -> Index:
        high, _, low, _ = unflatten(self.member, (4, 2, 2, 2))
        return i * self.ROWS + high * 2 + low

    def add_product(self, lhs: StagedTile, rhs: StagedTile, is_wide: bool) -> None:
        k, (rows, vectors), length = self.k, self.shape, lhs.layout.chunk
        # Only NVIDIA's compiler unrolls this without loading all the chunks ahead, and spilling.
        unrolled = 1 if k.device.registers else min(lhs.layout.line // length, _UNROLLED_CHUNKS)
        held = DType.FLOAT32 if lhs.layout.dtype.is_float else DType.UINT32
        with (
            k.loop(lhs.layout.line // length // unrolled, "part") as part,
            k.loop(unrolled, unroll=True) as chunk,
        ):
            first = (part * unrolled + chunk) * length
            left = k.tile("left", k.constant(0, held).splat(self.RUN), rows)
            with k.loop(rows, unroll=True) as i:
                left[i] = self._chunk(lhs, self.row(i), first)
            with k.loop(vectors, unroll=True) as j:
                for step, right in enumerate(self._right(rhs, is_wide, first, j)):
                    with k.loop(rows, unroll=True) as i:
                        self[i, j] = add_products(left[i].extract(step), right, self[i, j])

    def _right(self, rhs: StagedTile, is_wide: bool, first: Index, j: Index) -> list[Value]:
        """The `j`th vector of columns, for each quarter of a chunk."""
        column, steps = self.column(j, self.RUN), range(self.RUN)
        if is_wide:
            return [rhs.memory.load(rhs.address(first + step, column)) for step in steps]
        lines = [self._chunk(rhs, column // self.RUN * self.RUN + n, first) for n in steps]
        return [self.k.join([line.extract(step) for line in lines]) for step in steps]

    def _chunk(self, staged: StagedTile, line: Index, first: Index) -> Value:
        if staged.layout.dtype.is_float:
            return staged.memory.load(staged.address(line, first + lanes(self.RUN)))
        return staged.memory.load_words(staged.address(line, first), self.RUN)


class WarpSums(Sums):
    """Tensor cores that 32 work-items share."""

    RUN, ROWS, FEATURES = 2, 16, ("mma",)

    def __init__(
        self, k: KernelBuilder, member: Index, rows: int, columns: int, dtype: DType
    ) -> None:
        super().__init__(k, member, rows, columns, dtype)
        self._tile = k.tile("sum", k.constant(0, dtype), *self.shape, self.RUN)

    def row(self, i: Index) -> Index:
        warp, lane = divmod(self.member, WARP)
        return i // 2 * self.ROWS + warp * 16 + i % 2 * 8 + lane // self.ACROSS

    def __getitem__(self, at: tuple[Index, ...]) -> Value:
        return self.k.join([self._tile[*at, Index(lane)] for lane in range(self.RUN)])

    def __setitem__(self, at: tuple[Index, ...], value: Value) -> None:
        for lane in range(self.RUN):
            self._tile[*at, Index(lane)] = value.splat(self.RUN).extract(lane)

    @property
    def stored_vectors(self) -> int:
        return self.shape[1] // 2

    def to_store(self, i: Index, j: Index) -> tuple[Index, Value]:
        """Neighbours swap pairs. A row's halves would otherwise fill only half a cache sector."""
        k, (pair, odd) = self.k, divmod(self.member % self.ACROSS, 2)
        is_odd, first, second = k.condition(Mask.of(odd - 1)), self[i, 2 * j], self[i, 2 * j + 1]
        sent = is_odd.select(first, second)
        got = k.join([shuffled(sent.extract(lane), 1) for lane in range(self.RUN)])
        halves = is_odd.select(got, first), is_odd.select(second, got)
        return j * 16 + odd * 8 + pair * 4 + lanes(4), k.join(halves)

    def add_product(self, lhs: StagedTile, rhs: StagedTile, is_wide: bool) -> None:
        self._multiply(lhs, rhs, lhs.layout.line, is_wide)

    def start_product(self, lhs: StagedTile, rhs: StagedTile) -> None:
        self._multiply(lhs, rhs, lhs.layout.line, False, overwrites=True)

    def add_held_product(self, held: Tile, scratch: StagedTile, rhs: StagedTile) -> None:
        """Over all the lines of a wide `rhs`, with a left operand that is in registers."""
        self._multiply(scratch, rhs, rhs.layout.height, True, held=held.ssa)

    def _multiply(
        self, lhs: StagedTile, rhs: StagedTile, depth: int, is_wide: bool, **options: Any
    ) -> None:
        corners = self.k.index(lhs.corner).ssa, self.k.index(rhs.corner).ssa
        line = rhs.layout.line if is_wide else 0
        sizes = self.TEAM, self.rows, self.columns, depth, line, line * rhs.layout.height
        self.k.insert(
            kernel.MultiplyOp(self._tile.ssa, lhs.memory.ssa, *corners, *sizes, **options)
        )


class RowSums(_VectorSums):
    """The matrix units of AMD and Intel, which give a work-item neighbouring columns of one row."""

    RUN, ROWS, ACROSS, ACROSS_BITS, FEATURES = 8, 16, 2, (16,), ("wmma", "dpas")

    def row(self, i: Index) -> Index:
        return i * self.ROWS + self.member % self.ROWS

    def add_product(self, lhs: StagedTile, rhs: StagedTile, is_wide: bool) -> None:
        corners = self.k.index(lhs.corner).ssa, self.k.index(rhs.corner).ssa
        sizes = self.TEAM, self.rows, self.columns, lhs.layout.line
        self.k.insert(
            kernel.MultiplyOp(self._tile.ssa, lhs.memory.ssa, *corners, *sizes, by_rows=True)
        )


class WideSums(WarpSums):
    """Tensor cores that 128 work-items share, and that read local memory by themselves."""

    TEAM, ROWS, FEATURES, IS_BACKGROUND = 4 * WARP, 64, ("wgmma",), True

    def wait(self, pending: int = 0, others: bool = False) -> None:
        self.k.insert(kernel.AwaitProductsOp(self._tile.ssa, pending, others))
