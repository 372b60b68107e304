"""Resize: along each axis in turn, a weighted sum of a few gathered neighbours."""

from functools import reduce

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.limits import checked_folding
from ....support.sizes import Size, highest, is_open, lowest, same
from ...layers.arranging import unstacked
from ...layers.counts import value_if_fixed
from ...layers.functions import exact_quotient
from ...layers.sampling import cubic_taps, linear_taps, resample, resample_open, take_clamped
from ...model_builder import ModelBuilder
from ..node import Node, converts
from .resize_geometry import Target, as_float32, open_sources_of, sources_of, targets_of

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
        self._is_old, self._builder = node.opset < 11, node.builder

    def _rounding_for(self, shrinks: bool) -> tuple[float, type[graph.UnaryOp]]:
        return _ROUNDINGS[("ceil" if shrinks else "floor") if self._is_old else self._rounding]

    def at_constants(self, x: Tensor, axis: int, scale: np.float32, sources: Array) -> Tensor:
        sources = sources.astype(np.float64)
        if self.is_nearest:
            shift, rounding = self._rounding_for(bool(scale < 1))
            rounded = (np.ceil if rounding is graph.CeilOp else np.floor)(sources + shift)
            return take_clamped(x, axis, rounded)
        squeeze = float(scale) if self.antialias and 0 < scale < 1 else 1
        return resample(x, axis, sources, self.cubic, squeeze, self.excludes_outside)

    def at_open(self, x: Tensor, target: Target, sources: Tensor) -> Tensor:
        """Like `at_constants`, for positions that follow from open sizes."""
        b, (axis, _, scale) = self._builder, target
        if not self.is_nearest:
            squeeze = scale.minimum(1) if isinstance(scale, Tensor) else min(float(scale), 1)
            settings = self.cubic, squeeze if self.antialias else 1, self.excludes_outside
            return resample_open(b, x, axis, sources, *settings)

        def rounded(shrinks: bool) -> Tensor:
            shift, rounding = self._rounding_for(shrinks)
            low = sources.apply(graph.FloorOp)  # beside which float32 would lose `TIE`
            return low + (sources - low + shift).apply(rounding)

        if self._is_old and isinstance(scale, Tensor):
            return take_clamped(x, axis, (scale < 1).select(rounded(True), rounded(False)))
        return take_clamped(x, axis, rounded(self._is_old and bool(scale < 1)))

    def at_data(self, x: Tensor, axis: int, sources: Tensor) -> Tensor:
        if self.is_nearest:
            shift, rounding = _ROUNDINGS[self._rounding]
            return take_clamped(x, axis, (sources + shift).apply(rounding))
        sources = sources.cast(x.dtype)
        taps = linear_taps(sources) if self.cubic is None else cubic_taps(sources, self.cubic)
        terms = (
            take_clamped(x, axis, t.position) * t.weight.unsqueeze(range(1, x.rank - axis))
            for t in taps
        )
        return reduce(Tensor.__add__, terms)


@converts("Resize", "Upsample")
def resize(node: Node) -> Tensor:
    x, targets, filter_ = node[0], targets_of(node), Filter(node)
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
    if all(same(target.size, x.shape[target.axis]) for target in targets):
        return node[0]
    b, shape = node.builder, x.shape
    changes = [target.size - shape[target.axis] for target in targets]
    may_stay = all(lowest(change) <= 0 <= highest(change) for change in changes)
    # Antialiasing follows Pillow: from the last axis, on those that change, rounding each time.
    for target in sorted(targets, key=lambda target: target.axis, reverse=filter_.antialias):
        (axis, new, scale), old = target, shape[target.axis]
        if same(new, old) and (filter_.antialias or (not isinstance(scale, Tensor) and scale == 1)):
            continue
        if isinstance(scale, Tensor) or is_open([old, new]) or (may_stay and new == old):
            resized = filter_.at_open(x, target, open_sources_of(b, transform, old, new, scale))
            is_skipped = as_float32(b, scale).compare("eq", 1) | filter_.antialias
            x = _unless_kept(x, resized, axis, is_skipped | _are_zero(b, changes))
        else:
            x = filter_.at_constants(x, axis, scale, sources_of(transform, old, new, scale))
        if filter_.antialias and node[0].dtype.is_integer:
            x = _narrowed(x, node[0].dtype, filter_).cast(x.dtype)
    return _narrowed(x, node[0].dtype, filter_)


def _are_zero(b: ModelBuilder, sizes: list[Size]) -> Tensor:
    return b.constant(sizes, DType.INT64).compare("eq", 0).reduce("min", [0])


def _unless_kept(x: Tensor, resized: Tensor, axis: int, is_skipped: Tensor) -> Tensor:
    """An axis that turns out to keep its size is left alone, if `is_skipped`."""
    b, new = x.builder, resized.shape[axis]
    if not lowest(change := new - x.shape[axis]) <= 0 <= highest(change):
        return resized
    is_kept = b.constant(change).compare("eq", 0) & is_skipped
    return is_kept.select(take_clamped(x, axis, b.iota([new], 0, DType.INT32)), resized)


def _narrowed(x: Tensor, dtype: DType, filter_: Filter) -> Tensor:
    if dtype.is_integer and not filter_.is_nearest:
        x = (x + 0.5).apply(graph.FloorOp) if filter_.antialias else x
        x = x.clamp(dtype.lowest, dtype.highest)  # a cubic overshoots
    return x.cast(dtype)


def _cropped(node: Node, x: Tensor, targets: list[Target], filter_: Filter, fill: float) -> Tensor:
    """The box may be data, but a filter that is widened or cut off needs constant positions."""
    b, outside = node.builder, node.builder.constant(False)
    is_constant = filter_.antialias or filter_.excludes_outside
    fixed = value_if_fixed(b, node[1]) if is_constant else None
    box = unstacked(
        (node[1] if fixed is None else b.constant(fixed)).cast(DType.FLOAT32), 0, 2 * len(targets)
    )
    for target, start, end in zip(targets, box, box[len(targets) :]):
        (axis, count, scale), last = target, x.shape[target.axis] - 1
        sources = (end - start) * _steps(b, count, last) + start * last
        outside |= ((sources < 0) | (sources > last)).unsqueeze(range(1, x.rank - axis))
        if not is_constant:
            x = filter_.at_data(x, axis, sources)
        elif isinstance(scale, Tensor) or not b.is_known(sources):
            x = filter_.at_open(x, target, sources.clamp(0, last))
        else:
            x = filter_.at_constants(x, axis, scale, b.value_of(sources).clip(0, last))
    return outside.select(fill, x)


def _steps(b: ModelBuilder, count: Size, last: Size) -> Array | Tensor:
    """From 0 to `last`. They are exact, so that fast math cannot push one past the edge."""
    if not is_open([count, last]):
        places = np.arange(checked_folding(count))
        return places * last / (count - 1) if count > 1 else np.full(count, last / 2)
    gaps = as_float32(b, count - 1)
    steps = exact_quotient(b.iota([count], 0, DType.FLOAT32) * last, gaps)
    return (gaps > 0).select(steps, as_float32(b, last) * 0.5)
