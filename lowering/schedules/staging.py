"""Copies that put a contraction's operands where a CPU's inner loop can walk through them."""

from collections.abc import Callable
from dataclasses import dataclass

from ...dialects import graph
from ...support.dtypes import DType
from ..codegen.coordinates import ALWAYS, Coordinates, Mask, flatten
from ..codegen.index import Index, variable
from ..codegen.region_kernel import Slot, plain_address
from .base import Launches
from .contraction import Contraction
from .spread import each_vector, fitting_width


@dataclass(frozen=True)
class Lhs:
    """The left operand as float32 in memory, with no padding left to check for."""

    slot: Slot
    offset: Callable[[Coordinates], Index]


def addressable_lhs(launches: Launches, problem: Contraction) -> Lhs:
    """The operand in place if its runs are evenly strided, and otherwise a padded copy."""
    anchor, spec = launches.region.anchor, graph.spec_of(problem.lhs)
    widths = [(0, 0)] * spec.rank
    if isinstance(anchor, graph.ConvOp):
        for axis, padding in zip(anchor.spatial_axes, anchor.padding):
            widths[axis] = padding

    if not any(map(any, widths)) and spec.dtype is DType.FLOAT32:
        in_place = _in_place(problem)
        if in_place is not None:
            return in_place

    shape = tuple(size + sum(width) for size, width in zip(spec.shape, widths))
    copy, device = launches.scratch(shape, DType.FLOAT32), launches.device
    with (
        launches.kernel("stage") as k,
        each_vector(k, device, shape, fitting_width(shape[-1], device)) as (at, mask),
    ):
        source, inside = tuple(i - low for i, (low, _) in zip(at, widths)), ALWAYS
        for position, size, width in zip(source, spec.shape, widths):
            inside &= Mask.within(position, size) if any(width) else ALWAYS
        value = k.load(problem.lhs, source, mask & inside, fill=0)
        k.memory(copy).store(flatten(at, shape), value, mask)
    return Lhs(copy, lambda at: flatten([i + low for i, (low, _) in zip(at, widths)], shape))


def _in_place(problem: Contraction) -> Lhs | None:
    along = variable("k", problem.dense_run)
    at, _ = problem.lhs_at(variable("batch", problem.batch), variable("m", problem.m), along)
    if (found := plain_address(problem.lhs, at)) is None:
        return None
    argument, offset = found
    if any(offset.stride(k) is None for k in along.variables):
        return None
    slot = Slot("input", argument.index, graph.spec_of(argument))
    return Lhs(slot, lambda at: (plain_address(problem.lhs, at) or found)[1])


def staged_panels(launches: Launches, problem: Contraction, columns: int, width: int) -> Slot:
    """Copies a right operand that is not constant into the layout that constants are packed in."""
    shape = problem.panels_shape(columns)
    panels = launches.scratch(shape, DType.FLOAT32)
    with launches.kernel("pack") as k, each_vector(k, launches.device, shape, width) as (at, _):
        batch, panel, depth, column = at
        n = panel * columns + column
        value = k.load(problem.rhs, problem.rhs_at(batch, depth, n), Mask.below(n, problem.n), 0)
        k.memory(panels).store(flatten(at, shape), value)
    return panels
