"""Operators on boxes."""

import numpy as np

from ..onnx_cases import generator, int64


def regions(d, dtype):
    """An image, boxes that may pass its edges, and the number of each one's image."""
    x, count = d.array([*d.integers(2, 1, 2), *d.integers(2, 1, 9)], dtype), 2 * d.batch()
    corners = d.array([count, 2], dtype, -2, 8)
    boxes = np.hstack([corners, corners + d.array([count, 2], dtype, 0, 7)])
    return x, boxes, d.array([count], np.int64, 0, len(x) - 1)


@generator("RoiAlign", weight=2)
def roi_align(d):
    return d.node(
        *regions(d, d.dtype()),
        mode=d.option("avg", "max"),
        output_height=d.option(2, 3),
        output_width=d.option(2, 3),
        sampling_ratio=d.option(0, 1, 2),
        spatial_scale=d.option(0.5, 1.5),
        coordinate_transformation_mode=d.option("half_pixel", "output_half_pixel"),
    )


@generator("MaxRoiPool")
def max_roi_pool(d):
    x, boxes, images = regions(d, d.dtype())
    rois = np.column_stack([images, boxes]).astype(x.dtype)
    return d.node(x, rois, pooled_shape=d.integers(2, 1, 4), spatial_scale=d.option(0.5, 1.5))


@generator("NonMaxSuppression", weight=2)
def non_max_suppression(d):
    batch, classes, count = d.integer(1, 2), d.integer(1, 3), d.integer(0, 9)
    boxes = d.choice(d.array([batch, count, 4], low=0), abs(d.tied([batch, count, 4])))
    scores, shape = d.choice(d.array, d.tied)([batch, classes, count]), d.choice([], [1])
    most = d.maybe(int64(d.choice(0, 1, 3, 2**40)).reshape(shape), 0.9)
    overlap, floor = (
        d.maybe(np.full(shape, d.choice(0, 0.3, 0.5, 1), "f4"), 0.7) for _ in range(2)
    )
    return d.node(boxes, scores, most, overlap, floor, center_point_box=d.flag())
