"""A merge sort in which every element finds its own place.

    for run in 1, fan_in, fan_in², ...:             # a kernel each
        for each element:                           # a work-item each
            place = the start of its group of `fan_in` runs
            for each of those runs:
                place += how many in it come first  # by binary search
            order[place] = the element's index

That is more work than merging in order, but work-items never wait for each other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.sizes import Dim, highest, minimum
from ..codegen.coordinates import Coordinates, Mask, flatten, interleave
from ..codegen.index import Index
from ..codegen.region_kernel import RegionKernel, Slot
from ..codegen.values import Value
from ..region import Region
from .base import Launches, Schedule, ceil_div
from .spread import each_position

LONGEST_OPEN = 2**28
"""An open length needs the kernels for the longest that it may be."""

Entry = tuple[Value, Value]
"""An element, and its position in the input."""


@dataclass(frozen=True)
class MergeSort(Schedule):
    """Each kernel merges `fan_in` sorted runs: an element counts those before it in each."""

    name = "merge_sort"
    fan_in: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.SortOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls(16)

    def emit(self, launches: Launches) -> None:
        self.require(self.fan_in > 1 and self.fan_in.bit_count() == 1, "fan_in should be 2, 4, ...")
        op = cast(graph.SortOp, launches.region.anchor)
        length, lines = op.spec.shape[op.axis], graph.without_axes(op.spec.shape, [op.axis])
        shape, order, run = (*lines, length), None, 1
        longest = min(highest(length), LONGEST_OPEN) if isinstance(length, Dim) else length
        while True:
            is_last = run * self.fan_in >= longest
            with (
                launches.kernel(None if is_last else "merge") as k,
                each_position(k, launches.device, shape) as at,
            ):
                k.extents.append(length * (2**31 // LONGEST_OPEN))
                entry = _reader(k, op, order, at[:-1])
                own = entry(at[-1])
                place = self._place(k, op, entry, own, at[-1], run)
                if is_last:
                    k.store(interleave(at[:-1], (place,), [op.axis]), own[1].cast(DType.INT64))
                    return
                order, run = launches.scratch(shape, DType.INT32), run * self.fan_in
                k.memory(order).store(flatten((*at[:-1], place), shape), own[1])

    def _place(
        self,
        k: RegionKernel,
        op: graph.SortOp,
        entry: Callable[[Index], Entry],
        own: Entry,
        position: Index,
        run: int,
    ) -> Index:
        length, span = op.spec.shape[op.axis], run * self.fan_in
        first = position // span * span
        place = k.tile("place", k.index(first))
        with k.loop(minimum(self.fan_in, ceil_div(length, run)), "run") as number:
            before = k.tile("before", k.constant(0, DType.INT32))
            with k.loop(run.bit_length(), "halving") as halving:  # a binary search
                count = before.value + k.constant(run, DType.INT32).apply("shr", k.index(halving))
                offset = k.as_index(count, 2 * run) - 1
                other = first + number * run + offset
                with k.when(Mask.below(offset, run) & Mask.below(other, length)):
                    before.assign(_precedes(op, entry(other), own).select(count, before.value))
            place.assign(place.value + before.value)
        return k.as_index(place.value, length)


def _reader(
    k: RegionKernel, op: graph.SortOp, order: Slot | None, line: Coordinates
) -> Callable[[Index], Entry]:
    """Reads one line, as far as it has been sorted."""

    def entry(position: Index) -> Entry:
        origin = k.index(position)
        if order is not None:
            origin = k.memory(order).load(flatten((*line, position), order.spec.shape))
            position = k.as_index(origin, order.spec.shape[-1])
        return k.load(op.input, interleave(line, (position,), [op.axis])), origin

    return entry


def _precedes(op: graph.SortOp, a: Entry, b: Entry) -> Value:
    def is_less(x: Value, y: Value) -> Value:
        return (x < y) | (y.is_nan() & ~x.is_nan())

    x, y = (a[0], b[0]) if op.kind == "ascending" else (b[0], a[0])
    return is_less(x, y) | (~is_less(y, x) & (a[1] < b[1]))
