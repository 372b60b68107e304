"""Non-maximum suppression on a CPU, with a work-item for each image and class.

    for each block of scores:
        peaks[block] = its best score
    for each box above the floor, until `limit` are kept:
        block = the first with the best peak
        box = the first in it that has that score, and has not had its turn
        peaks[block] = the best of the others
        keep the box, unless it overlaps one that was kept      # a vector of those at a time

Nothing is sorted, and a box that never gets its turn is never compared. With blocks of about the
square root of the number of boxes, each turn reads only a few vectors.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self, cast

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Size, typical
from ...codegen.coordinates import Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ..base import Launches, Schedule, ceil_div

_NO_PLACE = 2**31 - 1


@dataclass(frozen=True)
class Suppression(Schedule):
    name = "suppression"
    width: int

    @classmethod
    def takes_whole(cls, op: graph.CompositeOp, device: DeviceDescription) -> bool:
        return isinstance(op, graph.SuppressOp) and device.kind == "cpu"

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.SuppressOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls(device.vector_width)

    def emit(self, launches: Launches) -> None:
        op = cast(graph.SuppressOp, launches.region.anchor)
        with launches.kernel() as k:
            (image, kind), _ = k.grid(op.shape[:2])
            candidates = _Candidates(launches, k, op, (image, kind), self.width)
            kept = _KeptBoxes(launches, k, op, (image, kind), self.width)
            limit = k.load(op.limit, ()).apply("min", op.shape[2]).apply("max", 0).cast(DType.INT32)
            with k.loop(candidates.count, "turn"), k.when(kept.count.value < limit):
                box = candidates.take_best()
                edges = [k.load(op.boxes, (image, Index(side), box)) for side in range(4)]
                with k.when(~kept.overlaps(edges)):
                    k.store((image, kind, kept.append(edges)), k.index(box))
            with k.loop(op.shape[2], "rank") as rank, k.when(~(k.index(rank) < kept.count.value)):
                k.store((image, kind, rank), k.constant(-1, DType.INT32))


class _Candidates:
    """Gives out the boxes of one row by falling score, and equal ones by position."""

    def __init__(
        self,
        launches: Launches,
        k: RegionKernel,
        op: graph.SuppressOp,
        row: Sequence[Index],
        width: int,
    ) -> None:
        self._k, self._op, self._row, self._width = k, op, row, width
        self._boxes, self._dtype = graph.shape_of(op.scores)[2], graph.dtype_of(op.scores).widened
        self._block = ceil_div(math.isqrt(typical(self._boxes)), width) * width
        self._blocks = ceil_div(self._boxes, self._block * width) * width
        shape = *op.shape[:2], self._blocks
        self._peaks = k.memory(launches.scratch(shape, self._dtype))
        self._first_peak = flatten((*row, Index()), shape)
        self._last_score = k.tile("score", k.constant(math.inf, self._dtype))
        self._last_box = k.tile("box", k.constant(-1, DType.INT32))
        self.count = self._find_peaks()

    def take_best(self) -> Index:
        def peaks(blocks: Index) -> Value:
            return self._peaks.load(self._first_peak + blocks)

        k, best = self._k, self._highest(self._blocks, peaks)
        found = self._first(self._blocks, Index(), lambda blocks: peaks(blocks).compare("eq", best))
        block = k.as_index(found, self._blocks, "block")
        start = block * self._block
        box = self._first(
            self._block, start, lambda n: self._waiting(start + n).compare("eq", best)
        )
        self._last_score.assign(best)
        self._last_box.assign(box)
        others = self._highest(self._block, lambda n: self._waiting(start + n))
        self._peaks.store(self._first_peak + block, others)
        return k.as_index(box, self._boxes, "box")

    def _find_peaks(self) -> Index:
        """Also counts the boxes above the floor."""
        k = self._k
        counts = k.tile("counts", k.constant(0, DType.INT32).splat(self._width))

        def counted(boxes: Index) -> Value:
            scores = self._scores(boxes)
            counts.assign(counts.value + (scores > k.load(self._op.floor, ())).cast(DType.INT32))
            return scores

        with k.loop(self._blocks, "block") as block:
            peak = self._highest(self._block, lambda n: counted(block * self._block + n))
            self._peaks.store(self._first_peak + block, peak)
        return k.as_index(counts.value.combine_lanes("add"), self._boxes + 1, "count")

    def _scores(self, boxes: Index) -> Value:
        inside = Mask.below(boxes, self._boxes)
        return self._k.load(self._op.scores, (*self._row, boxes), inside, -math.inf).splat(
            self._width
        )

    def _waiting(self, boxes: Index) -> Value:
        """The scores, with -inf for the boxes that have had their turn."""
        scores, last = self._scores(boxes), self._last_score.value
        is_later = scores.compare("eq", last) & (self._k.index(boxes) > self._last_box.value)
        return ((scores < last) | is_later).select(scores, -math.inf)

    def _highest(self, count: Size, values: Callable[[Index], Value]) -> Value:
        """It passes over NaN."""
        best = self._k.tile("best", self._k.constant(-math.inf, self._dtype).splat(self._width))
        with self._k.loop(count // self._width) as step:
            found = values(step * self._width + lanes(self._width))
            best.assign((found > best.value).select(found, best.value))
        return best.value.combine_lanes("max")

    def _first(self, count: Size, start: Index, holds: Callable[[Index], Value]) -> Value:
        first = self._k.tile("first", self._k.constant(_NO_PLACE, DType.INT32).splat(self._width))
        with self._k.loop(count // self._width) as step:
            offsets = step * self._width + lanes(self._width)
            places = holds(offsets).select(self._k.index(start + offsets), _NO_PLACE)
            first.assign(first.value.apply("min", places))
        return first.value.combine_lanes("min")


class _KeptBoxes:
    """Their four edges and their areas, each in a row of its own."""

    def __init__(
        self,
        launches: Launches,
        k: RegionKernel,
        op: graph.SuppressOp,
        row: Sequence[Index],
        width: int,
    ) -> None:
        self._k, self._op, self._row, self._width = k, op, row, width
        self._shape = *op.shape[:2], 5, ceil_div(op.shape[2], width) * width
        self._memory = k.memory(launches.scratch(self._shape, graph.dtype_of(op.boxes).widened))
        self.count = k.tile("kept", k.constant(0, DType.INT32))

    def append(self, edges: Sequence[Value]) -> Index:
        """Gives the box's rank."""
        rank = self._k.as_index(self.count.value, self._op.shape[2], "rank")
        vector, lane = divmod(rank, self._width)
        for side, value in enumerate([*edges, _area(*edges)]):
            with self._k.when(Mask.below(lane, 1)):  # whole vectors are read, so fill each new one
                ranks = vector * self._width + lanes(self._width)
                self._memory.store(self._address(side, ranks), value.splat(self._width))
            self._memory.store(self._address(side, rank), value)
        self.count.assign(self.count.value + 1)
        return rank

    def overlaps(self, edges: Sequence[Value]) -> Value:
        k, width, area = self._k, self._width, _area(*edges)
        count = k.as_index(self.count.value, self._op.shape[2], "kept")
        hits = k.tile("hits", k.constant(0, DType.INT32).splat(width))
        with k.loop((count + width - 1) // width) as step:
            ranks = step * width + lanes(width)
            *others, areas = (self._memory.load(self._address(side, ranks)) for side in range(5))
            kinds: list[graph.Combiner] = ["max", "max", "min", "min"]
            shared = _area(*(x.combine(kind, own) for kind, x, own in zip(kinds, others, edges)))
            is_near = shared / (areas + area - shared) > k.load(self._op.overlap, ())
            hits.assign(
                hits.value | (is_near & (k.index(ranks) < k.index(count))).cast(DType.INT32)
            )
        return hits.value.combine_lanes("max") > 0

    def _address(self, side: int, rank: Index) -> Index:
        return flatten((*self._row, Index(side), rank), self._shape)


def _area(top: Value, left: Value, bottom: Value, right: Value) -> Value:
    height, width = ((side < 0).select(side.like(0), side) for side in (bottom - top, right - left))
    return height * width
