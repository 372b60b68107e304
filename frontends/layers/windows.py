"""How a window moves over an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...dialects.graph import Padding
from ...support.dtypes import Array
from ...support.limits import checked_folding


@dataclass(frozen=True)
class Axis:
    """How the window moves along one spatial axis."""

    size: int
    window: int
    stride: int
    dilation: int

    @property
    def reach(self) -> int:
        return (self.window - 1) * self.dilation + 1

    @property
    def same_padding(self) -> int:
        """How much padding in all gives one output for each stride."""
        return max(0, (self.size - 1) // self.stride * self.stride + self.reach - self.size)


def halves(total: int) -> tuple[int, int]:
    return total // 2, total - total // 2


def window_sizes(
    axes: Sequence[Axis], padding: Padding, outputs: Sequence[int], with_padding: bool = False
) -> Array:
    """How many elements each window of an average pool holds."""
    checked_folding(math.prod(outputs))
    counts: list[Array] = []
    for axis, (low, high), size in zip(axes, padding, outputs):
        starts = np.arange(size) * axis.stride - low
        bounds = (-low, axis.size + high) if with_padding else (0, axis.size)
        first, end = ((-((starts - n) // axis.dilation)).clip(0, axis.window) for n in bounds)
        counts.append(end - first)
    return reduce(np.multiply.outer, counts)
