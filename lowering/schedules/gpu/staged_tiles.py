"""Pieces of matrices in local memory."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field

from ....dialects.kernel import CHUNK_BYTES
from ....support.dtypes import DType
from ...codegen.builder import KernelBuilder
from ...codegen.index import Index
from ...codegen.memory import Memory

ALIGNMENT = 1024
"""Bytes, after which the swizzling of tensor cores repeats."""


@dataclass(frozen=True)
class Layout:
    """A matrix, cut into blocks of `line` columns that are stored one after the other.

    The chunks of each line are permuted, so that a column of them spreads over the memory banks.
    """

    height: int
    length: int
    line: int
    dtype: DType
    repeat: int
    """How many lines in a row are permuted alike. With 0, none is permuted."""
    stages: int = 1

    @property
    def chunk(self) -> int:
        return CHUNK_BYTES // self.dtype.itemsize

    @property
    def size(self) -> int:
        """Elements from one stage to the next."""
        size = self.height * self.length
        return size + -size % (ALIGNMENT // self.dtype.itemsize)

    @property
    def nbytes(self) -> int:
        return self.stages * self.size * self.dtype.itemsize


@dataclass(frozen=True)
class StagedTile:
    """A layout in memory, seen from the element at `row` and `column` on."""

    memory: Memory
    layout: Layout
    start: Index
    row: Index = field(default_factory=Index)
    column: Index = field(default_factory=Index)

    def stage(self, step: Index) -> "StagedTile":
        """Stages are used in turn."""
        start = self.start + step % self.layout.stages * self.layout.size
        return dataclasses.replace(self, start=start)

    def moved(self, rows: Index | int, columns: Index | int) -> "StagedTile":
        return dataclasses.replace(self, row=self.row + rows, column=self.column + columns)

    @property
    def corner(self) -> Index:
        """The address of the first line."""
        layout = self.layout
        return self.start + (self.column // layout.line * layout.height + self.row) * layout.line

    def address(self, row: Index, column: Index) -> Index:
        k, layout, place = self.memory.builder, self.layout, self.moved(row, column)
        chunk, lane = divmod(place.column % layout.line, layout.chunk)
        if layout.repeat:
            chunks = layout.line // layout.chunk
            key = k.index(place.row // layout.repeat % chunks)
            chunk = k.as_index(k.index(chunk) ^ key, chunks)
        return place.corner + chunk * layout.chunk + lane


def allocate(
    k: KernelBuilder, layouts: Sequence[Layout], for_tensor_cores: bool, at_least: int = 0
) -> list[StagedTile]:
    """All in one memory, of `at_least` that many elements."""
    starts = [0]
    for layout in layouts:
        starts.append(starts[-1] + layout.stages * layout.size)
    dtype, size = layouts[0].dtype, max(starts[-1], at_least)
    memory = Memory.allocate(
        k, "staged", "local", size, dtype, ALIGNMENT if for_tensor_cores else 0
    )
    return [StagedTile(memory, layout, Index(start)) for layout, start in zip(layouts, starts)]
