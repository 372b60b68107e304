"""A depthwise convolution or a pool on a CPU, with the convolutions before and after it.

    for each image, and band of `rows` rows of the result:      # a work-item
        for each row that their windows cover:
            lines[row % window] = before(input, row)            # or the padding
            if that completes a row of windows:
                line = window(lines)
                store(epilogue(after(line)))

The tensors between the layers are the widest of a network such as MobileNet. Here only a few lines
of them exist, and those stay in a core's cache. Neighbouring bands compute their shared rows twice.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self, cast

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import is_open
from ...codegen.coordinates import Coordinates, Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ..base import Launches, Packing, PackingSchedule, ceil_div, divisors
from ..contraction import ConvContraction
from .staging import Lhs, addressable_lhs
from .sums import CACHE_LINE_BYTES, Matrix, Sums, best_rows, best_shape

Store = Callable[[Index, Index, Value], None]
"""Takes a pixel of a row, some of its channels, and their values."""


class Layers(NamedTuple):
    before: graph.ConvOp
    window: graph.ConvOp | graph.PoolOp
    after: graph.ConvOp | None


def is_dense(op: object) -> bool:
    return isinstance(op, graph.ConvOp) and op.groups == 1 and _is_plain(op)


def is_pointwise(op: object) -> bool:
    if not isinstance(op, graph.ConvOp) or not is_dense(op):
        return False
    return {*op.window_shape, *op.strides} == {1} and not any(map(graph.is_padded, op.padding))


def is_window(op: object) -> bool:
    """Whether each channel of its result needs only that channel of a few lines."""
    is_depthwise = isinstance(op, graph.ConvOp) and op.groups == op.channels == op.spec.shape[-1]
    if not isinstance(op, graph.WindowOp) or not (is_depthwise or isinstance(op, graph.PoolOp)):
        return False
    return _is_plain(op) and set(op.dilations) == {1} and op.strides[0] <= op.window_shape[0]


def _is_plain(op: graph.WindowOp) -> bool:
    """Of float32 images with their channels last. Only their number may be open."""
    shapes = op.spec.shape[1:], graph.shape_of(op.input)[1:], op.window_shape, *op.padding
    has_floats = all(graph.dtype_of(x) is DType.FLOAT32 for x in (*op.operands, op.result))
    is_image = (op.spec.rank, op.channel_axis) == (4, 3)
    return is_image and has_floats and not any(map(is_open, shapes))


def layers_of(region: Region) -> Layers | None:
    match [*region.producers, region.anchor]:
        case [graph.ConvOp() as before, graph.ConvOp() | graph.PoolOp() as window]:
            layers = Layers(before, window, None)
        case [graph.ConvOp() as before, graph.ConvOp() as window, graph.ConvOp() as after]:
            layers = Layers(before, window, after)
        case _:
            return None
    ends_well = layers.after is None or is_pointwise(layers.after)
    return layers if is_dense(before) and is_window(window) and ends_well else None


@dataclass(frozen=True)
class LineBuffered(PackingSchedule):
    """The panels of the convolution before the window have `vectors` of `width` lanes each.

    Those of the one after it have `last_vectors`.
    """

    name = "line_buffered"
    width: int
    rows: int
    vectors: int
    last_vectors: int = 1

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
        vectors = min(whole, key=partial(tile, pixels=before.spec.shape[2]))
        last = best_shape(window.spec.shape[2], region.shape[3], device).columns if after else width
        return cls(width, band_rows(window, device), vectors, ceil_div(last, width))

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
        lhs = addressable_lhs(launches, ConvContraction(layers.before), group=1)
        with launches.kernel() as k:
            _Item(self, k, layers, lhs).emit()


def band_rows(window: graph.WindowOp, device: DeviceDescription) -> int:
    """The most that still give each core as many bands as the next."""
    (images, height, *_), units = window.spec.typical.shape, device.compute_units
    is_plenty = images >= 8 * units
    return ceil_div(height, 1 if is_plenty else units // math.gcd(images, units))


class _Item:
    """The code of one work-item."""

    def __init__(self, tile: LineBuffered, k: RegionKernel, layers: Layers, lhs: Lhs) -> None:
        self.tile, self.k, self.lhs = tile, k, lhs
        self.before, self.window, self.after = layers
        images, self.height, self.pixels, self.channels = self.window.spec.shape
        (self.image, band), _ = k.grid([images, ceil_div(self.height, tile.rows)])
        self.first_row = band * tile.rows
        self.length = self.window.image_shape[1] + sum(self.window.padding[1])
        """Of a line, with its padding."""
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
        problem, (left, _) = ConvContraction(self.before), self.window.padding[1]
        start = flatten((self.image, row, Index()), self.before.spec.shape[:3])

        def address(pixel: Index, depth: Index) -> Index:
            return self.lhs.offset(problem.lhs_at(Index(), start + pixel, depth)[0])

        def store(pixel: Index, channel: Index, value: Value) -> None:
            at = self.image, row, pixel, channel
            value = self.k.load_given(self.window.input, at, self.before.result, value)
            self.lines.store((slot * self.length + left + pixel) * self.channels + channel, value)

        inputs = Matrix(self.k.memory(self.lhs.slot), address)
        self._multiply(self.before, self.tile.vectors, inputs, store)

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

        def keep(pixel: Index, channel: Index, value: Value) -> None:
            at = self.image, row, pixel, channel
            value = k.load_given(after.input, at, self.window.result, value)
            line.store(pixel * self.channels + channel, value)

        self._slide(first_line, keep)
        inputs = Matrix(line, lambda pixel, depth: pixel * self.channels + depth)
        self._multiply(after, self.tile.last_vectors, inputs, store)

    def _slide(self, first_line: Index, store: Store) -> None:
        """The windows of one row. Neighbouring pixels share weights, and most of their input."""
        k, width, window = self.k, self.tile.width, self.window
        (height, taps), stride = window.window_shape, window.strides[1]
        most = 8 if k.device.vector_registers >= 32 else 4
        count = ceil_div(self.pixels, ceil_div(self.pixels, most))
        with k.loops([ceil_div(self.pixels, count), self.channels // width]) as (block, vector):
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
                store(first + pixel, channel, totals[pixel])

    def _combiner(self, tap: Coordinates) -> Callable[[Value, Value], Value]:
        if isinstance(self.window, graph.PoolOp):
            return lambda total, seen: total.combine(self.kind, seen)
        weight = self.k.load(self.window.weights, tap)
        return lambda total, seen: seen.apply("mad", weight, total)

    def _multiply(self, op: graph.ConvOp, vectors: int, inputs: Matrix, store: Store) -> None:
        """One row of a dense convolution."""
        k, problem, pixels = self.k, ConvContraction(op), op.spec.shape[2]
        shape = best_rows(pixels, self.tile.width, vectors, k.device)
        panels, run = problem.packed_panels(k, shape.columns, group=1), problem.dense_run
        rows = shape.rows
        grid = ceil_div(problem.n, shape.columns), ceil_div(pixels, rows)
        with k.loops(grid) as (panel, block):
            first, sums = (block * rows).at_most(pixels - rows), Sums(k, shape)
            weights = Matrix(panels, lambda at, n: (panel * problem.k + at) * shape.columns + n)
            with k.loop(problem.k // run, "run") as number:
                left = inputs.moved(first, number * run)
                sums.add_product(left, weights.moved(number * run), run)
            with k.loops([rows, vectors], unroll=True) as (row, vector):
                channel = panel * shape.columns + sums.column(vector)
                store(first + row, channel, sums.registers[row, vector])

    def _allocate(self, name: str, pixels: int) -> Memory:
        size = pixels * self.channels
        return Memory.allocate(self.k, name, "private", size, DType.FLOAT32, CACHE_LINE_BYTES)
