"""Operators that sample an image at computed positions."""

import math

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.limits import checked_pieces
from ....support.sizes import maximum, same
from ...converting import with_rank
from ...layers.arranging import of_shape, unstacked
from ...layers.counts import as_real
from ...layers.sampling import Tap, cubic_taps, interpolate, linear_taps
from ..node import Node, converts
from .windows import Window, with_bias


@converts("AffineGrid")
def affine_grid(node: Node) -> Tensor:
    """ONNX's own definition divides by zero on an axis of one pixel."""
    b, theta, image = node.builder, with_rank(node[0], 3).widened(), node.sizes(1)[2:]
    is_aligned = node.flag("align_corners")

    def coordinates(axis: int) -> Tensor:
        size = image[axis]
        to_last = (size - 1 - b.iota(image, axis, theta.dtype)) * 2
        return 1 - (to_last / maximum(size - 1, 1) if is_aligned else (to_last + 1) / size)

    ones = b.full(image, 1, theta.dtype)
    points = b.stack([*map(coordinates, reversed(range(len(image)))), ones], -1)
    grid = points.reshape([math.prod(image), len(image) + 1]) @ theta.move_axis(1, 2)
    return grid.reshape([theta.shape[0], *image, len(image)]).cast(node[0].dtype)


@converts("GridSample")
def grid_sample(node: Node) -> Tensor:
    x, grid = node[0].widened(), node[1].widened()
    image = (x if x.dtype.is_float else x.cast(grid.dtype)).move_axis(1, -1)
    points = unstacked(grid.cast(image.dtype), -1, x.rank - 2)[::-1]
    taps = [_grid_taps(node, point, size) for point, size in zip(points, x.shape[2:])]
    result = interpolate(image, [node.builder.iota(grid.shape[:-1], 0)], taps)
    return result.move_axis(-1, 1).cast(node[0].dtype)


def _grid_taps(node: Node, point: Tensor, size: int) -> list[Tap]:
    mode = node.choice("mode", "linear", "bilinear", "nearest", "cubic", "bicubic")
    padding = node.choice("padding_mode", "zeros", "border", "reflection")
    low, length = (0, size - 1) if node.flag("align_corners") else (-0.5, size)
    span = as_real(length, point)

    def padded(position: Tensor) -> Tensor:
        if padding == "reflection" and not same(length, 0):
            phase = abs(position - low).combine(graph.RemOp, 2 * maximum(length, 1))
            position = span + low - abs(phase - span)
        return position if padding == "zeros" else position.clamp(0, size - 1)

    position = (point + 1) * (span / 2) + low
    if mode == "nearest":
        return [Tap(padded(position).apply(graph.RoundOp), node.builder.constant(1, point.dtype))]
    if mode.endswith("linear"):
        return linear_taps(padded(position))
    return [Tap(padded(tap.position), tap.weight) for tap in cubic_taps(position)]


@converts("DeformConv")
def deform_conv(node: Node) -> Tensor:
    """Samples the input for every tap, and mixes those with a 1×1 convolution."""
    b, x, weights = node.builder, node[0].widened(), node[1].widened()
    window, groups = Window(node, weights.shape[2:]), node.attribute("offset_group", 1)
    batch, channels, *image = x.shape
    outputs = with_rank(node[2], x.rank, "the offsets").shape[2:]
    taps = checked_pieces(math.prod(window.shape))
    shape = [batch, groups, taps, *outputs]
    given = of_shape(node[2].widened(), [batch, groups * taps * len(image), *outputs])
    offsets = given.reshape([batch, groups, taps, len(image), *outputs]).unstack(3)
    tap_positions = np.indices(window.shape).reshape(len(image), taps, *[1] * len(image))
    positions = [
        offset
        + b.iota(outputs, n, x.dtype) * axis.stride
        + (tap_positions[n] * axis.dilation - low)
        for n, (offset, axis, (low, _)) in enumerate(zip(offsets, window.axes, window.padding))
    ]
    source = x.reshape([batch, groups, channels // groups, *image]).move_axis(2, -1)
    seen = interpolate(
        source, [b.iota(shape, 0), b.iota(shape, 1)], list(map(linear_taps, positions))
    )
    if (mask := node.optional(4)) is not None:
        seen *= of_shape(mask.widened(), [batch, groups * taps, *outputs]).reshape([*shape, 1])
    columns = seen.move_axis(-1, 2).reshape([batch, channels * taps, *outputs])
    weights = weights.reshape([weights.shape[0], -1, *[1] * len(image)])
    result = columns.apply(graph.ConvOp, weights.value, groups=node.attribute("group", 1))
    return with_bias(result.cast(node[0].dtype), node.optional(3))
