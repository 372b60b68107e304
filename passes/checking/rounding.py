"""What a function would give without rounding, and how far rounding may move that."""

from collections.abc import Iterator

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.interpreter import evaluate
from ...support.dtypes import Array, DType
from ...support.errors import InputError
from .trials import Trial

_Jumping = (
    graph.CompareOp
    | graph.FloorOp
    | graph.CeilOp
    | graph.RoundOp
    | graph.SignOp
    | graph.RemOp
    | graph.PowOp
    | graph.ArgReduceOp
    | graph.SortOp
    | graph.QuantizeOp
    | graph.CastOp
)
"""Their results jump at values that are often met exactly."""
_Unrounded = graph.SelectOp | graph.MaxOp | graph.MinOp | graph.NegOp | graph.AbsOp | graph.ReluOp


def result_of(function: FuncOp, trial: Trial, undefined: int = 0) -> Array:
    """The reference's. Casting a float to an integer that cannot hold it gives `undefined`."""
    values = dict(zip(function.args, trial.inputs)) | trial.constants
    for op in _needed(function, trial):
        operands = [values[x] for x in op.operands]
        values.update(zip(op.results, evaluate(op, operands)))
        if isinstance(op, graph.CastOp) and is_truncation(op):
            with np.errstate(invalid="ignore"):
                whole = np.trunc(operands[0].astype(np.float64))
                fits = (whole >= op.dtype.lowest) & (whole < float(op.dtype.highest + 1))
            values[op.result] = np.where(fits, values[op.result], op.dtype.numpy.type(undefined))
    return values[_returned(function)]


def is_truncation(op: Operation) -> bool:
    return (
        isinstance(op, graph.CastOp) and graph.dtype_of(op.input).is_float and op.dtype.is_integer
    )


class WideRun:
    """A function in float64. Casts between floats still round, unless told otherwise."""

    def __init__(self, function: FuncOp, trial: Trial, casts_round: bool = True) -> None:
        self._function, self._trial, self._casts_round = function, trial, casts_round
        self._exact: dict[SSAValue, Array] = {}
        self._exact = self._run(None)
        self.result = self._exact[_returned(function)]

    def perturbed(self, random: np.random.Generator) -> Array:
        """With each operand of arithmetic off by about one rounding."""
        try:
            return self._run(random)[_returned(self._function)]
        except InputError:  # a computed index has moved out of range
            return self.result

    def _run(self, random: np.random.Generator | None) -> dict[SSAValue, Array]:
        given = dict(zip(self._function.args, self._trial.inputs)) | self._trial.constants
        values = {x: _widened(array) for x, array in given.items()}
        with np.errstate(all="ignore"):
            for op in _needed(self._function, self._trial):
                if random and not op.operands:
                    values.update((x, self._exact[x]) for x in op.results)
                    continue
                operands = [values[x] for x in op.operands]
                if random:
                    operands = [
                        self._nudged(op, *each, random) for each in zip(op.operands, operands)
                    ]
                values.update(zip(op.results, map(_widened, self._results(op, operands))))
        return values

    def _results(self, op: Operation, operands: list[Array]) -> list[Array]:
        if not isinstance(op, graph.GraphOp) or isinstance(op, graph.BitcastOp):
            types = (graph.dtype_of(x).numpy for x in op.operands)
            return evaluate(op, [x.astype(own) for x, own in zip(operands, types)])
        if isinstance(op, graph.CastOp) and op.dtype.is_float and not self._casts_round:
            return [operands[0].astype(np.float64)]
        result = np.asarray(op.meaning(*operands))
        return [result if op.spec.dtype.is_float else result.astype(op.spec.dtype.numpy)]

    def _nudged(
        self, op: Operation, value: SSAValue, x: Array, random: np.random.Generator
    ) -> Array:
        dtype = graph.dtype_of(value)
        if not dtype.is_float or not isinstance(op, graph.GraphOp):
            return x
        if op.MOVES_DATA or isinstance(op, _Unrounded):
            return x
        limits, exact = dtype.limits, self._exact[value]
        nudge = random.random(x.shape, np.float32) * 2 - 1
        nudged = x + nudge * limits.epsilon * (abs(x) + limits.smallest_normal * (x != 0))
        nudged = np.where(np.isfinite(x), nudged, x)
        if isinstance(op, _Jumping):  # a tie stays a tie, but a near miss may go either way
            is_tie = exact.astype(dtype.numpy).astype(np.float64) == exact
            stays = isinstance(op, graph.CastOp) and op.dtype.is_float
            return np.where(is_tie, x if stays or _is_base(op, value) else exact, nudged)
        return nudged


def _is_base(op: Operation, value: SSAValue) -> bool:
    return isinstance(op, graph.PowOp) and value is op.lhs


def _needed(function: FuncOp, trial: Trial) -> Iterator[Operation]:
    *ops, _ = function.body.ops
    is_flat = trial.positions is not None
    return (op for op in ops if not (is_flat and graph.is_constant(op.results[0])))


def _returned(function: FuncOp) -> SSAValue:
    *_, terminator = function.body.ops
    return terminator.operands[0]


def _widened(array: Array) -> Array:
    return array.astype(np.float64) if DType.of(array.dtype).is_float else array
