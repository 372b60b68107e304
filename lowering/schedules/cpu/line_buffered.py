"""A depthwise convolution or a pool on a CPU, with the convolutions before and after it.

    for each image, band of `rows` rows and strip of `pixels`:  # a work-item
        for each row that their windows cover:
            lines[row % window] = before(input, row)            # or the padding
            if that completes a row of windows:
                line = window(lines)
                store(epilogue(after(line)))

The tensors between the layers are the widest of a network such as MobileNet. Here only a few lines
of them exist, and those stay in a core's cache. Where work-items overlap, both compute the pixels.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self, cast

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, highest, is_at_most, typical
from ...codegen.coordinates import Coordinates, Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ..base import Launches, Packing, PackingSchedule, ceil_div, divisors
from ..contraction import ConvContraction
from .line_layers import Layers, band_rows, layers_of, line_length, strip_pixels
from .staging import Lhs, addressable_lhs
from .sums import CACHE_LINE_BYTES, Matrix, Sums, best_rows, best_shape

Store = Callable[[Index, Index, Value], None]
"""Takes a pixel of a row, some of its channels, and their values."""


@dataclass(frozen=True)
class LineBuffered(PackingSchedule):
    """The panels of the convolution before the window have `vectors` of `width` lanes each.

    Those of the one after it have `last_vectors`. Without `pixels`, a strip is a whole row.
    """

    name = "line_buffered"
    takes_several_layers = True
    width: int
    rows: int
    vectors: int
    last_vectors: int = 1
    pixels: int = 0

    @classmethod
    def accepts(cls, region: Region) -> bool:
        layers = layers_of(region)
        return layers is not None and layers.window.channels % 4 == 0

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        before, window, after = cast(Layers, layers_of(region))
        if device.kind != "cpu":
            return None
        width = math.gcd(window.channels, max(device.vector_width, 4))

        def tile(vectors: int, pixels: int) -> float:
            return best_rows(pixels, width, vectors, device).cycles(pixels) / vectors

        whole = divisors(window.channels // width, device.vector_registers // 4)
        vectors = min(whole, key=partial(tile, pixels=typical(before.spec.shape[2])))
        last = best_shape(window.spec.shape[2], region.shape[3], device).columns if after else width
        rows, pixels = band_rows(window, device), strip_pixels(window)
        return cls(width, rows, vectors, ceil_div(last, width), pixels)

    def packings(self, region: Region) -> list[tuple[graph.GraphOp, Packing]]:
        before, window, after = cast(Layers, layers_of(region))

        def panels(op: graph.ConvOp, vectors: int) -> tuple[graph.GraphOp, Packing]:
            return op, partial(ConvContraction(op).as_panels, columns=vectors * self.width, group=1)

        found = [panels(before, self.vectors)]
        if isinstance(window, graph.ConvOp):
            found.append((window, partial(self.pack, region)))
        return [*found, panels(after, self.last_vectors)] if after else found

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return weights.move_axis(0, -1)

    def emit(self, launches: Launches) -> None:
        layers = cast(Layers, layers_of(launches.region))
        self.require(bool(self.packed), "its weights should be packed constants")
        divides = layers.window.channels % (self.vectors * self.width) == 0
        self.require(divides, f"a panel should divide {layers.window.channels} channels")
        is_bounded = self.pixels > 0 or not isinstance(layers.window.spec.shape[2], Dim)
        self.require(is_bounded, "rows of an open length need pixels")
        lhs = addressable_lhs(launches, ConvContraction(layers.before), group=1)
        with launches.kernel() as k:
            _Item(self, k, layers, lhs).emit()


@dataclass(frozen=True)
class _Run:
    """`count` pixels of a row of `size`, from `first` on."""

    first: Index
    count: Index
    size: int

    @classmethod
    def within(cls, first: Index, count: int, size: int) -> Self:
        """Without the pixels that lie outside the row."""
        start, end = first.at_least(0), (first + count).at_most(size)
        return cls(start, (end - start).at_least(0), size)

    def blocks(self, pixels: int) -> Index:
        return (self.count + pixels - 1) // pixels

    def block(self, k: RegionKernel, number: Index, pixels: int) -> list[Index]:
        """The last block is whole too: it overlaps the one before, or repeats its last pixel."""
        if not self.count.terms and is_at_most(pixels, count := self.count.constant):
            start = self.first + (number * pixels).at_most(count - pixels)
            return [start + pixel for pixel in range(pixels)]
        last = self.count - 1
        offsets = (last + (number * pixels + pixel - last).at_most(0) for pixel in range(pixels))
        return [k.below(self.first + offset, self.size) for offset in offsets]


class _Item:
    """The code of one work-item."""

    def __init__(self, tile: LineBuffered, k: RegionKernel, layers: Layers, lhs: Lhs) -> None:
        self.tile, self.k, self.lhs = tile, k, lhs
        self.before, self.window, self.after = layers
        images, self.height, row, self.channels = self.window.spec.shape
        self.pixels = min(tile.pixels or row, highest(row))
        grid = images, ceil_div(self.height, tile.rows), ceil_div(row, self.pixels)
        (self.image, band, strip), _ = k.grid(grid)
        self.first_row = band * tile.rows
        self.strip = _Run.within(strip * self.pixels, self.pixels, row)
        self.length = line_length(self.window, self.pixels)
        self.line_start = self.strip.first * self.window.strides[1] - self.window.padding[1][0]
        self.lines = self._allocate("lines", self.window.window_shape[0] * self.length)
        self.kind: graph.Combiner = getattr(self.window, "kind", "add")
        neutral = graph.neutral_element(self.kind, DType.FLOAT32)
        self.neutral = k.constant(neutral, DType.FLOAT32).splat(tile.width)

    def emit(self) -> None:
        k, window = self.k, self.window
        (taps, _), (stride, _), ((top, _), _) = window.window_shape, window.strides, window.padding
        self._pad(Index(), taps * self.length)
        rows = (self.height - self.first_row).at_most(self.tile.rows)
        with k.loop((rows - 1) * stride + taps, "line") as line:
            row = self.first_row * stride + line - top
            exists = Mask.within(row, window.image_shape[0])
            with k.when(exists):
                self._fill(line % taps, k.below(row, window.image_shape[0]))
            with k.unless(exists):
                self._pad(line % taps * self.length, self.length)
            with k.when(Mask.of(line - (taps - 1))):
                first_line = (line - (taps - 1)).at_least(0)
                with k.when(Mask.below(first_line % stride, 1)):
                    self._finish(
                        first_line, k.below(self.first_row + first_line // stride, self.height)
                    )

    def _pad(self, first: Index, pixels: int) -> None:
        width = self.tile.width
        with self.k.loop(pixels * self.channels // width, "vector") as vector:
            self.lines.store(first * self.channels + vector * width + lanes(width), self.neutral)

    def _fill(self, slot: Index, row: Index) -> None:
        """One line, from the convolution before the window."""
        problem = ConvContraction(self.before)
        start = flatten((self.image, row, Index()), self.before.spec.shape[:3])

        def address(pixel: Index, depth: Index) -> Index:
            return self.lhs.offset(problem.lhs_at(Index(), start + pixel, depth)[0])

        def store(pixel: Index, channel: Index, value: Value) -> None:
            at = self.image, row, pixel, channel
            value = self.k.load_given(self.window.input, at, self.before.result, value)
            place = slot * self.length + pixel - self.line_start
            self.lines.store(place * self.channels + channel, value)

        inputs = Matrix(self.k.memory(self.lhs.slot), address)
        needed = _Run.within(self.line_start, self.length, self.window.image_shape[1])
        self._multiply(self.before, self.tile.vectors, needed, inputs, store)

    def _finish(self, first_line: Index, row: Index) -> None:
        """One row of the result."""
        k, after = self.k, self.after

        def store(pixel: Index, channel: Index, value: Value) -> None:
            inside = Mask.below(channel, k.region.shape[-1])
            k.store((self.image, row, pixel, channel), value, inside)

        if after is None:
            self._slide(first_line, store)
            return
        line = self._allocate("line", self.pixels)

        def address(pixel: Index, channel: Index) -> Index:
            return (pixel - self.strip.first) * self.channels + channel

        def keep(pixel: Index, channel: Index, value: Value) -> None:
            at = self.image, row, pixel, channel
            value = k.load_given(after.input, at, self.window.result, value)
            line.store(address(pixel, channel), value)

        self._slide(first_line, keep)
        self._multiply(after, self.tile.last_vectors, self.strip, Matrix(line, address), store)

    def _slide(self, first_line: Index, store: Store) -> None:
        """The windows of one row. Neighbouring pixels share weights, and most of their input."""
        k, width, window = self.k, self.tile.width, self.window
        (height, taps), stride = window.window_shape, window.strides[1]
        most = 8 if k.device.vector_registers >= 32 else 4
        count = ceil_div(self.pixels, ceil_div(self.pixels, most))
        with (
            k.loop(self.strip.blocks(count), "block") as block,
            k.loop(self.channels // width, "vector") as vector,
        ):
            first = (block * count).at_most(self.pixels - count)  # the last overlaps the one before
            channel, totals = vector * width + lanes(width), k.tile("total", self.neutral, count)
            with k.loop(height, "tap") as down:
                start = (first_line + down) % height * self.length + first * stride
                for across in range(taps):
                    combine = self._combiner((channel, Index(), down, Index(across)))
                    for pixel in range(count):
                        place = start + pixel * stride + across
                        seen = self.lines.load(place * self.channels + channel)
                        totals[Index(pixel)] = combine(totals[Index(pixel)], seen)
            with k.loop(count, "pixel", unroll=True) as pixel:
                place = self.strip.first + first + pixel
                with k.when(Mask.below(place, self.strip.size)):
                    store(place, channel, totals[pixel])

    def _combiner(self, tap: Coordinates) -> Callable[[Value, Value], Value]:
        if isinstance(self.window, graph.PoolOp):
            return lambda total, seen: total.combine(self.kind, seen)
        weight = self.k.load(self.window.weights, tap)
        return lambda total, seen: seen.apply("mad", weight, total)

    def _multiply(
        self, op: graph.ConvOp, vectors: int, pixels: _Run, inputs: Matrix, store: Store
    ) -> None:
        """A run of pixels of a dense convolution."""
        k, problem = self.k, ConvContraction(op)
        usual = min(highest(pixels.count.high), typical(pixels.size))
        shape = best_rows(max(usual, 1), self.tile.width, vectors, k.device)
        panels, run = problem.packed_panels(k, shape.columns, group=1), problem.dense_run
        with (
            k.loop(ceil_div(problem.n, shape.columns), "panel") as panel,
            k.loop(pixels.blocks(shape.rows), "block") as block,
        ):
            tile, sums = pixels.block(k, block, shape.rows), Sums(k, shape)
            left = Matrix(inputs.memory, lambda row, at: inputs.address(tile[row.low], at))
            weights = Matrix(panels, lambda at, n: (panel * problem.k + at) * shape.columns + n)
            with k.loop(problem.k // run, "run") as number:
                sums.add_product(left.moved(0, number * run), weights.moved(number * run), run)
            for row, pixel in enumerate(tile):
                with k.loop(vectors, "vector", unroll=True) as vector:
                    channel = panel * shape.columns + sums.column(vector)
                    store(pixel, channel, sums.registers[Index(row), vector])

    def _allocate(self, name: str, pixels: int) -> Memory:
        size = pixels * self.channels
        return Memory.allocate(self.k, name, "private", size, DType.FLOAT32, CACHE_LINE_BYTES)
