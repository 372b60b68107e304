"""The inner loop of every product on a CPU: a tile of vector registers accumulates along k."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import typical
from ...codegen.builder import KernelBuilder
from ...codegen.coordinates import Mask
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.values import add_products
from ..base import ceil_div, power_of_two_above

CACHE_LINE_BYTES = 64
MOST_ROWS = 8
MANY_ROWS = 840
"""A multiple of every tile's rows."""

Address = Callable[[Index, Index], Index]


@dataclass(frozen=True)
class Matrix:
    """`address` takes a row and a column, and should grow evenly along k."""

    memory: Memory
    address: Address

    def moved(self, rows: Index | int, columns: Index | int = 0) -> "Matrix":
        return Matrix(self.memory, lambda row, column: self.address(row + rows, column + columns))


@dataclass(frozen=True)
class TileShape:
    """A tile of `rows` by `vectors` registers, of `width` lanes each."""

    width: int
    vectors: int
    rows: int

    @property
    def columns(self) -> int:
        return self.vectors * self.width

    @property
    def step_cycles(self) -> float:
        """In half cycles of a core with two multiply-add and two load units."""
        loads = self.rows + self.vectors
        return max(self.rows * self.vectors, loads, 8) + 0.25 * loads + 1

    def cycles(self, m: int) -> float:
        """Of one step, for `m` rows."""
        return ceil_div(m, self.rows) * self.step_cycles


def best_rows(m: int, width: int, vectors: int, device: DeviceDescription) -> TileShape:
    """The tile for `m` rows, among those that leave registers for their operands."""
    most = min(MOST_ROWS, max((device.vector_registers - 2) // vectors - 1, 1))
    shapes = (TileShape(width, vectors, rows) for rows in range(1, most + 1))
    return min(shapes, key=lambda shape: shape.cycles(m))


def best_shape(
    m: int, n: int, device: DeviceDescription, most_vectors: int = 8, shares_weights: bool = True
) -> TileShape:
    """Programs for other inputs can share packed weights only if the columns do not depend on m."""
    m, n = typical(m), typical(n)
    width = min(device.vector_width, power_of_two_above(n))

    def best(m: int, choices: Iterable[int]) -> TileShape:
        fitting = (vectors for vectors in choices if 2 * vectors + 2 <= device.vector_registers)
        shapes = (best_rows(m, width, vectors, device) for vectors in fitting)
        return min(shapes, key=lambda shape: shape.cycles(m) * ceil_div(n, shape.columns))

    return best(m, [best(MANY_ROWS if shares_weights else m, range(1, most_vectors + 1)).vectors])


class Sums:
    """With a `group` above 1, that many successive values of k lie together in both operands."""

    def __init__(
        self, k: KernelBuilder, shape: TileShape, dtype: DType = DType.FLOAT32, group: int = 1
    ) -> None:
        self.k, self.shape, self.dtype, self.group = k, shape, dtype, group
        zeros = k.constant(0, dtype).splat(shape.width)
        self.registers = k.tile("sum", zeros, shape.rows, shape.vectors)

    def resume(self, kept: Matrix, when: Mask) -> None:
        """Starts from what was stored, instead of zero."""
        if not when.never:
            with (
                self.k.when(when),
                self.k.loops(self.registers.shape, unroll=True) as (row, vector),
            ):
                self.registers[row, vector] = kept.memory.load(
                    kept.address(row, self.column(vector))
                )

    def store(self, kept: Matrix) -> None:
        with self.k.loops(self.registers.shape, unroll=True) as (row, vector):
            kept.memory.store(kept.address(row, self.column(vector)), self.registers[row, vector])

    def column(self, vector: Index) -> Index:
        return vector * self.shape.width + lanes(self.shape.width)

    def add_product(
        self, lhs: Matrix, rhs: Matrix, depth: Index | int, ahead: "Ahead | None" = None
    ) -> None:
        k, shape, zero = self.k, self.shape, Index()
        rows = [lhs.memory.near(lhs.address(Index(row), zero)) for row in range(shape.rows)]
        panel = rhs.memory.near(rhs.address(zero, zero))
        fetch, are_shorts = ahead and ahead.fetcher(), rhs.memory.dtype is DType.INT16
        with k.loop(depth // self.group, "k") as step:
            at = step * self.group
            right = [
                panel.load_words(rhs.address(at, Index(vector * shape.width)), shape.width)
                if self.group > 1
                else panel.load(rhs.address(at, self.column(Index(vector))))
                for vector in range(shape.vectors)
            ]
            dtype = DType.UINT32 if self.group > 1 else self.dtype
            columns = k.tile("column", k.constant(0, dtype).splat(shape.width), shape.vectors)
            for vector, value in enumerate(right):
                columns[Index(vector)] = value.cast(dtype)
            if fetch:
                fetch(step)
            for row, pointer in enumerate(rows):
                load = pointer.load_words if self.group > 1 else pointer.load
                left = load(lhs.address(Index(row), at)).cast(dtype).splat(shape.width)
                with k.loop(shape.vectors, "vector", unroll=True) as vector:
                    place = Index(row), vector
                    self.registers[place] = add_products(
                        left, columns[vector], self.registers[place], are_shorts
                    )


@dataclass(frozen=True)
class Ahead:
    """Weights that are needed later: `count` more of them are fetched at each step."""

    memory: Memory
    start: Index
    count: int

    def fetcher(self) -> Callable[[Index], None]:
        near = self.memory.near(self.start)

        def fetch(step: Index) -> None:
            for line in range(0, self.count, CACHE_LINE_BYTES // near.dtype.itemsize):
                near.prefetch(self.start + step * self.count + line)

        return fetch
