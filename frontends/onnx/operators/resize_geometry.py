"""How large the result of a Resize is, and where its elements lie in the input.

Positions are computed in float32, step by step as onnxruntime does. The last bit decides which
pixel is the nearest: 1 / 0.2f is 5 there, and just under 5 in float64.
"""

import math
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from ....dialects.graph import Tensor
from ....support.dtypes import Array, DType
from ....support.errors import ModelError
from ....support.limits import checked_folding
from ....support.sizes import Size, highest, is_multiple, is_open, maximum, same
from ...converting import from_front, matched
from ...layers.counts import count_of, counts_of, elements_of
from ...layers.functions import exact_quotient, round_half_up
from ...model_builder import ModelBuilder
from ..node import Node

Scale: TypeAlias = np.float32 | Tensor
"""A tensor where it changes from run to run."""


class Target(NamedTuple):
    axis: int
    size: Size
    scale: Scale


def targets_of(node: Node) -> list[Target]:
    b, shape = node.builder, node[0].shape
    axes = [from_front(a, len(shape)) for a in node.attribute("axes", list(range(len(shape))))]
    policy = node.choice("keep_aspect_ratio_policy", "stretch", "not_larger", "not_smaller")
    olds = [shape[axis] for axis in axes]
    if (given := node.optional(3)) is not None and not same(given.spec.size, 0):
        sizes = counts_of(b, given, len(axes))
        scales = [_ratio(b, new, old) for old, new in matched(axes=olds, sizes=sizes)]
        if policy != "stretch":
            scales = [_extreme(b, scales, policy == "not_larger")] * len(axes)
            sizes = [_nearest_size(b, old, scales[0]) for old in olds]
    else:
        listed = (
            node.required("scales")
            if node.has("scales")
            else elements_of(b, node[2 if node.opset >= 11 else 1], len(axes))
        )
        scales = [x.cast(DType.FLOAT32) if isinstance(x, Tensor) else np.float32(x) for x in listed]
        if not all(isinstance(scale, Tensor) or np.isfinite(scale) for scale in scales):
            raise ModelError("its scales should be finite")
        sizes = [_truncated_size(b, old, scale) for old, scale in matched(axes=olds, scales=scales)]
    if any(highest(size) < 0 for size in sizes):
        raise ModelError("its sizes and scales should not be negative")
    return list(map(Target, axes, sizes, scales))


def as_float32(b: ModelBuilder, number: Scale | Size) -> Tensor:
    return number if isinstance(number, Tensor) else b.constant(number, DType.FLOAT32)


def _ratio(b: ModelBuilder, new: Size, old: Size) -> Scale:
    if same(old, 0):
        return np.float32(1)
    if not is_open([new, old]):
        return np.float32(new) / np.float32(old)
    if is_multiple(new, old) and not is_open([factor := new // old]):
        return np.float32(factor)
    return exact_quotient(as_float32(b, new), as_float32(b, old))


def _extreme(b: ModelBuilder, scales: list[Scale], is_least: bool) -> Scale:
    if len(fixed := [x for x in scales if not isinstance(x, Tensor)]) == len(scales):
        return min(fixed) if is_least else max(fixed)
    choose = Tensor.minimum if is_least else Tensor.maximum
    return reduce(choose, (as_float32(b, scale) for scale in scales))


def _nearest_size(b: ModelBuilder, old: Size, scale: Scale) -> Size:
    if isinstance(scale, Tensor) or is_open([old]):
        return count_of(b, round_half_up(as_float32(b, old) * as_float32(b, scale)))
    return math.floor(float(np.float32(old) * scale) + 0.5)


def _truncated_size(b: ModelBuilder, old: Size, scale: Scale) -> Size:
    if not isinstance(scale, Tensor):
        if not is_open([old]):
            return int(np.float32(old) * scale)
        if 1 in (ratio := float(scale).as_integer_ratio()):  # nothing is rounded
            return old * ratio[0] // ratio[1]
    return count_of(b, as_float32(b, old) * as_float32(b, scale))


def sources_of(transform: str, old: int, new: int, scale: np.float32) -> Array:
    """Where each element of the result lies in the input."""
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


def open_sources_of(b: ModelBuilder, transform: str, old: Size, new: Size, scale: Scale) -> Tensor:
    """The same to the last bit, as a run computes it."""
    places, factor = b.iota([new], 0, DType.FLOAT32), as_float32(b, scale)

    def unscaled(x: Tensor) -> Tensor:
        if not isinstance(scale, Tensor) and math.frexp(scale)[0] == 0.5:  # a power of two
            return x * float(1 / scale)
        return exact_quotient(x, factor)

    match transform:
        case "asymmetric":
            return unscaled(places)
        case "align_corners":
            return exact_quotient(places * (old - 1), as_float32(b, maximum(new - 1, 1)))
        case "tf_half_pixel_for_nn":
            return unscaled(places + 0.5)
        case "pytorch_half_pixel":
            return (b.constant(new) > 1).select(unscaled(places + 0.5) - 0.5, 0)
        case "half_pixel_symmetric":
            share = exact_quotient(as_float32(b, new), factor * old)
            offset = (as_float32(b, old) * 0.5 * (1 - share)).cast(DType.FLOAT64)
            centres = (places + 0.5).cast(DType.FLOAT64) / factor.cast(DType.FLOAT64)
            return (offset + centres - 0.5).cast(DType.FLOAT32)
        case _:
            return unscaled(places + 0.5) - 0.5
