"""Winograd's 3 × 3 convolution on a CPU.

    for each group of patches, and band of output channels:     # a work-item each
        for each block of `depth` input channels:
            inputs = Bᵀ · patch · B, for each patch
            for each of a patch's 16 or 36 positions:
                sums[position] += inputs[position] · weights[position]
        store(epilogue(Aᵀ · sums · A))

The transformed data is several times as large as the image. One kernel keeps it in the cache.
"""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import product
from typing import Self, cast

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import Array, DType
from ....support.sizes import typical
from ...codegen.coordinates import Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ..base import Launches, PackingSchedule, Schedule, ceil_div, divisors
from ..contraction import packed_argument
from .sums import Ahead, Matrix, Sums, TileShape, best_shape

MOST_DEPTH = 96
PRIVATE_BYTES = 512 * 1024
SPACER = 16
"""Elements between matrices, so that their rows fall into different sets of the cache."""


@dataclass(frozen=True)
class Winograd(TileShape, PackingSchedule):
    """A work-item takes `tiles` × `rows` patches, and `panels` panels of output channels.

    It transforms `depth` input channels at a time, and multiplies them at each position of a patch.
    """

    name = "winograd"
    tiles: int
    panels: int
    depth: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.WinogradConvOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls._ranked(cast(graph.WinogradConvOp, region.anchor), device)[0]

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [*self._ranked(cast(graph.WinogradConvOp, region.anchor), device)[:8]]

    @classmethod
    def _ranked(cls, op: graph.WinogradConvOp, device: DeviceDescription) -> list[Self]:
        channels, outputs = _group_channels(op)
        patches = typical(math.prod(op.patches))
        shape = best_shape(patches, outputs, device, most_vectors=4)
        blocks = ceil_div(channels, MOST_DEPTH)
        steps = ceil_div(channels, shape.width)
        depth = shape.width * max(divisors(steps, ceil_div(steps, blocks)))
        smallest = cls(**vars(shape), tiles=1, panels=1, depth=depth)
        counts = range(1, min(ceil_div(patches, shape.rows), 16) + 1)
        panels = divisors(ceil_div(outputs, shape.columns), 16)
        found = (replace(smallest, tiles=t, panels=p) for t, p in product(counts, panels))
        fitting = [each for each in found if each._private_bytes(op) <= PRIVATE_BYTES]
        return sorted(fitting or [smallest], key=lambda each: each._cycles(op, device))

    def _private_bytes(self, op: graph.WinogradConvOp) -> int:
        return 4 * op.size**2 * self.tiles * self.rows * (self.depth + self.panels * self.columns)

    def _cycles(self, op: graph.WinogradConvOp, device: DeviceDescription) -> float:
        """For each position and input channel, in the units of `step_cycles`."""
        chunks = ceil_div(typical(math.prod(op.patches)), self.tiles * self.rows)
        items = chunks * op.groups * ceil_div(_group_channels(op)[1], self.panels * self.columns)
        transform = 8 * self.tiles * self.rows / self.width
        products = self.panels * (self.tiles * self.step_cycles + 4 * self.vectors)
        return ceil_div(items, device.compute_units) * (transform + products)

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        """In the order in which a work-item reads them."""
        op = cast(graph.WinogradConvOp, region.anchor)
        positions, (channels, outputs) = weights.shape[0], _group_channels(op)
        widths = (0, -channels % self.depth), (0, 0), (0, -outputs % (self.panels * self.columns))
        padded = weights.reshape([positions, channels, op.groups, outputs]).pad([(0, 0), *widths])
        shape = positions, ceil_div(channels, self.depth), self.depth, -1, self.panels, self.columns
        return padded.reshape(shape).transpose([3, 1, 4, 0, 2, 5])

    def emit(self, launches: Launches) -> None:
        self.require(self.depth % self.width == 0, "depth should be a multiple of width")
        with launches.kernel() as k:
            _Item(self, k, cast(graph.WinogradConvOp, launches.region.anchor)).emit()


def _group_channels(op: graph.WinogradConvOp) -> tuple[int, int]:
    """The inputs and the outputs of one group."""
    _, inputs, outputs = graph.shape_of(op.weights)
    return inputs, outputs // op.groups


class _Item:
    """The code of one work-item."""

    def __init__(self, tile: Winograd, k: RegionKernel, op: graph.WinogradConvOp) -> None:
        self.tile, self.k, self.op = tile, k, op
        self.positions, (self.channels, self.outputs) = op.size**2, _group_channels(op)
        self.patches, self.held = math.prod(op.patches), tile.tiles * tile.rows
        self.blocks = ceil_div(self.channels, tile.depth)
        in_a_group = ceil_div(self.outputs, tile.panels * tile.columns)
        self.bands = op.groups * in_a_group
        chunks = ceil_div(self.patches, self.held)
        if typical(graph.spec_of(op.input).size) > graph.spec_of(op.weights).size:
            (chunk, self.band), _ = k.grid([chunks, self.bands])
        else:
            (self.band, chunk), _ = k.grid([self.bands, chunks])
        self.group, band = divmod(self.band, in_a_group)
        self.first, self.first_panel = chunk * self.held, band * tile.panels
        self.tiles = (ceil_div(self.patches, tile.rows) - chunk * tile.tiles).at_most(tile.tiles)
        self.inputs = self._allocate("inputs", self.positions * (self.held * tile.depth + SPACER))
        matrices = tile.panels * self.positions
        self.sums = self._allocate("sums", matrices * (self.held * tile.columns + SPACER))

    def emit(self) -> None:
        tile, k = self.tile, self.k
        with k.loop(self.blocks, "block") as block:
            with k.loop(self.tiles * tile.rows, "patch") as patch:
                self._transform_input(block, patch)
            with k.loops([tile.panels, self.positions]) as (panel, position):
                self._multiply(block, panel, position)
        with k.loop((self.patches - self.first).at_most(self.held), "patch") as patch:
            self._transform_output(patch)

    def _transform_input(self, block: Index, patch: Index) -> None:
        tile, k, op = self.tile, self.k, self.op
        image, *corner = unflatten((self.first + patch).at_most(self.patches - 1), op.patches)
        _, *sizes, _ = graph.shape_of(op.input)
        with k.loop(tile.depth // tile.width, "vector") as vector:
            column = vector * tile.width + lanes(tile.width)
            channel = block * tile.depth + column

            def element(*offset: Index) -> Value:
                y, x = (c * op.step + o - low for c, o, (low, _) in zip(corner, offset, op.padding))
                inside = Mask.within(y, sizes[0]) & Mask.within(x, sizes[1])
                inside &= Mask.below(channel, self.channels)
                at = image, y, x, self.group * self.channels + channel
                return k.load(op.input, at, inside, fill=0)

            with self._transformed(op.transforms.input, element) as (row, values):
                for n, value in enumerate(values):
                    self.inputs.store(self._input_at(row * op.size + n, patch, column), value)

    def _multiply(self, block: Index, panel: Index, position: Index) -> None:
        tile, k = self.tile, self.k
        shape = self.bands, self.blocks, tile.panels, self.positions, tile.depth, tile.columns
        weights = self._weights(shape, block, panel, position)
        with k.loop(self.tiles, "tile") as number:
            first, sums = number * tile.rows, Sums(k, tile)
            kept = Matrix(self.sums, lambda row, n: self._sum_at(panel, position, first + row, n))
            lhs = Matrix(self.inputs, lambda row, n: self._input_at(position, first + row, n))
            share = ceil_div(tile.columns, tile.tiles)
            start = weights.address(Index(2 * tile.depth), number * tile.depth * share)
            sums.resume(kept, Mask.of(block - 1))
            ahead = Ahead(weights.memory, start, share) if tile.packed else None
            sums.add_product(lhs, weights, tile.depth, ahead)
            sums.store(kept)

    def _weights(
        self, shape: tuple[int, ...], block: Index, panel: Index, position: Index
    ) -> Matrix:
        tile, k, op = self.tile, self.k, self.op
        if tile.packed:
            memory = k.input_memory(packed_argument(k.region, op.weights, shape))
            corner = self.band, block, panel, position
            return Matrix(memory, lambda depth, n: flatten((*corner, depth, n), (*shape,)))
        copy = self._allocate("weights", tile.depth * tile.columns)
        with k.loops([tile.depth, tile.vectors]) as (depth, vector):
            column = vector * tile.width + lanes(tile.width)
            channel = block * tile.depth + depth
            n = (self.first_panel + panel) * tile.columns + column
            inside = Mask.below(channel, self.channels) & Mask.below(n, self.outputs)
            at = position, channel, self.group * self.outputs + n
            value = k.load(op.weights, at, inside, fill=0)
            copy.store(depth * tile.columns + column, value)
        return Matrix(copy, lambda depth, n: depth * tile.columns + n)

    def _transform_output(self, patch: Index) -> None:
        tile, k, op = self.tile, self.k, self.op
        image, *corner = unflatten(self.first + patch, op.patches)
        with k.loops([tile.panels, tile.vectors]) as (panel, vector):
            column = vector * tile.width + lanes(tile.width)
            channel = (self.first_panel + panel) * tile.columns + column

            def element(row: Index, n: Index) -> Value:
                return self.sums.load(self._sum_at(panel, row * op.size + n, patch, column))

            with self._transformed(op.transforms.output, element) as (row, values):
                for n, value in enumerate(values):
                    y, x = corner[0] * op.step + row, corner[1] * op.step + n
                    inside = Mask.below(y, op.spec.shape[1]) & Mask.below(x, op.spec.shape[2])
                    at = image, y, x, self.group * self.outputs + channel
                    k.store(at, value, inside & Mask.below(channel, self.outputs))

    @contextmanager
    def _transformed(
        self, matrix: Array, element: Callable[[Index, Index], Value]
    ) -> Generator[tuple[Index, list[Value]]]:
        """Loops over the rows of `matrix @ elements @ matrix.T`."""
        k, width, (rows, size) = self.k, self.tile.width, matrix.shape
        half = self._allocate("half", rows * size * width)

        def at(row: Index | int, column: Index | int) -> Index:
            return (Index.of(row) * size + column) * width + lanes(width)

        with k.loop(size, "column") as column:
            given = [element(Index(row), column) for row in range(size)]
            for row, value in enumerate(_product(matrix, given)):
                half.store(at(row, column), value)
        with k.loop(rows, "row") as row:
            yield row, _product(matrix, [half.load(at(row, column)) for column in range(size)])

    def _input_at(self, position: Index, patch: Index, channel: Index) -> Index:
        return (position * self.held + patch) * self.tile.depth + position * SPACER + channel

    def _sum_at(self, panel: Index, position: Index, patch: Index, column: Index) -> Index:
        matrix = panel * self.positions + position
        return (matrix * self.held + patch) * self.tile.columns + matrix * SPACER + column

    def _allocate(self, name: str, size: int) -> Memory:
        return Memory.allocate(self.k, name, "private", size, DType.FLOAT32)


def _product(matrix: Array, column: Sequence[Value]) -> list[Value]:
    results: list[Value] = []
    for row in cast(list[list[float]], matrix.tolist()):
        terms = sorted(zip(row, column), key=lambda term: term[0] != 1)
        (factor, total), *rest = (term for term in terms if term[0])
        total = total if factor == 1 else total * factor
        for factor, value in rest:
            total = total + value if factor == 1 else value.apply("mad", factor, total)
        results.append(total)
    return results
