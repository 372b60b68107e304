"""Resizing images. Positions are computed in float32, as TensorFlow's are."""

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.errors import ModelError
from ....support.limits import checked_folding
from ...layers.sampling import resample, take_clamped
from ..node import Node, converts


@converts("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor")
def resize(node: Node) -> Tensor:
    is_nearest, (height, width) = node.op_type == "ResizeNearestNeighbor", node.integers(1)
    corners = node.attribute("align_corners", False)
    centres = node.attribute("half_pixel_centers", False)
    if corners and centres:
        raise ModelError("align_corners and half_pixel_centers exclude each other")
    x = node[0] if is_nearest else node[0].cast(DType.FLOAT32)
    if node.op_type == "ResizeBilinear" and x.shape[1:3] == (height, width):
        return x
    for axis, size in (2, width), (1, height):
        old = x.shape[axis]
        scale = np.float32((old - 1) / (size - 1) if corners and size > 1 else old / size)
        sources = (np.arange(checked_folding(size), dtype=np.float32) + 0.5 * centres) * scale
        if is_nearest:
            x = take_clamped(x, axis, np.floor(sources + 0.5 * corners))
        elif node.op_type == "ResizeBilinear":
            x = _interpolate(x, axis, sources - 0.5 * centres)
        else:  # TensorFlow looks its weights up in a table of 1,024 steps
            sources = np.round((sources - 0.5 * centres) * 1024) / 1024
            x = resample(x, axis, sources, -0.5 if centres else -0.75, 1, centres)
    return x


def _interpolate(x: Tensor, axis: int, sources: Array) -> Tensor:
    """A whole position reads one pixel alone, so that a NaN beside it does not spread."""
    low, high = take_clamped(x, axis, np.floor(sources)), take_clamped(x, axis, np.ceil(sources))
    fractions = sources - np.floor(sources)
    return low + (high - low) * fractions.reshape(-1, *[1] * (x.rank - axis - 1))
