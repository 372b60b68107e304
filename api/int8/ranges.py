"""What calibration keeps of a tensor's values, and the range that it then chooses."""

from dataclasses import dataclass

import numpy as np

from ...passes.int8.inserting import Range
from ...support.dtypes import Array
from ...support.errors import InputError

METHODS = "minmax", "percentile", "mse"
GROUP = 16
"""The device gives the extremes of this many values. Rare, large ones are then seen one by one."""
_DROPPED_BITS = 17
"""Of a float32. The rest numbers its bin, so no range needs to be known beforehand."""
_BINS = 0x7F800000 >> _DROPPED_BITS
_EDGES = (np.arange(_BINS, dtype=np.uint32) << _DROPPED_BITS).view(np.float32).astype(np.float64)


class Tail:
    """A histogram of the magnitudes on one side of zero."""

    def __init__(self) -> None:
        self.counts, self.largest = np.zeros(_BINS, np.int64), 0.0

    def add(self, extremes: Array) -> None:
        sizes = extremes[extremes > 0]
        self.counts += np.bincount(sizes.view(np.int32) >> _DROPPED_BITS, minlength=_BINS)
        self.largest = max(self.largest, float(sizes.max(initial=0)))

    def exceeded_by(self, count: float) -> float:
        """The smallest limit that clips at most `count` values."""
        beyond = np.cumsum(self.counts[::-1])[::-1]
        return min(float(_EDGES[beyond <= count].min(initial=np.inf)), self.largest)

    def balanced(self, other: float, rounded: float) -> float:
        """The limit of least squared error, with `rounded` values between it and `other`."""
        count, total, squares = (np.cumsum((self.counts * _EDGES**n)[::-1])[::-1] for n in range(3))
        clipping = squares - 2 * _EDGES * total + _EDGES**2 * count
        rounding = rounded * ((_EDGES + other) / 255) ** 2 / 12
        return min(float(_EDGES[np.argmin(clipping + rounding)]) * (1 + 2**-6), self.largest)


class Histogram:
    def __init__(self) -> None:
        self.below, self.above, self.size, self.nonzero = Tail(), Tail(), 0, 0.0

    def add(self, lows: Array, highs: Array, nonzero: Array) -> None:
        self.below.add(-lows)
        self.above.add(highs)
        self.size += GROUP * highs.size
        self.nonzero += float(nonzero)


@dataclass(frozen=True)
class RangeChoice:
    method: str
    percentile: float

    @staticmethod
    def of(method: str, percentile: float) -> "RangeChoice":
        name = str(method).strip().lower().replace("-", "").replace("_", "")
        if name not in METHODS:
            raise InputError(
                f"there is no calibration method {method!r}; choose {', '.join(METHODS)}"
            )
        if not 99 <= percentile <= 100:
            raise InputError(f"the percentile should lie between 99 and 100, not {percentile}")
        return RangeChoice(name, percentile)

    def range_of(self, seen: Histogram) -> Range:
        low, high = seen.below.largest, seen.above.largest
        if self.method == "percentile":
            clipped = seen.size * (1 - self.percentile / 100)
            # A tensor that is nearly all zeros keeps its few values.
            low, high = (x.exceeded_by(clipped) or x.largest for x in (seen.below, seen.above))
        elif self.method == "mse":
            low = seen.below.balanced(high, seen.nonzero)
            high = seen.above.balanced(low, seen.nonzero)
        return -low, high
