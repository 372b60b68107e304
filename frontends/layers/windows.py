"""How a window moves over an image."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain

import numpy as np

from ...dialects.graph import GraphBuilder, Padding, Tensor
from ...support.dtypes import Array, DType
from ...support.limits import checked_folding
from ...support.sizes import Size, is_at_most, is_open, maximum, same
from ..converting import positive


@dataclass(frozen=True)
class Axis:
    """How the window moves along one spatial axis."""

    size: int
    window: int
    stride: int
    dilation: int

    def __post_init__(self) -> None:
        positive(self.stride, "a stride")

    @property
    def reach(self) -> int:
        return (self.window - 1) * self.dilation + 1

    @property
    def same_padding(self) -> int:
        """How much padding in all gives one output for each stride."""
        return maximum(0, (self.size - 1) // self.stride * self.stride + self.reach - self.size)


def halves(total: int) -> tuple[int, int]:
    return total // 2, total - total // 2


def window_sizes(
    sums: Tensor,
    axes: Sequence[Axis],
    padding: Padding,
    outputs: Sequence[int],
    with_padding: bool = False,
) -> Tensor:
    """How many elements each window of an average pool holds, in the type of its `sums`."""
    b = sums.builder
    bounds = [
        (0, low + axis.size + high) if with_padding else (low, low + axis.size)
        for axis, (low, high) in zip(axes, padding)
    ]
    if is_open([*outputs, *chain(*bounds)]):
        counts = map(partial(_open_counts, b), axes, outputs, bounds)
        spread = (x.cast(sums.dtype).broadcast(outputs, [n] * x.rank) for n, x in enumerate(counts))
        return reduce(Tensor.__mul__, spread)
    checked_folding(math.prod(outputs))
    return b.constant(reduce(np.multiply.outer, map(_counts, axes, outputs, bounds)), sums.dtype)


def _counts(axis: Axis, windows: int, bounds: tuple[int, int]) -> Array:
    """How many taps of each window lie between two places of the padded axis."""
    starts = np.arange(windows) * axis.stride
    first, end = ((-((starts - n) // axis.dilation)).clip(0, axis.window) for n in bounds)
    return end - first


def _open_counts(b: GraphBuilder, axis: Axis, windows: Size, bounds: tuple[Size, Size]) -> Tensor:
    """The same as a run computes it, or one number if all windows are whole."""
    if same(bounds[0], 0) and is_at_most((windows - 1) * axis.stride + axis.reach, bounds[1]):
        return b.constant(axis.window, DType.INT32)
    starts = b.iota([windows], 0, DType.INT32) * axis.stride
    first, end = (
        ((-starts + (n + axis.dilation - 1)) / axis.dilation).clamp(0, axis.window) for n in bounds
    )
    return end - first
