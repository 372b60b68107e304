"""Spreading independent positions over the work-items of a launch."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

from ...dialects import graph
from ...dialects.graph.integer_layers import is_byte
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.sizes import Dim, highest, is_at_most, is_multiple, is_open, typical
from ..codegen.builder import KernelBuilder
from ..codegen.coordinates import Coordinates, Mask, unflatten
from ..codegen.index import Index, lanes
from ..codegen.values import Value
from ..region import Region
from .base import ceil_div, power_of_two_above

GPU_GROUP_SIZE = 128
CPU_ITEMS_PER_CORE = 16
CPU_FEWEST_STEPS, CPU_MOST_STEPS = 16, 1024
SHORT_ROW = 4


def fitting_width(size: int, device: DeviceDescription, region: Region | None = None) -> int:
    """The vector width for an axis. A GPU would rather use more work-items than mask lanes,
    and takes more elements if the region's largest tensor has a narrow type."""
    size = max(typical(size), 1)
    if device.kind == "cpu":
        return min(device.vector_width, 1 << size.bit_length() - 1)
    stored = (*region.dispatch.results, *region.dispatch.inputs) if region else ()
    largest = max(map(graph.spec_of, stored), key=lambda x: typical(x.size), default=None)
    is_narrow = largest is not None and (largest.dtype.is_half or is_byte(largest.dtype))
    factor = 4 // largest.dtype.itemsize if largest and is_narrow else 1
    return math.gcd(size, min(device.vector_width * factor, 16))


@contextmanager
def each_position(
    k: KernelBuilder, device: DeviceDescription, shape: Sequence[int]
) -> Generator[Coordinates]:
    """A GPU gets one work-item for each position. A CPU gets few, and each loops over a run."""
    count, group_size, steps = math.prod(shape), 1, 1
    if device.kind == "gpu":
        fitting = GPU_GROUP_SIZE if is_open(shape) else power_of_two_above(count)
        group_size = min(GPU_GROUP_SIZE, device.max_group_size, fitting)
    elif is_open(shape):
        with _each_open_position(k, shape, max(_run(count, device), CPU_FEWEST_STEPS)) as at:
            yield at
        return
    else:
        steps = _run(count, device)
        if shape and shape[-1] <= steps:  # whole rows keep divisions out of the inner loop
            steps -= steps % shape[-1]
    (group,), item = k.grid([ceil_div(count, group_size * steps)], group_size)
    row = shape[-1] if shape and is_multiple(steps, shape[-1]) else 1
    with k.loop(steps // row, "row") as outer, k.loop(row, "column") as inner:
        position = (group * steps + outer * row + inner) * group_size + item
        with k.when(Mask.below(position // row, count // row)):
            yield unflatten(position, shape)


def _run(count: int, device: DeviceDescription) -> int:
    """How many positions a CPU's work-item takes."""
    count = typical(count)
    steps = min(ceil_div(count, CPU_ITEMS_PER_CORE * device.compute_units), CPU_MOST_STEPS)
    return max(steps, min(count, CPU_FEWEST_STEPS))


@contextmanager
def _each_open_position(
    k: KernelBuilder, shape: Sequence[int], steps: int
) -> Generator[Coordinates]:
    """A work-item takes a run of columns from a few rows, and so divides only once for each row."""
    (*outer, length), count = shape, math.prod(shape[:-1])
    columns = length if is_at_most(length, steps) and not isinstance(length, Dim) else steps
    rows = min(steps // min(typical(length), columns), highest(count))
    (band, run), _ = k.grid([ceil_div(count, rows), ceil_div(length, columns)])
    with k.loop_over(band * rows, rows, count, "row") as row:
        start = unflatten(row, outer)
        with k.loop_over(run * columns, columns, length, "column") as column:
            yield *start, column


@contextmanager
def each_vector(
    k: KernelBuilder, device: DeviceDescription, shape: Sequence[int], width: int
) -> Generator[tuple[Coordinates, Mask]]:
    """Like `each_position`, with `width` lanes along the last axis, and a mask for its end."""
    *outer, size = shape or [1]
    with each_position(k, device, [*outer, ceil_div(size, width)]) as (*rest, vector):
        last: Index = vector * width + lanes(width)
        ragged = Mask() if is_multiple(size, width) else Mask.below(last, size)
        yield (*rest, last)[: len(shape)], ragged


@contextmanager
def each_computed(
    k: KernelBuilder,
    device: DeviceDescription,
    shape: Sequence[int],
    element: Callable[[Coordinates, Mask], Value],
) -> Generator[tuple[Coordinates, Value, Mask]]:
    """Vectors of `element`, in the order of `shape`. If its rows are short, as the colours of a
    pixel are, each column is computed along the axis before, and the columns are interleaved."""
    if not has_short_rows(shape, device):
        with each_vector(k, device, shape, fitting_width(shape[-1] if shape else 1, device)) as (
            at,
            mask,
        ):
            yield at, element(at, mask), mask
        return
    (*outer, length, row), width = shape, device.vector_width
    with each_position(k, device, [*outer, ceil_div(length, width)]) as (*rest, vector):
        first = vector * width
        if is_at_most(width, length):
            first = first.at_most(length - width)  # the last overlaps the one before
        at = *rest, first + lanes(width)
        inside = Mask.below(at[-1], length)
        columns = [element((*at, Index(n)), inside).splat(width) for n in range(row)]
        if is_bool := columns[0].dtype is DType.BOOL:  # only numbers are joined
            columns = [column.cast(DType.INT32) for column in columns]
        scalars = [column.extract(lane) for lane in range(width) for column in columns]
        mixed = k.tile("mixed", columns[0], row)
        for n in range(row):
            mixed[Index(n)] = k.join(scalars[n * width :][:width])
        with k.loop(row, unroll=True) as n:
            position = first * row + n * width + lanes(width)
            value = mixed[n].cast(DType.BOOL) if is_bool else mixed[n]
            yield (*rest, *divmod(position, row)), value, Mask.below(position, length * row)


def has_short_rows(shape: Sequence[int], device: DeviceDescription) -> bool:
    is_long = len(shape) > 1 and typical(shape[-2]) >= device.vector_width
    return device.kind == "cpu" and is_long and not is_open(shape[-1:]) and shape[-1] <= SHORT_ROW
