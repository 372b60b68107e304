"""Schedules that compute every element of the result by itself.

    for each vector of the result:                  # a work-item each, or on a CPU a run of them
        value = the region's ops, on operands that are loaded through its views
        store(value)                                # a pool first loops over its window

The naive schedule has vectors of one element, and also loops over the terms of a dot.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

from ...dialects import graph
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.sizes import is_multiple, is_open
from ..codegen.coordinates import Coordinates, Mask, interleave, lane_of, unflatten
from ..codegen.index import Index, lanes
from ..codegen.region_kernel import RegionKernel
from ..codegen.softmax import OnlineSoftmax, masked_score
from ..codegen.values import Value
from ..codegen.views import window_coordinates
from ..region import Region, no_lowering
from .append import Append
from .base import Launches, Schedule
from .contraction import contraction_of
from .cpu.suppression import Suppression
from .cpu.winograd import Winograd
from .depthwise import UNROLLED_TAPS
from .merge_sort import MergeSort
from .rows import Rows
from .scatter import Scatter
from .spread import each_computed, each_position, each_vector, fitting_width, has_short_rows


@dataclass(frozen=True)
class Naive(Schedule):
    """Scalar loops that follow each op's definition: the fallback, and a second oracle."""

    name = "naive"

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return True

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        return cls()

    def emit(self, launches: Launches) -> None:
        match anchor := launches.region.anchor:
            case graph.RowOp():
                Rows(width=1, threads=1, teams=1).emit(launches)
            case graph.GroupNormOp():
                _emit_group_norm(anchor, launches)
            case graph.ScanOp():
                _emit_scan(anchor, launches)
            case graph.ScatterOp():
                Scatter(width=1).emit(launches)
            case graph.AppendOp():
                Append(width=1).emit(launches)
            case graph.WinogradConvOp():
                Winograd(width=1, vectors=1, rows=1, tiles=1, panels=1, depth=1).emit(launches)
            case graph.SortOp():
                MergeSort(fan_in=2).emit(launches)
            case graph.SuppressOp():
                Suppression(width=1).emit(launches)
            case _ if launches.region.takes_pairs:
                _emit_pairs(launches)
            case _:
                Vectorized(width=1).emit(launches)


@dataclass(frozen=True)
class Vectorized(Schedule):
    """Elementwise work and pools, on vectors along the last axis."""

    name = "vectorized"
    width: int
    flat: int = 0
    """Whether vectors run on from one row into the next."""
    interleaved: int = 0
    """Whether short rows are computed a column at a time."""

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return region.anchor is None or isinstance(region.anchor, graph.PoolOp)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self:
        row = region.shape[-1] if region.shape else 1
        in_order = graph.ElementwiseOp | graph.ReshapeOp | graph.ConstantOp
        is_ragged = not is_multiple(row, device.vector_width)
        if is_ragged and all(isinstance(op, in_order) for op in region.ops):
            return cls(fitting_width(math.prod(region.shape), device, region), flat=1)
        if region.anchor is None and has_short_rows(region.shape, device):
            return cls(device.vector_width, interleaved=1)
        return cls(fitting_width(row, device, region))

    def emit(self, launches: Launches) -> None:
        shape = launches.region.shape
        if self.interleaved:
            self.require(launches.region.anchor is None, "only elementwise work is interleaved")
            with (
                launches.kernel() as k,
                each_computed(k, launches.device, shape, partial(_element, k)) as stored,
            ):
                k.store(*stored)
            return
        space = (math.prod(shape),) if self.flat else shape
        with (
            launches.kernel() as k,
            each_vector(k, launches.device, space, self.width) as (at, mask),
        ):
            at = unflatten(at[0], shape) if self.flat else at
            k.store(at, _element(k, at, mask), mask)


def _element(k: RegionKernel, at: Coordinates, mask: Mask) -> Value:
    match op := k.region.anchor:
        case graph.DotOp() | graph.ConvOp():
            return _contracted(k, op, at)
        case graph.AttentionOp():
            return _attended(k, op, at)
        case graph.PoolOp():
            return _pooled(k, op, at, mask)
        case graph.ReduceOp():
            return _reduced(k, op, at)
        case graph.ArgReduceOp():
            return _extreme_position(k, op, at)
        case None:
            return k.load(k.region.dispatch.yielded[0], at, mask)
        case _:
            raise no_lowering(op)


def _contracted(k: RegionKernel, op: graph.DotOp | graph.ConvOp, at: Coordinates) -> Value:
    problem = contraction_of(op)
    batch, row, column = problem.from_result(at)
    total = k.tile("sum", k.constant(0, op.spec.dtype))
    with k.loop(problem.k, "k") as depth:
        lhs = k.load(problem.lhs, *problem.lhs_at(batch, row, depth), fill=0)
        rhs = k.load(problem.rhs, problem.rhs_at(batch, depth, column))
        lhs, rhs = (x.cast(op.spec.dtype.widened) for x in (lhs, rhs))
        total.assign(lhs.apply("mad", rhs, total.value))
    return total.value


def _attended(k: RegionKernel, op: graph.AttentionOp, at: Coordinates) -> Value:
    (*batch, row, column), (*_, keys, length) = at, graph.shape_of(op.key)
    zero, softmax, only = k.constant(0, op.spec.dtype), OnlineSoftmax(k, op, 1), Index()
    result = k.tile("result", zero)
    with k.loop(keys, "key") as key:
        total = k.tile("sum", zero)
        with k.loop(length, "k") as depth:
            query = k.load(op.query, (*batch, row, depth))
            total.assign(query.apply("mad", k.load(op.key, (*batch, key, depth)), total.value))
        score = masked_score(k, op, total.value, (*batch, row, key), Mask())
        shift, fade = softmax.advance(only, softmax.peaks[only].combine("max", score))
        term = softmax.weigh(only, score, shift) * k.load(op.value, (*batch, key, column))
        result.assign(result.value * fade + term)
    return result.value * softmax.scale(softmax.totals[only])


def _pooled(k: RegionKernel, op: graph.PoolOp, at: Coordinates, mask: Mask) -> Value:
    neutral = graph.neutral_element(op.kind, op.spec.dtype)
    width = lane.high + 1 if (lane := lane_of(at)) else 1
    total = k.tile("pooled", k.constant(neutral, op.spec.dtype).splat(width))
    pixel = tuple(at[axis] for axis in op.spatial_axes)
    with k.loops(
        op.window, unroll=not is_open(op.window) and math.prod(op.window) <= UNROLLED_TAPS
    ) as tap:
        source, inside = window_coordinates(op, at[0], pixel, tap, at[op.channel_axis])
        seen = k.load(op.input, source, mask & inside, fill=neutral)
        total.assign(total.value.combine(op.kind, seen))
    return total.value


def _reduced(k: RegionKernel, op: graph.ReduceOp, at: Coordinates) -> Value:
    dtype, shape = op.spec.dtype, graph.shape_of(op.input)
    total = k.tile("total", k.constant(graph.neutral_element(op.kind, dtype), dtype))
    with k.loops([shape[axis] for axis in op.axes]) as inner:
        total.assign(total.value.combine(op.kind, k.load(op.input, interleave(at, inner, op.axes))))
    return total.value


def _extreme_position(k: RegionKernel, op: graph.ArgReduceOp, at: Coordinates) -> Value:
    def element(position: Index) -> Value:
        return k.load(op.input, interleave(at, (position,), (op.axis,)))

    best, where = k.tile("best", element(Index())), k.tile("where", k.constant(0, DType.INT64))
    with k.loop(graph.shape_of(op.input)[op.axis]) as position:
        value, so_far = element(position), best.value
        beats = value.compare("gt" if op.kind == "max" else "lt", so_far)
        with k.when(beats | (value.is_nan() & ~so_far.is_nan())):
            best.assign(value)
            where.assign(k.index(position).cast(DType.INT64))
    return where.value


def _emit_pairs(launches: Launches) -> None:
    *outer, length = launches.region.shape
    with (
        launches.kernel() as k,
        each_position(k, launches.device, [*outer, length // 2]) as (*at, pair),
    ):
        both = [_element(k, (*at, pair * 2 + member), Mask()) for member in range(2)]
        k.store((*at, pair * 2 + lanes(2)), k.join(both))


def _emit_group_norm(op: graph.GroupNormOp, launches: Launches) -> None:
    batch, pixels, channels = op.spec.shape
    inner = pixels, channels // op.groups
    with (
        launches.kernel() as k,
        each_position(k, launches.device, [batch, op.groups]) as (image, group),
    ):

        def place(pixel: Index, channel: Index) -> Coordinates:
            return image, pixel, group * inner[1] + channel

        def mean(term: Callable[[Value], Value]) -> Value:
            total = k.tile("total", k.constant(0, op.spec.dtype))
            with k.loops(inner) as at:
                total.assign(total.value + term(k.load(op.input, place(*at))))
            return total.value / math.prod(inner)

        centre = mean(lambda x: x) if op.centred else 0
        scale = (mean(lambda x: (x - centre) * (x - centre)) + op.epsilon).apply("rsqrt")
        with k.loops(inner) as at:
            k.store(place(*at), (k.load(op.input, place(*at)) - centre) * scale)


def _emit_scan(op: graph.ScanOp, launches: Launches) -> None:
    spec = op.spec
    lines = graph.without_axes(spec.shape, [op.axis])
    with launches.kernel() as k, each_position(k, launches.device, lines) as line:
        total = k.tile("total", k.constant(graph.neutral_element(op.kind, spec.dtype), spec.dtype))
        with k.loop(spec.shape[op.axis]) as position:
            at = interleave(line, (position,), (op.axis,))
            total.assign(total.value.combine(op.kind, k.load(op.input, at)))
            k.store(at, total.value)
