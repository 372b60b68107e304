"""Convolutions in which each output channel sees a single input channel.

    for each vector of channels, and `pixels` neighbours in a row:      # a work-item each
        sums = 0
        for each tap of the window:
            for each of the pixels:
                sums[pixel] += input[pixel + tap] * weights[tap]
        store(epilogue(sums))

No channels are summed, so there is no matrix to tile. What can be reused lies along a row, where
neighbouring windows overlap.
"""

import math
from dataclasses import dataclass
from typing import Self, cast

from ...dialects import graph
from ...support.device import DeviceDescription
from ...support.sizes import typical, typical_shape
from ..codegen.coordinates import Mask
from ..codegen.index import Index
from ..codegen.views import window_coordinates
from ..region import Region
from .base import Launches, PackingSchedule, Schedule, ceil_div, divisors
from .contraction import is_tiled_contraction
from .spread import each_vector, fitting_width

MOST_TAPS, MOST_GPU_TAPS = 7, 32
UNROLLED_TAPS = 9


@dataclass(frozen=True)
class Depthwise(PackingSchedule):
    """A work-item computes a vector of channels for `pixels` neighbours in a row.

    They share their weights and most of their input, for `taps` taps at a time.
    """

    name = "depthwise"
    width: int
    pixels: int
    taps: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        op = region.anchor
        return (
            isinstance(op, graph.ConvOp)
            and is_tiled_contraction(region)
            and op.is_depthwise
            and op.channel_axis == op.spec.rank - 1
        )

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        op = cast(graph.ConvOp, region.anchor)
        *_, row, channels = typical_shape(region.shape)
        most = 8 if device.vector_registers >= 32 else 4
        most_taps = MOST_GPU_TAPS if device.kind == "gpu" else MOST_TAPS
        if device.kind == "gpu" and not device.registers and op.window_shape[-1] >= MOST_TAPS:
            most *= 2  # wide windows overlap more, and the registers are there
        taps = max(divisors(op.window_shape[-1], most_taps)) if op.dilations[-1] == 1 else 1
        return cls(fitting_width(channels, device), ceil_div(row, ceil_div(row, most)), taps)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        widths = {self.width, fitting_width(region.shape[-1], device, region)}
        counts = [n for n in (4, 7, 2, 8, 1, 14) if n <= typical(region.shape[-2])]
        return [Depthwise(w, pixels, self.taps) for pixels in counts for w in sorted(widths)]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return weights.move_axis(0, -1)

    def emit(self, launches: Launches) -> None:
        op = cast(graph.ConvOp, launches.region.anchor)
        (*outer, row, channels), (*outer_window, window) = op.spec.shape, op.window_shape
        self.require(window % self.taps == 0, f"taps should divide {window}")
        shape = *outer, ceil_div(row, self.pixels), channels

        with (
            launches.kernel() as k,
            each_vector(k, launches.device, shape, self.width) as (at, mask),
        ):
            batch, *lines, block, channel = at
            first = block * self.pixels
            zeros = k.constant(0, op.spec.dtype).splat(self.width)
            sums = k.tile("sum", zeros, self.pixels)
            unroll = launches.device.kind == "gpu" and math.prod(op.window_shape) <= UNROLLED_TAPS
            with k.loops([*outer_window, window // self.taps], unroll) as (*line_taps, chunk):
                for tap in range(self.taps):
                    taps = *line_taps, chunk * self.taps + tap
                    weight = k.load(op.weights, (channel, Index(), *taps), mask).cast(zeros.dtype)
                    for pixel in range(self.pixels):
                        # Loads are value-numbered, so overlapping windows read each input once.
                        source, inside = window_coordinates(
                            op,
                            batch,
                            (*lines, first + pixel),
                            taps,
                            channel // (channels // op.groups),
                        )
                        inside &= Mask.below(source[-2], op.image_shape[-1])
                        value = k.load(op.input, source, mask & inside, fill=0).cast(zeros.dtype)
                        sums[Index(pixel)] = value.apply("mad", weight, sums[Index(pixel)])
            with k.loop(self.pixels, "pixel", unroll=True) as pixel:
                inside = mask & Mask.below(first + pixel, row)
                k.store((batch, *lines, first + pixel, channel), sums[pixel], inside)
