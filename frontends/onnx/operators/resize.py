"""Resize: along each axis in turn, a weighted sum of a few gathered neighbours."""

import math
from functools import reduce

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.errors import ModelError
from ....support.limits import checked_folding
from ...converting import from_front
from ...layers.sampling import cubic_taps, linear_taps, resample, take_clamped
from ..node import Node, converts

_ROUNDINGS: dict[str, tuple[float, type[graph.UnaryOp]]] = {
    "round_prefer_floor": (-0.5, graph.CeilOp),
    "round_prefer_ceil": (0.5, graph.FloorOp),
    "floor": (0, graph.FloorOp),
    "ceil": (0, graph.CeilOp),
}
_SETTINGS = (
    *("nearest_mode", "cubic_coeff_a", "antialias", "exclude_outside", "extrapolation_value"),
    "keep_aspect_ratio_policy",
)


@converts("Resize", "Upsample")
def resize(node: Node) -> Tensor:
    mode = node.choice("mode", "nearest", "linear", "cubic")
    node.ignore(*_SETTINGS)  # each applies only in some modes
    x = node[0]
    if mode != "nearest":
        x = x.widened() if x.dtype.is_float else x.cast(DType.FLOAT32)
    targets = _targets(node)
    if node.attribute("coordinate_transformation_mode", "") == "tf_crop_and_resize":
        return _crop(node, x, mode, targets).cast(node[0].dtype)
    for axis, (size, scale) in targets.items():
        if size == x.shape[axis] and scale == 1:
            continue
        sources = _source_positions(node, x.shape[axis], size, scale)
        if mode == "nearest":
            x = take_clamped(x, axis, _nearest(node, sources, scale))
        else:
            cubic = node.attribute("cubic_coeff_a", -0.75) if mode == "cubic" else None
            squeeze = min(scale, 1) if node.flag("antialias") else 1
            x = resample(x, axis, sources, cubic, squeeze, node.flag("exclude_outside"))
    return x.cast(node[0].dtype)


def _crop(node: Node, x: Tensor, mode: str, targets: dict[int, tuple[int, float]]) -> Tensor:
    """The box is data, so here the positions are computed on the device."""
    if node.flag("antialias") or node.flag("exclude_outside"):
        raise ModelError("tf_crop_and_resize with antialias or exclude_outside is not supported")
    b, fill = node.builder, node.attribute("extrapolation_value", 0.0)
    box = node[1].cast(x.dtype if x.dtype.is_float else DType.FLOAT32).unstack(0)
    outside = b.constant(False)
    for (axis, (size, _)), start, end in zip(targets.items(), box, box[len(targets) :]):
        last, trailing = x.shape[axis] - 1, [1] * (x.rank - axis - 1)
        steps = b.constant(
            np.linspace(0, last, checked_folding(size)) if size > 1 else [last / 2], start.dtype
        )
        position = steps * (end - start) + start * last
        outside |= ((position < 0) | (position > last)).reshape([size, *trailing])

        def take(at: Tensor, x: Tensor = x, axis: int = axis, last: int = last) -> Tensor:
            return x.gather(at.cast(DType.INT32).clamp(0, last), axis=axis)

        if mode == "nearest":
            shift, rounding = _ROUNDINGS[node.choice("nearest_mode", *_ROUNDINGS)]
            x = take((position + shift).apply(rounding))
            continue
        cubic = node.attribute("cubic_coeff_a", -0.75)
        taps = linear_taps(position) if mode == "linear" else cubic_taps(position, cubic)
        x = reduce(
            Tensor.__add__, (take(t.position) * t.weight.reshape([size, *trailing]) for t in taps)
        )
    return outside.select(fill, x)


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
    targets = np.arange(checked_folding(new), dtype=np.float64)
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
    if node.opset < 11:
        shift, rounding = _ROUNDINGS["ceil" if scale < 1 else "floor"]
    else:
        shift, rounding = _ROUNDINGS[node.choice("nearest_mode", *_ROUNDINGS)]
    sources = sources.round(9) + shift  # so that a tie stays a tie after the division by the scale
    return np.ceil(sources) if rounding is graph.CeilOp else np.floor(sources)
