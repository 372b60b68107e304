"""Gathers and weighted sums that resample an image, as ONNX's Resize."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ....dialects import graph
from ....dialects.graph.arrays import along_axis
from ....support.dtypes import Array
from ....support.sizes import is_open, same
from .writer import Writer

LONGEST_AXIS = 4096
"""A resampling is recognised by its matrix, which has the square of that many elements."""
WEIGHT_ERROR = 2e-7
"""Of a weight, for each pixel along the axis: positions are computed in float32."""


class _Tap(NamedTuple):
    source: SSAValue
    axis: int
    positions: Array
    weights: Array | float = 1.0


class _Resampling(NamedTuple):
    source: SSAValue
    axis: int
    mode: str
    coordinates: str


def convert_resize(w: Writer, op: graph.GraphOp) -> str | None:
    """Along the last two axes of four, which is what runtimes are fast at."""
    if not op.spec.dtype.is_float or (last := _resampling(op.result)) is None:
        return None
    if (first := _resampling(last.source)) is None or {first.axis, last.axis} != {2, 3}:
        return None
    if (first.mode, first.coordinates) != (last.mode, last.coordinates):
        return None
    settings = {"coordinate_transformation_mode": last.coordinates, "nearest_mode": "floor"}
    shape = w.vector(op.spec.shape)
    return w.node("Resize", first.source, "", "", shape, mode=last.mode, **settings)


def _resampling(value: SSAValue) -> _Resampling | None:
    terms = value.owner.operands if isinstance(value.owner, graph.AddOp) else [value]
    taps = list(filter(None, map(_tap, terms)))
    if len(taps) < len(terms) or len({(tap.source, tap.axis) for tap in taps}) > 1:
        return None
    source, axis, *_ = taps[0]
    old, new = graph.shape_of(source)[axis], graph.shape_of(value)[axis]
    if not 1 < min(old, new) <= max(old, new) <= LONGEST_AXIS:
        return None
    matrix = np.zeros((new, old))
    for tap in taps:
        matrix[np.arange(new), tap.positions] += tap.weights
    for mode, coordinates, expected in _matrices(old, new):
        if abs(matrix - expected).max() <= WEIGHT_ERROR * old:
            return _Resampling(source, axis, mode, coordinates)
    return None


def _tap(term: SSAValue) -> _Tap | None:
    if not isinstance(product := term.owner, graph.MulOp):
        return _taken(term)
    tap, factors = _taken(product.lhs), graph.constant_of(product.rhs)
    weights = None if tap is None or factors is None else along_axis(factors, tap.axis)
    return tap._replace(weights=weights) if tap and weights is not None else None


def _taken(value: SSAValue) -> _Tap | None:
    """By a gather or a slice, at fixed positions along one axis of an image."""
    op = value.owner
    if not isinstance(op, graph.GatherOp | graph.SliceOp):
        return None
    shape = graph.shape_of(op.input)
    if len(shape) != 4 or op.spec.rank != 4 or is_open([*shape[2:], *op.spec.shape[2:]]):
        return None
    if isinstance(op, graph.SliceOp):
        cut = [axis for axis, size in enumerate(shape) if not same(size, op.shape[axis])]
        if cut not in ([2], [3]) or is_open([op.starts[cut[0]]]):
            return None
        return _Tap(op.input, cut[0], np.array(op.spans[cut[0]].as_range()))
    positions = graph.constant_of(op.indices[0])
    if positions is None or op.axis < 2 or len(op.indices) > 1 or not positions.size:
        return None
    is_inside = 0 <= positions.min() <= positions.max() < shape[op.axis]
    return _Tap(op.input, op.axis, positions) if is_inside else None


def _matrices(old: int, new: int) -> Iterator[tuple[str, str, Array]]:
    targets, pixels = np.arange(new)[:, None], np.arange(old)
    if new % old == 0:
        yield "nearest", "asymmetric", np.asarray(targets // (new // old) == pixels, np.float64)
    for coordinates, sources in (
        ("half_pixel", (targets + 0.5) * old / new - 0.5),
        ("align_corners", targets * (old - 1) / (new - 1)),
    ):
        yield "linear", coordinates, np.maximum(1 - abs(sources.clip(0, old - 1) - pixels), 0)
