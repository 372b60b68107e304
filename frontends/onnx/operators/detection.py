"""Operators on boxes."""

import math
from functools import reduce

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.sizes import highest, lowest, minimum, same
from ...converting import single, with_rank
from ...layers.arranging import of_shape, unstacked
from ...layers.counts import value_if_fixed
from ...layers.sampling import Tap, linear_taps, weighted_taps
from ...layers.selection import true_coordinates
from ..node import Node, converts

Step = tuple[Tensor | bool, list[Tensor], list[Tensor]]
MOST_SAMPLES = 1 << 24
"""In one bin. It only ends the loop for a box that is absurdly large."""


@converts("RoiAlign")
def roi_align(node: Node) -> Tensor:
    """Loops over the samples in a bin, whose number may follow the size of the largest box."""
    b, image = node.builder, with_rank(node[0], 4).widened().move_axis(1, -1)
    is_mean = node.choice("mode", "avg", "max") == "avg"
    modes = ["half_pixel", "output_half_pixel"][:: 1 if node.opset >= 16 else -1]
    is_centred = node.choice("coordinate_transformation_mode", *modes) == "half_pixel"
    boxes = node[1].widened() * node.attribute("spatial_scale", 1.0) - (0.5 if is_centred else 0)
    left, top, right, bottom = unstacked(boxes.reshape([*boxes.shape, 1, 1]), 1, 4)
    bins = node.attribute("output_height", 1), node.attribute("output_width", 1)
    extents = [e if is_centred else e.maximum(1) for e in (bottom - top, right - left)]
    sizes, ratio = (
        [extent / n for extent, n in zip(extents, bins)],
        node.attribute("sampling_ratio", 0),
    )
    counts = [
        b.full(s.shape, ratio, s.dtype) if ratio > 0 else s.apply(graph.CeilOp) for s in sizes
    ]
    down, across = (
        count.reduce("max", range(3)).clamp(1, MOST_SAMPLES).cast(DType.INT64) for count in counts
    )

    def add_sample(done: Tensor, state: list[Tensor]) -> Step:
        samples = [n.cast(image.dtype) for n in (done / across, done.combine(graph.RemOp, across))]
        taps = [
            _roi_taps(
                start + (b.iota(bins, axis, image.dtype) + (sample + 0.5) / count) * size,
                image.shape[1 + axis],
            )
            for axis, (start, size, count, sample) in enumerate(
                zip((top, left), sizes, counts, samples)
            )
        ]
        terms = weighted_taps(image, [node[2].unsqueeze([1, 2])], taps)
        total = reduce(Tensor.__add__ if is_mean else Tensor.maximum, terms, state[0])
        exists = ((samples[0] < counts[0]) & (samples[1] < counts[1])).unsqueeze([3])
        return done + 1 < down * across, [exists.select(total, state[0])], []

    start = b.full(
        [boxes.shape[0], *bins, image.shape[3]], 0 if is_mean else -math.inf, image.dtype
    )
    _, (total,), _ = graph.loop(b, add_sample, [start], MOST_SAMPLES, or_fail=True)
    count = (counts[0].maximum(0) * counts[1].maximum(0)).unsqueeze([3])
    result = (count > 0).select(total / count if is_mean else total, 0)
    return result.move_axis(-1, 1).cast(node[0].dtype)


def _roi_taps(position: Tensor, size: int) -> list[Tap]:
    """Within a pixel of the image, its edge goes on. Further out it is zero."""
    is_near = (position >= -1) & (position <= size)
    return linear_taps(is_near.select(position.clamp(0, size - 1), -2))


@converts("MaxRoiPool")
def max_roi_pool(node: Node) -> Tensor:
    """A masked maximum over the rows, and then one over the columns."""
    b, boxes = node.builder, node[1].widened()
    scaled = boxes.narrow(1, 1, 4) * node.attribute("spatial_scale", 1.0)
    corners = (abs(scaled) + 0.5).apply(graph.FloorOp) * scaled.apply(graph.SignOp)
    left, top, right, bottom = corners.reshape([*corners.shape, 1, 1, 1, 1]).unstack(1)
    x = node[0].gather(boxes.take(1, 0).cast(DType.INT64))
    for bins, start, end in zip(node.required("pooled_shape"), (top, left), (bottom, right)):
        size, number = (end - start + 1).maximum(1), b.iota([bins, 1], 0, boxes.dtype)
        position = b.iota([x.shape[2]], 0, boxes.dtype) - start
        inside = ((position + 1) * bins > number * size) & (position * bins < (number + 1) * size)
        x = inside.select(x.move_axis(2, 3).unsqueeze([3]), -math.inf).reduce("max", [4])
    return x.compare("eq", -math.inf).select(0, x)


@converts("NonMaxSuppression")
def non_max_suppression(node: Node) -> Tensor:
    b, scores = node.builder, with_rank(node[1], 3, "the scores")
    batch, classes, count = scores.shape
    boxes = of_shape(node[0], [batch, count, 4]).move_axis(1, 2)
    if lowest(count) == 0 < highest(count):  # a box that is never chosen, so that one is the best
        extra = [(0, 0), (0, 0), (0, 1)]
        boxes, scores, count = boxes.pad(extra), scores.pad(extra, math.nan), count + 1
    fixed = value_if_fixed(b, node[2]) if node.optional(2) else np.array(0)
    most = count if fixed is None else minimum(max(single(fixed, "the most boxes"), 0), count)
    first, second = boxes.narrow(1, 0, 2), boxes.narrow(1, 2, 2)
    if node.flag("center_point_box"):
        first, second = first - second / 2, first + second / 2
    if same(most, 0):
        return b.full([0, 3], 0, DType.INT64)
    overlap, floor = (x and x.reshape([]) for x in (node.optional(3), node.optional(4)))
    operands = (
        scores if floor else scores.maximum(-scores.dtype.limits.largest),  # so that -inf counts
        overlap or b.constant(0, scores.dtype),
        floor or b.constant(-math.inf, scores.dtype),
        node[2].reshape([]).cast(DType.INT64),
    )
    edges = b.concat([first.minimum(second), first.maximum(second)], 1)
    kept = edges.apply(graph.SuppressOp, *(x.value for x in operands), shape=(batch, classes, most))
    image, kind, rank = true_coordinates(b, kept >= 0).unstack(0)
    return b.stack([image, kind, kept.gather(image, kind, rank).cast(rank.dtype)], 1)
