"""Copies that put a contraction's operands where a CPU's inner loop can walk through them."""

from collections.abc import Callable
from dataclasses import dataclass

from ....dialects import graph
from ....support.dtypes import DType
from ...codegen.coordinates import ALWAYS, Coordinates, Mask, flatten
from ...codegen.index import Index, variable
from ...codegen.region_kernel import Slot, plain_address
from ...codegen.values import Value
from ..base import Launches
from ..contraction import Contraction, ConvContraction
from ..spread import each_computed, each_vector


@dataclass(frozen=True)
class Lhs:
    """The left operand in memory, with no padding left to check for."""

    slot: Slot
    offset: Callable[[Coordinates], Index]


def addressable_lhs(launches: Launches, problem: Contraction, group: int) -> Lhs:
    """The operand in place if its runs are evenly strided, and otherwise a padded copy."""
    spec = graph.spec_of(problem.lhs)
    widths = [(0, 0)] * spec.rank
    if isinstance(problem, ConvContraction):
        for axis, padding in zip(problem.op.spatial_axes, problem.op.padding):
            widths[axis] = padding

    dtype = spec.dtype if group > 1 else spec.dtype.widened
    if dtype.is_integer and group == 2:  # bytes that are multiplied as pairs of shorts
        dtype = DType.INT16
    if not any(map(graph.is_padded, widths)) and spec.dtype is dtype:
        in_place = _in_place(problem, group)
        if in_place is not None:
            return in_place

    axes = list(range(spec.rank))
    axes.append(axes.pop(problem.depth_axis) if group > 1 else axes.pop())
    shape = tuple(spec.shape[axis] + sum(widths[axis]) for axis in axes)
    copy = launches.scratch(shape, dtype)
    with launches.kernel("stage") as k:

        def element(at: Coordinates, mask: Mask) -> Value:
            source = tuple(at[axes.index(axis)] - low for axis, (low, _) in enumerate(widths))
            for position, size, width in zip(source, spec.shape, widths):
                mask &= Mask.within(position, size) if graph.is_padded(width) else ALWAYS
            return k.load(problem.lhs, source, mask, fill=0)

        with each_computed(k, launches.device, shape, element) as (at, value, mask):
            k.memory(copy).store(flatten(at, shape), value, mask)
    return Lhs(copy, lambda at: flatten([at[axis] + widths[axis][0] for axis in axes], shape))


def _in_place(problem: Contraction, group: int) -> Lhs | None:
    along = variable("k", problem.dense_run)
    at, _ = problem.lhs_at(variable("batch", problem.batch), variable("m", problem.m), along)
    if (found := plain_address(problem.lhs, at)) is None:
        return None
    argument, offset = found
    strides = {offset.stride(k) for k in along.variables}
    if None in strides or (group > 1 and not (offset - along).is_multiple_of(group)):
        return None
    if group > 1 and strides != {1}:
        return None
    slot = Slot("input", argument.index, graph.spec_of(argument))
    return Lhs(slot, lambda at: (plain_address(problem.lhs, at) or found)[1])


def staged_panels(launches: Launches, problem: Contraction, columns: int, width: int) -> Slot:
    """Copies a right operand that is not constant into the layout that constants are packed in."""
    shape = problem.panels_shape(columns)
    panels = launches.scratch(shape, graph.dtype_of(problem.rhs).widened)
    with launches.kernel("pack") as k, each_vector(k, launches.device, shape, width) as (at, _):
        batch, panel, depth, column = at
        n = panel * columns + column
        value = k.load(problem.rhs, problem.rhs_at(batch, depth, n), Mask.below(n, problem.n), 0)
        k.memory(panels).store(flatten(at, shape), value)
    return panels
