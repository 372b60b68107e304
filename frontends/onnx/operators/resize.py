"""Resize: along each axis in turn, a weighted sum of a few gathered neighbours."""

import math
from functools import reduce

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ..node import Node, converts, from_front


@converts("Resize", "Upsample")
def resize(node: Node) -> Tensor:
    mode = node.choice("mode", "nearest", "linear", "cubic")
    x = node[0]
    if mode != "nearest":
        x = x.widened() if x.dtype.is_float else x.cast(DType.FLOAT32)
    for axis, (size, scale) in _targets(node).items():
        if size == x.shape[axis] and scale == 1:
            continue
        sources = _source_positions(node, x.shape[axis], size, scale)
        if mode == "nearest":
            x = _take(x, axis, _nearest(node, sources, scale))
            continue
        taps, weights = _interpolation(node, sources, x.shape[axis], scale)
        terms = [
            _take(x, axis, tap) * weight.reshape(-1, *(1,) * (x.rank - axis - 1))
            for tap, weight in zip(taps.T, weights.T)
        ]
        x = reduce(Tensor.__add__, terms)
    return x.cast(node[0].dtype)


def _targets(node: Node) -> dict[int, tuple[int, float]]:
    """The new size and the scale of each axis."""
    shape = node[0].shape
    axes = [from_front(a, len(shape)) for a in node.attribute("axes", list(range(len(shape))))]
    if sizes := node.integers("sizes", 3):
        scales = [size / shape[axis] for axis, size in zip(axes, sizes, strict=True)]
        policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
        if policy != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(axes)
            sizes = [math.floor(shape[axis] * scales[0] + 0.5) for axis in axes]
    else:
        position = 2 if node.opset >= 11 else 1
        scales = node.required("scales") if node.has("scales") else node.constant(position).tolist()
        # In float32, as the scale is: 10 × 0.7f is 7 there, and just under 7 in float64.
        sizes = [
            int(np.float32(shape[a]) * np.float32(s)) for a, s in zip(axes, scales, strict=True)
        ]
    return dict(zip(axes, zip(sizes, scales)))


def _source_positions(node: Node, old: int, new: int, scale: float) -> Array:
    """Where each element of the result lies in the input."""
    targets = np.arange(new, dtype=np.float64)
    centred = (targets + 0.5) / scale - 0.5
    transforms = {
        "half_pixel": centred,
        "half_pixel_symmetric": centred + (old - new / scale) / 2,
        "pytorch_half_pixel": centred if new > 1 else targets,
        "align_corners": targets * (old - 1) / max(new - 1, 1),
        "asymmetric": targets / scale,
        "tf_half_pixel_for_nn": centred + 0.5,
    }
    if node.opset < 11:
        return transforms["asymmetric"]
    return transforms[node.choice("coordinate_transformation_mode", *transforms)]


def _nearest(node: Node, sources: Array, scale: float) -> Array:
    sources = sources.round(9)  # so that a tie stays a tie after the division by the scale
    roundings = {
        "round_prefer_floor": np.ceil(sources - 0.5),
        "round_prefer_ceil": np.floor(sources + 0.5),
        "floor": np.floor(sources),
        "ceil": np.ceil(sources),
    }
    if node.opset < 11:
        return roundings["ceil" if scale < 1 else "floor"]
    return roundings[node.choice("nearest_mode", *roundings)]


def _interpolation(node: Node, sources: Array, old: int, scale: float) -> tuple[Array, Array]:
    """For each element of the result, the positions of its neighbours and their weights."""
    is_cubic = node.attribute("mode", "") == "cubic"
    squeeze = min(scale, 1) if node.flag("antialias") else 1
    radius = math.ceil((2 if is_cubic else 1) / squeeze)
    taps = np.floor(sources)[:, None] + np.arange(1 - radius, radius + 1)
    distance = np.abs(taps - sources[:, None]) * squeeze
    if is_cubic:
        a = node.attribute("cubic_coeff_a", -0.75)
        near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
        far = a * (distance - 1) * (distance - 2) ** 2
        weights = np.select([distance <= 1, distance < 2], [near, far])
    else:
        weights = np.maximum(1 - distance, 0)
    if node.flag("exclude_outside"):
        weights = weights * ((taps >= 0) & (taps < old))
    return taps, weights / weights.sum(1, keepdims=True)


def _take(x: Tensor, axis: int, positions: Array) -> Tensor:
    inside = positions.clip(0, x.shape[axis] - 1)
    return x.gather(x.builder.constant(inside, DType.INT32), axis=axis)
