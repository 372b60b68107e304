"""How a warp of the `matvec` schedule reads each layout of weights, 16 bytes in a load."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import cast

from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.graph.packed import STRIP
from ....dialects.host import target_device
from ....dialects.kernel import CHUNK_BYTES, WARP
from ....passes.matching import producer
from ....support.dtypes import DType
from ...codegen.builder import Tile
from ...codegen.coordinates import Coordinates, Mask
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory, shuffled
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value, add_products
from ..base import ceil_div
from ..byte_rounding import as_bytes, byte_scale, in_word_order, magnitude_bits
from ..contraction import DotContraction
from ..team import Team

LONGEST_RUN = 32
"""Of packed weights, which then have one scale."""
TWO_TO_THE_23_BITS = 0x4B000000
"""An integer in the low bits of that float is added to it, faster than a conversion could."""


@dataclass(frozen=True)
class Access:
    """In a step, a work-item takes `width` columns of a strip, and a `run` of values of k."""

    across: int
    """Work-items that lie side by side along n. The rest of the warp lies `along` k."""
    width: int
    run: int
    loads: int = 1

    @staticmethod
    def of(problem: DotContraction, is_wide: bool) -> "Access":
        if weights := _packed(problem):
            run = math.gcd(weights.block, LONGEST_RUN)
            return Access(STRIP // 4, 4, run, run // weights.codes_in_a_word)
        chunk = CHUNK_BYTES // graph.dtype_of(problem.rhs).itemsize
        return Access(4, chunk, 1) if is_wide else Access(1, 1, chunk)

    @property
    def along(self) -> int:
        return WARP // self.across

    @property
    def strip(self) -> int:
        return self.across * self.width


def takes_bytes(problem: DotContraction) -> bool:
    """Whether it rounds its row: where that is allowed, and the device multiplies bytes."""
    weights = _packed(problem)
    gains = not {"mma", "dp4a"}.isdisjoint(target_device(problem.op).features)
    return bool(weights and weights.byte_products and gains and graph.allows_fast_math(weights))


def reader_of(
    k: RegionKernel, problem: DotContraction, access: Access, across: Index, in_bytes: bool
) -> "Reader":
    kind = _ByteCodes if in_bytes else _FloatCodes if _packed(problem) else _Dense
    return kind(k, problem, access, across * access.width + lanes(access.width))


def _packed(problem: DotContraction) -> graph.UnpackOp | None:
    return None if problem.op.transpose_rhs else producer(problem.rhs, graph.UnpackOp)


class Reader(ABC):
    """`column` is a work-item's place in a strip, and a `run` is counted from the start of k."""

    row: Memory

    def __init__(
        self, k: RegionKernel, problem: DotContraction, access: Access, column: Index
    ) -> None:
        self.k, self.problem, self.access, self.column = k, problem, access, column

    def stage(self, everyone: Team) -> None:
        """Puts the row in local memory, and zeros after it up to a whole load."""
        k, dtype = self.k, graph.dtype_of(self.problem.lhs)
        width = CHUNK_BYTES // dtype.itemsize
        length = self.problem.k + -self.problem.k % width
        self.row = Memory.allocate(k, "row", "local", length, dtype)
        with everyone.share(length, width) as (depth, inside):
            self.row.store(depth, self._load_row(depth), inside)

    @abstractmethod
    def prefetch(self, strip: Index, run: Index) -> None: ...

    @abstractmethod
    def add_products(self, sums: Tile, strips: list[Index], run: Index) -> None:
        """Adds nothing for a run past the end."""

    def _load_row(self, depth: Index) -> Value:
        at, _ = self.problem.lhs_at(Index(), Index(), depth)
        return self.k.load(self.problem.lhs, at, Mask.below(depth, self.problem.k), 0)

    def _exists(self, run: Index) -> Mask:
        return Mask.below(run, ceil_div(self.problem.k, self.access.run))


class _Dense(Reader):
    """Lanes run along k or along n, whichever lies together."""

    def prefetch(self, strip: Index, run: Index) -> None:
        n = strip * self.access.strip + self.column
        at = self.problem.rhs_at(Index(), run * self.access.run, _first(n))
        self.k.prefetch_loaded(self.problem.rhs, at)

    def add_products(self, sums: Tile, strips: list[Index], run: Index) -> None:
        problem, length = self.problem, self.access.run
        depth = run * length + lanes(length)
        x = self.row.load(depth, self._exists(run))
        for number, strip in enumerate(strips):
            n = strip * self.access.strip + self.column
            inside = Mask.below(depth, problem.k) & Mask.below(n, problem.n)
            weights = self.k.load(problem.rhs, problem.rhs_at(Index(), depth, n), inside, 0)
            terms = x * weights
            sums[Index(number)] += terms.combine_lanes("add") if length > 1 else terms


class _Codes(Reader):
    """The operands of `graph.unpack`. Lanes are columns, and each holds a word of codes."""

    @property
    def weights(self) -> graph.UnpackOp:
        return cast(graph.UnpackOp, self.problem.rhs.owner)

    def prefetch(self, strip: Index, run: Index) -> None:
        for word in range(self.access.loads):
            at = strip, run * self.access.loads + word, _first(self.column)
            self.k.prefetch_loaded(self.weights.words, at)
        for tensor in self.weights.operands[1:]:
            self.k.prefetch_loaded(tensor, (*self._block(strip, run)[:2], _first(self.column)))

    def _words(self, strip: Index, run: Index, word: Index) -> Value:
        at = strip, run * self.access.loads + word, self.column
        return self.k.load(self.weights.words, at, self._exists(run)).splat(self.access.width)

    def _for_block(self, tensor: SSAValue, strip: Index, run: Index) -> Value:
        value = self.k.load(tensor, self._block(strip, run), self._exists(run), 0)
        return value.cast(DType.FLOAT32).splat(self.access.width)

    def _zero(self, strip: Index, run: Index) -> Value:
        if self.weights.zeros is None:
            return self.k.constant(self.weights.middle_code, DType.FLOAT32)
        return self._for_block(self.weights.zeros, strip, run)

    def _block(self, strip: Index, run: Index) -> Coordinates:
        return strip, run // (self.weights.block // self.access.run), self.column


class _FloatCodes(_Codes):
    def add_products(self, sums: Tile, strips: list[Index], run: Index) -> None:
        k, bits, count = self.k, self.weights.bits, self.weights.codes_in_a_word
        products = k.tile("product", k.constant(0, DType.FLOAT32).splat(sums.width), len(strips))
        offsets = [self._zero(strip, run) + 2**23 for strip in strips]
        with k.loop(self.access.loads, "word", unroll=True) as word:
            depth = run * self.access.run + word * count + lanes(count)
            x = self.row.load(depth, self._exists(run))
            for number, (strip, offset) in enumerate(zip(strips, offsets)):
                words, total = self._words(strip, run, word), products[Index(number)]
                for lane in range(count):
                    code = words.apply("shr", lane * bits) & (1 << bits) - 1
                    centred = (code | TWO_TO_THE_23_BITS).bitcast(DType.FLOAT32) - offset
                    total = centred.apply("mad", x.extract(lane), total)
                products[Index(number)] = total
        for number, strip in enumerate(strips):
            at, scale = Index(number), self._for_block(self.weights.scales, strip, run)
            sums[at] = products[at].apply("mad", scale, sums[at])


class _ByteCodes(_Codes):
    """The row is rounded to bytes, with a scale for each run."""

    scales: Memory

    def stage(self, everyone: Team) -> None:
        k, run, width = self.k, self.access.run, 8
        self.row = Memory.allocate(k, "row", "local", self.problem.k, DType.INT8)
        self.scales = Memory.allocate(k, "scales", "local", self.problem.k // run, DType.FLOAT32)
        with everyone.share(self.problem.k, width) as (depth, inside):
            values, holders = self._load_row(depth).splat(width), run // width
            largest = magnitude_bits(values).combine_lanes("max")
            while holders := holders // 2:
                other = shuffled(largest.bitcast(DType.FLOAT32), holders)
                largest = largest.apply("max", other.bitcast(DType.INT32))
            scale = byte_scale(largest)
            codes = in_word_order(as_bytes(values, 1 / scale), self.weights.bits)
            self.row.store(depth, codes, inside)
            self.scales.store(depth // run, scale, inside & Mask.below(_first(depth) % run, 1))

    def add_products(self, sums: Tile, strips: list[Index], run: Index) -> None:
        k, bits, zero = self.k, self.weights.bits, self.k.constant(0, DType.INT32)
        held = run.at_most(self.scales.size - 1)
        x = [
            self.row.load_words(held * self.access.run + n, 4)
            for n in range(0, self.access.run, 16)
        ]
        fours = [words.extract(lane) for words in x for lane in range(4)]
        total = zero
        for four in fours:
            total = add_products(k.constant(0x01010101, DType.UINT32), four, total)
        for number, strip in enumerate(strips):
            products = zero.splat(sums.width)
            for position, four in enumerate(fours):
                word, half = divmod(position, 8 // bits)
                codes = self._words(strip, run, Index(word))
                codes = codes.apply("shr", 4 * half) & 0x0F0F0F0F if bits == 4 else codes
                products = add_products(codes, four.splat(sums.width), products)
            centred = products.cast(DType.FLOAT32) - self._zero(strip, run) * total.cast(
                DType.FLOAT32
            )
            scale = self._for_block(self.weights.scales, strip, run) * self.scales.load(held)
            sums[Index(number)] = centred.apply("mad", scale, sums[Index(number)])


def _first(index: Index) -> Index:
    """In the first lane."""
    return index.substitute(index.lane, 0) if index.lane else index
