"""Resizing images. Positions are computed in float32, as TensorFlow's are."""

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.errors import ModelError
from ....support.limits import checked_folding
from ....support.sizes import Size, is_open, maximum, same_shape
from ...converting import with_length, with_rank
from ...layers.counts import counts_of
from ...layers.functions import exact_quotient, round_half_up
from ...layers.sampling import resample, resample_open, take_clamped
from ..node import Node, converts

Reals = Array | Tensor
TABLE_STEPS = 1024
"""TensorFlow looks the weights of a cubic up in a table."""


@converts("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor")
def resize(node: Node) -> Tensor:
    b, is_nearest = node.builder, node.op_type == "ResizeNearestNeighbor"
    height, width = with_length(counts_of(b, node[1], 2), 2, "the new size")
    corners = node.attribute("align_corners", False)
    centres = node.attribute("half_pixel_centers", False)
    if corners and centres:
        raise ModelError("align_corners and half_pixel_centers exclude each other")
    if not is_open([height, width]) and min(height, width) < 1:
        raise ModelError("the new height and width should be positive")
    x = with_rank(node[0] if is_nearest else node[0].cast(DType.FLOAT32), 4)
    if node.op_type == "ResizeBilinear" and same_shape(x.shape[1:3], [height, width]):
        return x
    for axis, size in (2, width), (1, height):
        along = _along_open if is_open([x.shape[axis], size]) else _along_fixed
        x = along(node, x, axis, size, corners, centres)
    return x


def _along_fixed(
    node: Node, x: Tensor, axis: int, size: int, corners: bool, centres: bool
) -> Tensor:
    old = x.shape[axis]
    scale = np.float32((old - 1) / (size - 1) if corners and size > 1 else old / size)
    sources = (np.arange(checked_folding(size), dtype=np.float32) + 0.5 * centres) * scale
    if node.op_type == "ResizeNearestNeighbor":
        return take_clamped(x, axis, np.floor(sources + 0.5 * corners))
    sources -= 0.5 * centres
    if node.op_type == "ResizeBilinear":
        low, high = np.floor(sources), np.ceil(sources)
        return _interpolate(x, axis, low, high, sources - low)
    sources = np.round(sources * TABLE_STEPS) / TABLE_STEPS
    return resample(x, axis, sources, -0.5 if centres else -0.75, 1, centres)


def _along_open(
    node: Node, x: Tensor, axis: int, size: Size, corners: bool, centres: bool
) -> Tensor:
    """The same, with positions that a run computes."""
    b, old = node.builder, x.shape[axis]
    ratio = (old - 1, maximum(size - 1, 1)) if corners else (old, size)
    scale = exact_quotient(*(b.constant(n, DType.FLOAT32) for n in ratio))
    sources = (b.iota([size], 0, DType.FLOAT32) + 0.5 * centres) * scale
    if node.op_type == "ResizeNearestNeighbor":
        return take_clamped(x, axis, round_half_up(sources) if corners else sources)
    sources -= 0.5 * centres
    if node.op_type == "ResizeBilinear":
        low, high = sources.apply(graph.FloorOp), sources.apply(graph.CeilOp)
        return _interpolate(x, axis, low, high, sources - low)
    sources = (sources * TABLE_STEPS).apply(graph.RoundOp) * (1 / TABLE_STEPS)
    return resample_open(b, x, axis, sources, -0.5 if centres else -0.75, 1, centres)


def _interpolate(x: Tensor, axis: int, low: Reals, high: Reals, fractions: Reals) -> Tensor:
    """A whole position reads one pixel alone, so that a NaN beside it does not spread."""
    first, second = take_clamped(x, axis, low), take_clamped(x, axis, high)
    return first + (second - first) * fractions.reshape([-1, *[1] * (x.rank - axis - 1)])
