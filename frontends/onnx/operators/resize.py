"""Resize: along each axis in turn, a weighted sum of a few gathered neighbours.

Positions are computed in float32, step by step as onnxruntime does. The last bit decides which
pixel is the nearest: 1 / 0.2f is 5 there, and just under 5 in float64.
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.limits import checked_folding
from ...converting import from_front
from ...layers.sampling import cubic_taps, linear_taps, resample, take_clamped
from ..node import Node, converts

TIE = 1e-6
"""A position this near to the middle of two pixels missed it only by rounding."""

_ROUNDINGS: dict[str, tuple[float, type[graph.UnaryOp]]] = {
    "round_prefer_floor": (-0.5 - TIE, graph.CeilOp),
    "round_prefer_ceil": (0.5 + TIE, graph.FloorOp),
    "floor": (0, graph.FloorOp),
    "ceil": (0, graph.CeilOp),
}
_TRANSFORMS = (
    *("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn"),
    *("align_corners", "asymmetric", "tf_crop_and_resize"),
)


class Target(NamedTuple):
    axis: int
    size: int
    scale: np.float32


class Filter:
    """The attributes that say how neighbours are weighed."""

    def __init__(self, node: Node) -> None:
        mode = node.choice("mode", "nearest", "linear", "bilinear", "cubic")
        coefficient = node.attribute("cubic_coeff_a", -0.75)
        self.is_nearest = mode == "nearest"
        self.cubic = coefficient if mode == "cubic" else None
        self.antialias = node.flag("antialias") and not self.is_nearest
        self.excludes_outside = node.flag("exclude_outside") and not self.is_nearest
        self._rounding = node.choice("nearest_mode", *_ROUNDINGS)
        self._is_old = node.opset < 11

    def rounding(self, target: Target) -> tuple[float, type[graph.UnaryOp]]:
        old = "ceil" if target.scale < 1 else "floor"
        return _ROUNDINGS[old if self._is_old else self._rounding]

    def at_constants(self, x: Tensor, target: Target, sources: Array) -> Tensor:
        sources = sources.astype(np.float64)
        if self.is_nearest:
            shift, rounding = self.rounding(target)
            rounded = (np.ceil if rounding is graph.CeilOp else np.floor)(sources + shift)
            return take_clamped(x, target.axis, rounded)
        squeeze = min(float(target.scale), 1) if self.antialias else 1
        return resample(x, target.axis, sources, self.cubic, squeeze, self.excludes_outside)

    def at_data(self, x: Tensor, target: Target, sources: Tensor) -> Tensor:
        def take(positions: Tensor) -> Tensor:
            inside = positions.cast(DType.INT32).clamp(0, x.shape[target.axis] - 1)
            return x.gather(inside, axis=target.axis)

        if self.is_nearest:
            shift, rounding = self.rounding(target)
            return take((sources + shift).apply(rounding))
        sources = sources.cast(x.dtype)
        taps = linear_taps(sources) if self.cubic is None else cubic_taps(sources, self.cubic)
        terms = (
            take(t.position) * t.weight.unsqueeze(range(1, x.rank - target.axis)) for t in taps
        )
        return reduce(Tensor.__add__, terms)


@converts("Resize", "Upsample")
def resize(node: Node) -> Tensor:
    x, targets, filter_ = node[0], _targets(node), Filter(node)
    fill = node.attribute("extrapolation_value", 0.0)
    transform = (
        "asymmetric"
        if node.opset < 11
        else node.choice("coordinate_transformation_mode", *_TRANSFORMS)
    )
    if not filter_.is_nearest:
        x = x.widened() if x.dtype.is_float else x.cast(DType.FLOAT32)
    if transform == "tf_crop_and_resize":
        return _narrowed(_cropped(node, x, targets, filter_, fill), node[0].dtype, filter_)
    if all(target.size == x.shape[target.axis] for target in targets):
        return node[0]
    # Antialiasing follows Pillow: from the last axis, on those that change, rounding each time.
    for target in sorted(targets, reverse=filter_.antialias):
        old = x.shape[target.axis]
        if target.size == old and (target.scale == 1 or filter_.antialias):
            continue
        x = filter_.at_constants(x, target, _sources(transform, old, target))
        if filter_.antialias and node[0].dtype.is_integer:
            x = _narrowed(x, node[0].dtype, filter_).cast(x.dtype)
    return _narrowed(x, node[0].dtype, filter_)


def _narrowed(x: Tensor, dtype: DType, filter_: Filter) -> Tensor:
    if dtype.is_integer and not filter_.is_nearest:
        x = (x + 0.5).apply(graph.FloorOp) if filter_.antialias else x
        x = x.clamp(dtype.lowest, dtype.highest)  # a cubic overshoots
    return x.cast(dtype)


def _cropped(node: Node, x: Tensor, targets: list[Target], filter_: Filter, fill: float) -> Tensor:
    """The box may be data, but a filter that is widened or cut off needs constant positions."""
    b, outside = node.builder, node.builder.constant(False)
    is_constant = filter_.antialias or filter_.excludes_outside
    box = (b.constant(node.constant(1)) if is_constant else node[1]).cast(DType.FLOAT32).unstack(0)
    for target, start, end in zip(targets, box[: len(targets)], box[len(targets) :], strict=True):
        last = x.shape[target.axis] - 1
        # Constants, so that fast math cannot push the last one past the edge.
        count = checked_folding(target.size)
        steps = np.arange(count) * last / (count - 1) if count > 1 else np.full(count, last / 2)
        sources = (end - start) * steps + start * last
        outside |= ((sources < 0) | (sources > last)).unsqueeze(range(1, x.rank - target.axis))
        if is_constant:
            x = filter_.at_constants(x, target, b.value_of(sources).clip(0, last))
        else:
            x = filter_.at_data(x, target, sources)
    return outside.select(fill, x)


def _targets(node: Node) -> list[Target]:
    shape = node[0].shape
    axes = [from_front(a, len(shape)) for a in node.attribute("axes", list(range(len(shape))))]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    old = [np.float32(shape[axis]) for axis in axes]
    if sizes := node.integers("sizes", 3):
        scales = [
            np.float32(n) / o if o else np.float32(1) for o, n in zip(old, sizes, strict=True)
        ]
        if policy != "stretch":
            scales = [min(scales) if policy == "not_larger" else max(scales)] * len(axes)
            sizes = [math.floor(float(size * scales[0]) + 0.5) for size in old]
    else:
        position = 2 if node.opset >= 11 else 1
        given = node.required("scales") if node.has("scales") else node.constant(position)
        scales = list(map(np.float32, given))
        sizes = [int(size * scale) for size, scale in zip(old, scales, strict=True)]
    return list(map(Target, axes, sizes, scales))


def _sources(transform: str, old: int, target: Target) -> Array:
    """Where each element of the result lies in the input."""
    _, new, scale = target
    places = np.arange(checked_folding(new), dtype=np.float32)
    match transform:
        case "asymmetric":
            return places / scale
        case "align_corners":
            return places * (old - 1) / max(new - 1, 1)
        case "tf_half_pixel_for_nn":
            return (places + 0.5) / scale
        case "pytorch_half_pixel" if new == 1:
            return places
        case "half_pixel_symmetric":
            offset = np.float32(old / 2) * (1 - np.float32(new) / (scale * np.float32(old)))
            return (offset + (places.astype(np.float64) + 0.5) / scale - 0.5).astype(np.float32)
        case _:
            return (places + 0.5) / scale - 0.5
