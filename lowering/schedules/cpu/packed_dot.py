"""A product with weights of 4 or 8 bits on a CPU, which unpacks them in registers.

    for each row and block:  round the inputs to bytes, by their largest      # with `byte_products`
    for each tile of `strips` strips of columns, and `rows` rows:
        for each block:
            products = 0
            for each word:                     # a vector of them has 4 or 8 rows of 16 columns
                products += inputs[row, word's rows] · codes
            sums += (products - zero * sum of the inputs) * scales

The weights are read once, in the order in which they lie. One row is as fast as the memory, and
so gets a kernel of its own, without the tile's other rows.

AVX2 multiplies bytes only into sums of 16 bits. Those hold the products of half-bytes for 32 rows,
so with `pairs` the codes are taken half a byte at a time, and nothing ever saturates.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self, cast

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.graph.packed import STRIP
from ....dialects.host import target_device
from ....passes.matching import producer
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import highest, lowest, typical
from ...codegen.builder import Tile
from ...codegen.coordinates import Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel, Slot
from ...codegen.values import Value, add_halves, add_pairs, add_products
from ...region import Region
from ..base import Launches, Schedule, ceil_div, one_if_at_most
from ..byte_rounding import as_bytes, byte_scale, in_word_order, magnitude_bits
from ..contraction import Contraction, contraction_of
from ..spread import each_position
from .register_tile import ROWS_IN_AN_ITEM, tiles_in_an_item
from .staging import Lhs, addressable_lhs

MOST_ROWS = 6
MOST_PAIRED_ROWS = 4
"""Only their short sums need registers."""
SHORT_SUM = 32
"""Rows. Each half of a lane gets half of them, and 16 × 15 × 127 is less than 2¹⁵."""
WORDS_AHEAD = 32
"""How far ahead a strip is fetched, in cache lines."""


@dataclass(frozen=True)
class PackedDot(Schedule):
    """A work-item takes `tiles` tiles of `rows` rows, through `strips` strips of the weights."""

    name = "packed_dot"
    rows: int
    strips: int
    tiles: int
    byte_products: int = 0
    pairs: int = 0

    @classmethod
    def accepts(cls, region: Region) -> bool:
        dot = region.anchor
        if not isinstance(dot, graph.DotOp) or dot.transpose_rhs:
            return False
        return dot.spec.dtype.widened is DType.FLOAT32 and bool(producer(dot.rhs, graph.UnpackOp))

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        if device.kind != "cpu":
            return None
        problem = contraction_of(region.anchor)
        registers = device.vector_registers * device.vector_width // STRIP
        strips = 2 if registers >= 32 and highest(problem.m) > 1 else 1
        # Each element of the tile has its products and its sum, and each strip its codes.
        rows = max(min(MOST_ROWS, highest(problem.m), (registers - 4) // (2 * strips)), 1)
        in_bytes = takes_bytes(cast(graph.UnpackOp, problem.rhs.owner))
        if pairs := in_bytes and "int8_dot" not in device.features:
            rows, strips = max(min(MOST_PAIRED_ROWS, highest(problem.m)), 1), 1
        row_tiles, panels = typical(ceil_div(problem.m, rows)), ceil_div(problem.n, strips * STRIP)
        tiles = tiles_in_an_item(row_tiles, ROWS_IN_AN_ITEM // rows, panels, device)
        return cls(rows, strips, tiles, in_bytes, pairs)

    def emit(self, launches: Launches) -> None:
        problem = contraction_of(launches.region.anchor)
        weights = cast(graph.UnpackOp, problem.rhs.owner)
        self.require(weights.byte_products or not self.byte_products, "the weights forbid bytes")
        inputs = (
            _rounded(launches, problem, weights)
            if self.byte_products
            else addressable_lhs(launches, problem, 1)
        )
        has_two_forms = lowest(problem.m) <= 1 < self.rows
        is_one_row = one_if_at_most(problem.m, 1) if has_two_forms else 0
        with launches.kernel(only_if=1 - is_one_row) as k:
            _Item(self, k, problem, inputs).emit()
        if has_two_forms:
            with launches.kernel(f"{launches.region.title}_row", only_if=is_one_row) as k:
                _Item(replace(self, rows=1, strips=1, tiles=1), k, problem, inputs).emit()


def takes_bytes(weights: graph.UnpackOp) -> bool:
    """Whether a dot with them rounds its inputs: where that is allowed, and gains."""
    device = target_device(weights)
    gains = device.kind == "cpu" and not {"int8_dot", "x86"}.isdisjoint(device.features)
    return weights.byte_products and gains and graph.allows_fast_math(weights)


@dataclass(frozen=True)
class _Bytes:
    """The inputs, rounded. The others have an element for each row and block."""

    codes: Slot
    scales: Slot
    totals: Slot
    """The sum of the codes. Without `zeros`, it is already multiplied by minus the middle code."""


def _rounded(launches: Launches, problem: Contraction, weights: graph.UnpackOp) -> _Bytes:
    shape = problem.m, problem.k // weights.block
    codes = launches.scratch((*shape, weights.block), DType.INT8)
    scales, totals = (launches.scratch(shape, dtype) for dtype in (DType.FLOAT32, DType.INT32))
    with launches.kernel("round") as k, each_position(k, launches.device, shape) as (row, block):
        columns = [start + lanes(STRIP) for start in range(0, weights.block, STRIP)]
        places = (problem.lhs_at(Index(), row, block * weights.block + x)[0] for x in columns)
        values = [k.load(problem.lhs, at).splat(STRIP) for at in places]
        largest = reduce(lambda a, b: a.apply("max", b), map(magnitude_bits, values))
        scale = byte_scale(largest.combine_lanes("max"))
        factor = 1 / scale
        total = k.constant(0, DType.INT32)
        for column, value in zip(columns, values):
            total += (rounded := as_bytes(value, factor))
            address = flatten((row, block, column), codes.spec.shape)
            k.memory(codes).store(address, in_word_order(rounded, weights.bits))
        total = total.combine_lanes("add") * (-weights.middle_code if weights.zeros is None else 1)
        k.memory(scales).store(flatten((row, block), shape), scale)
        k.memory(totals).store(flatten((row, block), shape), total)
    return _Bytes(codes, scales, totals)


class _Item:
    """The code of one work-item."""

    def __init__(
        self, tile: PackedDot, k: RegionKernel, problem: Contraction, inputs: _Bytes | Lhs
    ) -> None:
        self.tile, self.k, self.problem, self.inputs = tile, k, problem, inputs
        self.weights = cast(graph.UnpackOp, problem.rhs.owner)
        self.blocks = problem.k // self.weights.block
        self.row_tiles, count = ceil_div(problem.m, tile.rows), ceil_div(problem.n, STRIP)
        grid = ceil_div(self.row_tiles, tile.tiles), ceil_div(count, tile.strips)
        (chunk, panel), _ = k.grid(grid)
        self.first_tile, self.first_strip = chunk * tile.tiles, panel * tile.strips
        # Strips and rows past the end repeat the last one, which costs less than a branch.
        self.strips = [(self.first_strip + n).at_most(count - 1) for n in range(tile.strips)]

    def emit(self) -> None:
        tile, k, problem = self.tile, self.k, self.problem
        with k.loop((self.row_tiles - self.first_tile).at_most(tile.tiles), "tile") as number:
            first = (self.first_tile + number) * tile.rows
            rows = [(first + n).at_most(problem.m - 1) for n in range(tile.rows)]
            sums = self._registers("sum", DType.FLOAT32)
            with k.loop(self.blocks, "block") as block:
                if isinstance(self.inputs, _Bytes):
                    self._add_bytes(sums, self.inputs, rows, block)
                else:
                    self._add_floats(sums, self.inputs, rows, block)
            self._finish(sums, first)

    def _add_bytes(self, sums: Tile, inputs: _Bytes, rows: list[Index], block: Index) -> None:
        k, weights = self.k, self.weights
        products = self._registers("product", DType.INT32)
        places = [row * self.blocks + block for row in rows]
        totals = [k.memory(inputs.totals).load(place) for place in places]
        if weights.zeros is None:
            for row, strip in self._each():
                products[Index(row), Index(strip)] = totals[row]
        starts = [k.memory(inputs.codes).near(place * weights.block) for place in places]
        multiply = self._multiply_in_pairs if self.tile.pairs else self._multiply_bytes
        multiply(products, starts, block)
        for row, strip in self._each():
            at = Index(row), Index(strip)
            product = products[at].cast(DType.FLOAT32)
            if weights.zeros is not None:
                zero = self._for_block(weights.zeros, strip, block)
                product = zero.apply("mad", -totals[row].cast(DType.FLOAT32), product)
            scale = self._for_block(weights.scales, strip, block)
            scale *= k.memory(inputs.scales).load(places[row])
            sums[at] = product.apply("mad", scale, sums[at])

    def _multiply_bytes(self, products: Tile, starts: list[Memory], block: Index) -> None:
        weights, count = self.weights, self.weights.codes_in_a_word
        with self.k.loop(weights.block // count, "word", unroll=True) as word:
            words = self._words(block, word)
            for half in range(8 // weights.bits):
                codes = _half_bytes(words, half) if weights.bits == 4 else words
                _accumulate(add_products, products, codes, starts, word * count + 4 * half)

    def _multiply_in_pairs(self, products: Tile, starts: list[Memory], block: Index) -> None:
        """The halves of a byte are two codes, or else the two digits of one."""
        k, weights, count = self.k, self.weights, self.weights.codes_in_a_word
        rows, are_digits = math.gcd(weights.block, SHORT_SUM), weights.bits == 8
        with k.loop(weights.block // rows, "part") as part:
            for halves in ([0], [1]) if are_digits else ([0, 1],):
                short = self._registers("short", DType.INT32)
                with k.loop(rows // count, "word", unroll=True) as number:
                    words = self._words(block, word := part * (rows // count) + number)
                    for position, half in enumerate(halves):
                        depth = word * count + 4 * position
                        _accumulate(add_pairs, short, _half_bytes(words, half), starts, depth)
                with k.loops(short.shape, unroll=True) as at:
                    products[at] = add_halves(short[at], 16 ** halves[0], products[at])

    def _add_floats(self, sums: Tile, inputs: Lhs, rows: list[Index], block: Index) -> None:
        k, weights, count = self.k, self.weights, self.weights.codes_in_a_word
        products = self._registers("product", DType.FLOAT32)
        zeros = [
            self._for_block(weights.zeros, strip, block) if weights.zeros else weights.middle_code
            for strip in range(self.tile.strips)
        ]
        with k.loop(weights.block // count, "word") as word:
            words = self._words(block, word)
            with k.loop(count, "code", unroll=True) as code:
                shift = k.index(code * weights.bits).cast(DType.UINT32)
                codes = (x.apply("shr", shift) & (1 << weights.bits) - 1 for x in words)
                centred = [
                    x.cast(DType.INT32).cast(DType.FLOAT32) - z for x, z in zip(codes, zeros)
                ]
                depth = block * weights.block + word * count + code
                for row, strip in self._each():
                    place = inputs.offset(self.problem.lhs_at(Index(), rows[row], depth)[0])
                    at, value = (Index(row), Index(strip)), k.memory(inputs.slot).load(place)
                    products[at] = centred[strip].apply("mad", value, products[at])
        for row, strip in self._each():
            at, scale = (Index(row), Index(strip)), self._for_block(weights.scales, strip, block)
            sums[at] = products[at].apply("mad", scale, sums[at])

    def _words(self, block: Index, word: Index) -> list[Value]:
        """A vector for each strip."""
        k, weights = self.k, self.weights
        row = block * (weights.block // weights.codes_in_a_word) + word
        for strip in self.strips:
            k.prefetch_loaded(weights.words, (strip, row + WORDS_AHEAD, Index()))
        return [k.load(weights.words, (x, row, lanes(STRIP))).splat(STRIP) for x in self.strips]

    def _for_block(self, tensor: SSAValue, strip: int, block: Index) -> Value:
        at = self.strips[strip], block, lanes(STRIP)
        return self.k.load(tensor, at).cast(DType.FLOAT32).splat(STRIP)

    def _finish(self, sums: Tile, first_row: Index) -> None:
        """From memory, the epilogue can be a loop: one copy of its code compiles much faster."""
        k, problem, shape = self.k, self.problem, (self.tile.rows, self.tile.strips, STRIP)
        kept = Memory.allocate(k, "sums", "private", math.prod(shape), DType.FLOAT32)
        with k.loops(sums.shape, unroll=True) as at:
            kept.store(flatten((*at, lanes(STRIP)), shape), sums[at])
        with k.loops(sums.shape) as (row, strip):
            lane = lanes(STRIP)
            m, n = first_row + row, (self.first_strip + strip) * STRIP + lane
            inside = Mask.below(m, problem.m) & Mask.below(n, problem.n)
            value = kept.load(flatten((row, strip, lane), shape))
            k.store(problem.result_at(Index(), m, n), value, inside)

    def _registers(self, name: str, dtype: DType) -> Tile:
        zeros = self.k.constant(0, dtype).splat(STRIP)
        return self.k.tile(name, zeros, self.tile.rows, self.tile.strips)

    def _each(self) -> list[tuple[int, int]]:
        return [(row, strip) for row in range(self.tile.rows) for strip in range(self.tile.strips)]


def _half_bytes(words: list[Value], half: int) -> list[Value]:
    return [x.apply("shr", 4 * half) & 0x0F0F0F0F for x in words]


def _accumulate(
    add: Callable[[Value, Value, Value], Value],
    products: Tile,
    codes: list[Value],
    starts: list[Memory],
    depth: Index,
) -> None:
    """Each strip's `codes` meet four bytes of each row."""
    for row, start in enumerate(starts):
        four = start.load_words(start.origin + depth).splat(STRIP)
        for strip, own in enumerate(codes):
            at = Index(row), Index(strip)
            products[at] = add(own, four, products[at])
