"""Reading an expression whichever way it is spelled."""

import math

from xdsl.ir import SSAValue

from ...dialects import graph
from ...support.dtypes import Shape
from ..matching import either_order, producer

_MOST_FACTORS = 8
"""Without a bound, a long chain would be walked once from each of its links."""


def is_near(value: float, expected: float, like: SSAValue) -> bool:
    """Whether a constant is `expected`, as far as the element type of `like` can tell."""
    return math.isclose(value, expected, rel_tol=8e-3 if graph.dtype_of(like).is_half else 1e-6)


def unscaled(value: SSAValue) -> tuple[SSAValue, float]:
    """`x, c` such that `value` is `x * c`, through multiplications and divisions by scalars."""
    factor = 1.0
    for _ in range(_MOST_FACTORS):
        op = value.owner
        pairs = either_order(op) if isinstance(op, graph.MulOp) else ()
        if found := next(((x, c) for x, k in pairs if (c := graph.splat_of(k)) is not None), None):
            value, factor = found[0], factor * found[1]
        elif isinstance(op, graph.DivOp) and (divisor := graph.splat_of(op.rhs)):
            value, factor = op.lhs, factor / divisor
        else:
            break
    return value, factor


def unshifted(value: SSAValue) -> tuple[SSAValue, float]:
    """`x, c` such that `value` is `x + c`."""
    add = producer(value, graph.AddOp)
    pairs = either_order(add) if add else ()
    return next(((x, c) for x, k in pairs if (c := graph.splat_of(k)) is not None), (value, 0.0))


def as_power(value: SSAValue, base: SSAValue, depth: int = 4) -> tuple[float, float] | None:
    """`c, n` such that `value` is `c * base ** n`."""
    if value is base:
        return 1, 1
    op = value.owner
    if (constant := graph.splat_of(value)) is not None:
        return constant, 0
    if isinstance(op, graph.PowOp) and op.lhs is base and (n := graph.splat_of(op.rhs)) is not None:
        return 1, n
    if depth and isinstance(op, graph.NegOp) and (inner := as_power(op.input, base, depth - 1)):
        return -inner[0], inner[1]
    if not depth or not isinstance(op, graph.MulOp | graph.DivOp):
        return None
    left, right = (as_power(side, base, depth - 1) for side in op.operands)
    if not left or not right or not right[0]:
        return None
    if isinstance(op, graph.MulOp):
        return left[0] * right[0], left[1] + right[1]
    return left[0] / right[0], left[1] - right[1]


def without_unit_reshapes(value: SSAValue) -> SSAValue:
    while (op := producer(value, graph.ReshapeOp)) and _long(op.shape) == _long(
        graph.shape_of(op.input)
    ):
        value = op.input
    return value


def spread_over_rows(value: SSAValue) -> tuple[SSAValue, graph.Axes] | None:
    """`statistic, axes`, if `value` repeats one number a row along those axes."""
    if (op := producer(value, graph.BroadcastOp)) is None:
        return None
    axes = tuple(axis for axis, size in enumerate(op.shape) if axis not in op.axes and size != 1)
    return (without_unit_reshapes(op.input), axes) if axes else None


def reduced_over(
    value: SSAValue, kind: graph.Combiner, shape: Shape, axes: graph.Axes
) -> SSAValue | None:
    """The tensor of `shape` that `value` reduces along `axes`, give or take axes of size 1."""
    op = producer(without_unit_reshapes(value), graph.ReduceOp)
    if op is None or op.kind != kind or graph.shape_of(op.input) != shape:
        return None
    return op.input if tuple(axis for axis in op.axes if shape[axis] != 1) == axes else None


def averaged_over(value: SSAValue, shape: Shape, axes: graph.Axes) -> SSAValue | None:
    """Like `reduced_over`, for a mean."""
    total, factor = unscaled(without_unit_reshapes(value))
    is_mean = is_near(factor * math.prod(shape[axis] for axis in axes), 1, value)
    return reduced_over(total, "add", shape, axes) if is_mean else None


def _long(shape: Shape) -> list[int]:
    return [size for size in shape if size != 1]
