"""The inputs on which two functions are compared."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.graph.arrays import compact
from ...dialects.sampling import index_limit
from ...support.dtypes import Array, DType
from . import values

MOST_COMBINATIONS = 1 << 17
"""Of elements, in one trial of elementwise ops."""
MOST_ENUMERATED_BITS = 8
"""Of all the inputs together, where each combination takes a trial of its own."""
BUDGET = 4_000_000
"""Elements that the trials of one fragment may touch."""
OP_OVERHEAD = 3000
"""As many elements as NumPy would get through in the time of a call."""
FEWEST_TRIALS, MOST_TRIALS = 5, 6 * len(values.DRAWS)


@dataclass(frozen=True)
class Trial:
    inputs: Sequence[Array]
    constants: dict[SSAValue, Array] = field(default_factory=dict[SSAValue, Array])
    """For elementwise ops, whose inputs are then flat and of any length: the constants' elements
    at `positions` of the real shape."""
    positions: Array | None = None

    def in_shape(self, function: FuncOp, element: int) -> "Trial":
        """Whole tensors of one element of flat inputs."""
        shapes = map(graph.shape_of, function.args)
        return Trial([np.full(shape, x[element]) for shape, x in zip(shapes, self.inputs)])


def trials(before: FuncOp, after: FuncOp, is_familiar: bool = False) -> Iterator[Trial]:
    """One will do for data that only moves, or for ops that were tried with other weights."""
    ops = [*before.body.ops, *after.body.ops]
    computed = [
        op for op in ops if isinstance(op, graph.GraphOp) and not graph.is_constant(op.result)
    ]
    random, constants = np.random.default_rng(0), _constants_of(ops)
    pools = [values.awkward(graph.dtype_of(x), constants) for x in before.args]
    limits = [
        min(filter(None, map(index_limit, x)), default=0) for x in zip(before.args, after.args)
    ]

    def drawn(draws: Sequence[values.Draw]) -> Trial:
        return Trial([_draw(*each, random) for each in zip(draws, before.args, pools, limits)])

    yield drawn([values.ordinary] * len(pools))
    only_moves = all(op.MOVES_DATA or not op.operands for op in computed) and not any(limits)
    is_numbers = all(graph.dtype_of(x).is_float for x in before.args)
    has_regions = any(op.regions for op in ops)
    if is_familiar or not pools or (only_moves and is_numbers and not has_regions):
        return
    if all(isinstance(op, graph.ElementwiseOp) for op in computed) and not has_regions:
        if size := graph.spec_of(before.args[0]).size:
            yield from _flat_trials(before, ops, pools, size, random)
        return
    count = min(max(BUDGET // max(sum(map(_cost, computed)), 1), FEWEST_TRIALS), MOST_TRIALS)
    for number, draw in zip(range(1, count), itertools.cycle([*values.DRAWS[1:], values.ordinary])):
        # First all inputs alike, then equal to each other, and then each in its own way.
        draws = [draw] * len(pools)
        if (turn := number // len(values.DRAWS)) > 1 and pools[1:]:
            draws = [values.DRAWS[int(random.integers(len(values.DRAWS)))] for _ in pools]
            draws[int(random.integers(len(pools)))] = draw
        trial = drawn(draws)
        yield _with_equal_inputs(trial, limits) if turn == 1 else trial
    yield from _every_input(before) if not any(limits) else ()


def _draw(
    draw: values.Draw, value: SSAValue, pool: Array, limit: int, random: values.Random
) -> Array:
    spec = graph.spec_of(value)
    if limit:
        low = 0 if spec.dtype.is_unsigned or draw is values.ordinary else -limit
        return np.asarray(random.integers(low, limit, spec.shape)).astype(spec.dtype.numpy)
    return values.as_type(draw(random, spec.shape, spec.dtype, pool), spec.dtype)


def _with_equal_inputs(trial: Trial, limits: Sequence[int]) -> Trial:
    first: dict[object, Array] = {}
    return Trial([first.setdefault((x.shape, x.dtype, n), x) for x, n in zip(trial.inputs, limits)])


def _every_input(function: FuncOp) -> Iterator[Trial]:
    specs = [graph.spec_of(x) for x in function.args]
    if sum(max(spec.size, 1) * spec.dtype.bits for spec in specs) <= MOST_ENUMERATED_BITS:
        tensors = (itertools.product(values.every_value(x.dtype), repeat=x.size) for x in specs)
        for each in itertools.product(*tensors):
            yield Trial([np.array(x, s.dtype.numpy).reshape(s.shape) for x, s in zip(each, specs)])


def _flat_trials(
    function: FuncOp, ops: Sequence[Operation], pools: list[Array], size: int, random: values.Random
) -> Iterator[Trial]:
    """Every value, if there are few enough bits. Else the awkward ones, and all the draws."""
    dtypes = [graph.dtype_of(x) for x in function.args]
    known = [x for op in ops if not _is_broadcast(op) for x in op.operands if graph.is_constant(x)]

    def trial(inputs: Sequence[Array]) -> Trial:
        positions = random.integers(size, size=len(inputs[0]))
        at = np.unravel_index(positions, graph.shape_of(function.args[0]) or (1,))
        constants = {x: np.atleast_1d(np.asarray(graph.constant_of(x)))[at] for x in known}
        return Trial(inputs, constants, positions)

    is_complete = 1 << sum(dtype.bits for dtype in dtypes) <= MOST_COMBINATIONS
    choices = list(map(values.every_value, dtypes)) if is_complete else pools
    if math.prod(map(len, choices)) <= MOST_COMBINATIONS:
        inputs = [x.ravel() for x in np.meshgrid(*choices)]
        varies = any(graph.splat_of(x) is None for x in known)
        yield trial(
            [np.tile(x, max(min(size, 8192 // len(x)), 1) if varies else 1) for x in inputs]
        )
    else:
        yield trial([random.choice(pool, MOST_COMBINATIONS // 2) for pool in pools])
    if not is_complete:
        shape = 4 * len(values.FINITE), 32
        mixed = [values.mixed_rows(random, shape, *each).ravel() for each in zip(dtypes, pools)]
        yield trial(mixed)
        first = np.concatenate([mixed[0], pools[0]])
        yield trial([values.as_type(first, dtype) for dtype in dtypes])
        yield trial(
            [
                values.as_type(values.scaled(3)(random, (2048,), *x), x[0])
                for x in zip(dtypes, pools)
            ]
        )


def _is_broadcast(op: Operation) -> bool:
    return isinstance(op, graph.BroadcastOp)


def _constants_of(ops: Sequence[Operation]) -> list[float]:
    """The numbers that the ops hold. Of a large constant, only a few."""
    found: list[float] = []
    for op in ops:
        if isinstance(op, graph.ConstantOp) and op.spec.dtype is not DType.BOOL:
            found += compact(op.array).flat[:4].astype(np.float64).tolist()
        elif isinstance(op, graph.GraphOp):
            found += (x for name in op.SETTINGS if isinstance(x := getattr(op, name), float))
    return [x for x in dict.fromkeys(found) if math.isfinite(x)]


def _cost(op: graph.GraphOp) -> int:
    sizes = [graph.spec_of(x).size for x in (op.result, *op.operands)]
    return OP_OVERHEAD + max(sizes) * (8 if isinstance(op, graph.DotOp | graph.WindowOp) else 1)
