"""The layers that `line_buffered` runs together, and how their images are cut into work-items."""

import math
from typing import NamedTuple

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, is_open
from ...region import Region
from ..base import ceil_div

MOST_LINE_BYTES = 384 * 1024
STRIP_STEP, WIDEST_STRIP = 8, 128
"""In pixels."""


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
    """Of float32 images with their channels last. Only their number and size may be open."""
    shapes = (op.channels, op.spec.shape[-1]), op.window_shape, *op.padding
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


def band_rows(window: graph.WindowOp, device: DeviceDescription) -> int:
    """The most that still give each core as many bands as the next."""
    (images, height, *_), units = window.spec.typical.shape, device.compute_units
    is_plenty = images >= 8 * units
    return ceil_div(height, 1 if is_plenty else units // math.gcd(images, units))


def strip_pixels(window: graph.WindowOp) -> int:
    """The width of a work-item's part of the result, or 0 if it can take whole rows."""
    row = window.spec.shape[2]
    if not isinstance(row, Dim) and lines_fit(window, row):
        return 0
    widths = range(WIDEST_STRIP, 0, -STRIP_STEP)
    return next((pixels for pixels in widths if lines_fit(window, pixels)), STRIP_STEP)


def line_length(window: graph.WindowOp, pixels: int) -> int:
    """The pixels that so many windows cover, padding included."""
    return (pixels - 1) * window.strides[1] + window.window_shape[1]


def lines_fit(window: graph.WindowOp, pixels: int) -> bool:
    lines = window.window_shape[0] + 1
    return lines * line_length(window, pixels) * window.channels * 4 <= MOST_LINE_BYTES
