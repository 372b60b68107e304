"""Which keys some queries have to look at, and which of those need the mask."""

from dataclasses import dataclass
from functools import reduce

from ...dialects import graph
from ...support.sizes import is_multiple
from .coordinates import Coordinates, Mask
from .index import Index
from .region_kernel import RegionKernel


def is_ranged(op: graph.AttentionOp) -> bool:
    return op.mask is not None and isinstance(op.mask.owner, graph.RangedMaskOp)


@dataclass(frozen=True)
class KeyRanges:
    """The queries see no key outside `start..end`, which is not empty. The mask changes none of
    their scores in `clear_start..clear_end`."""

    start: Index
    end: Index
    clear_start: Index
    clear_end: Index

    @staticmethod
    def of(
        k: RegionKernel, op: graph.AttentionOp, batch: Coordinates, first: Index, rows: int
    ) -> "KeyRanges":
        """For `rows` queries from `first` on."""
        keys, ranged = graph.shape_of(op.key)[-2], op.mask and op.mask.owner
        if not isinstance(ranged, graph.RangedMaskOp):
            return KeyRanges(Index(), Index(keys), Index(), Index(0 if op.mask else keys))
        is_aligned = first.is_multiple_of(ranged.band) or (
            is_multiple(ranged.band, rows) and first.is_multiple_of(rows)
        )
        offsets = [*range(0, rows, ranged.band), *([rows - 1] if not is_aligned else [])]
        last = graph.shape_of(ranged.ranges)[-2] - 1
        bands = [((first + offset) // ranged.band).at_most(last) for offset in offsets]

        def bound(position: int, extreme: str, count: int) -> Index:
            values = (k.load(ranged.ranges, (*batch, band, Index(position))) for band in bands)
            return k.as_index(reduce(lambda a, b: a.apply(extreme, b), values), count)

        start, last_key = bound(0, "min", keys), bound(1, "max", keys)
        return KeyRanges(start, last_key + 1, bound(2, "max", keys + 1), bound(3, "min", keys + 1))

    def steps(self, k: RegionKernel, keys: int, most: int) -> tuple[Index, Index]:
        """The first of `most` steps of `keys` that has one which is seen, and how many follow."""
        if not self.end.terms:
            return Index(), Index(most)
        first = k.as_index(k.index(self.start // keys), most)
        return first, k.as_index(k.index((self.end - 1) // keys - first), most) + 1

    def are_clear(self, first: Index, count: int) -> Mask:
        """Whether the mask leaves `count` keys from `first` on alone, and they all exist."""
        return Mask.of(first - self.clear_start, self.clear_end - count - first)
