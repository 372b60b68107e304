"""A loop that is an LSTM, as ONNX's own operator, which runtimes run several times as fast."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.graph.arrays import along_axis
from ....support.dtypes import Array, DType
from ....support.sizes import is_open, same, same_shape
from .writer import Writer

OpT = TypeVar("OpT", bound=Operation)
OtherT = TypeVar("OtherT", bound=Operation)


class _MismatchError(Exception):
    """The ops are not those of an LSTM."""


@dataclass(frozen=True)
class _Lstm:
    """One direction. Its weights have their gates in ONNX's order."""

    loop: graph.WhileOp
    x: SSAValue
    is_reverse: bool
    weights: Array
    recurrence: Array
    bias: Array


def convert_lstm(w: Writer, op: graph.WhileOp) -> list[str] | None:
    if (layer := _lstm_of(op)) is None:
        return None
    rows, *last = _write(w, [layer])
    shape = steps, *state = graph.shape_of(op.results[-1])
    rows = w.reshape(rows, shape, (steps, 1, *state))
    if layer.is_reverse:  # the loop stacks its rows in the order in which it makes them
        rows = w.reverse(rows, [0])
    return [w.reshape(w.vector([steps]), []), *(w.reshape(x, state) for x in last), rows]


def convert_both_directions(w: Writer, op: graph.ConcatOp) -> str | None:
    try:
        _require(len(op.inputs) == 2 and op.axis == 1)
        first, second = (_made_by(x, graph.ReshapeOp).input for x in op.inputs)
        reverse = _made_by(second, graph.ReverseOp)
        loops = [_made_by(x, graph.WhileOp) for x in (first, reverse.input)]
    except _MismatchError:
        return None
    forward, backward = map(_lstm_of, loops)
    if not (forward and backward and backward.is_reverse and not forward.is_reverse):
        return None
    steps, *state = graph.shape_of(first)
    takes_rows = (first, reverse.input) == tuple(loop.results[-1] for loop in loops)
    fits = reverse.axes == (0,) and same_shape(op.spec.shape, (steps, 2, *state))
    is_alike = forward.x is backward.x and first.type == second.type
    return _write(w, [forward, backward])[0] if takes_rows and fits and is_alike else None


def _write(w: Writer, layers: list[_Lstm]) -> list[str]:
    def stacked(arrays: Iterator[Array]) -> str:
        return w.constant(np.stack(list(arrays)), DType.FLOAT32)

    def initial(position: int) -> str:
        states = [layer.loop.inputs[position] for layer in layers]
        if all(graph.splat_of(state) == 0 for state in states):
            return ""
        return w.node("Concat", *(w.reshape(x, (1, *graph.shape_of(x))) for x in states), axis=0)

    first = layers[0]
    inputs = [
        first.x,
        stacked(layer.weights for layer in layers),
        stacked(layer.recurrence for layer in layers),
        stacked(np.concatenate([layer.bias, np.zeros_like(layer.bias)]) for layer in layers),
        *("", initial(0), initial(1)),
    ]
    direction = "bidirectional" if layers[1:] else "reverse" if first.is_reverse else "forward"
    settings = {"hidden_size": first.recurrence.shape[1], "direction": direction}
    return w.results("LSTM", 3, inputs, settings)


def _lstm_of(loop: graph.WhileOp) -> _Lstm | None:
    try:
        return _matched(loop)
    except _MismatchError:
        return None


def _matched(loop: graph.WhileOp) -> _Lstm:
    block = loop.body.block
    yielded = [*block.last_op.operands] if block.last_op else []
    _require((loop.state_count.data, len(yielded)) == (2, 4) and loop.or_fail is None)
    (counter, hidden, memory, *fixed), (goes_on, output, new_memory, row) = block.args, yielded
    _require(row is output and all(graph.splat_of(x) == 1 for x in (loop.condition, goes_on)))
    _require(graph.dtype_of(hidden) is DType.FLOAT32 and len(graph.shape_of(hidden)) == 2)

    gates = _gates(output, new_memory, memory)
    size, sums = graph.shape_of(hidden)[1], gates[0].input
    _require(not is_open([size]) and all(gate.input is sums for gate in gates))
    _require(all(x.steps == (1, 1) and not is_open(x.starts) and not x.starts[0] for x in gates))
    _require(same(graph.shape_of(sums)[0], graph.shape_of(hidden)[0]))
    units = np.concatenate([np.arange(size) + gate.starts[1] for gate in gates])

    terms, bias = _terms(sums)
    lookup, product = _pair(terms, graph.GatherOp, graph.DotOp)
    _require(product.lhs is hidden and lookup.input in fixed and lookup.axis == 0)
    projected = next(x for x, inside in zip(loop.inputs[2:], fixed) if inside is lookup.input)
    steps, *_ = shape = graph.shape_of(projected)
    _require(len(shape) == 3 and len(lookup.indices) == 1 and same(steps, loop.limit.data))
    if is_reverse := lookup.indices[0] is not counter:
        time = _made_by(lookup.indices[0], graph.SubOp)
        last = graph.sizes_of(time.lhs)
        _require(time.rhs is counter and last is not None and same(last[0], steps - 1))

    x, weights, input_bias = _projection(projected)
    recurrence = _rows_of_weights(product)[units]
    return _Lstm(loop, x, is_reverse, weights[units], recurrence, (bias + input_bias)[units])


def _gates(output: SSAValue, new_memory: SSAValue, memory: SSAValue) -> list[graph.SliceOp]:
    """What goes into the input, output, forget and cell gates."""
    factors = _made_by(output, graph.MulOp).operands
    output_gate, squashed = _pair([*factors], graph.SigmoidOp, graph.TanhOp)
    _require(squashed.input is new_memory)
    products = [_made_by(x, graph.MulOp) for x in _made_by(new_memory, graph.AddOp).operands]
    admitted, kept = sorted(products, key=lambda product: memory in product.operands)
    _require(memory in kept.operands)
    forget_gate = _made_by(kept.lhs if kept.rhs is memory else kept.rhs, graph.SigmoidOp)
    input_gate, cell = _pair([*admitted.operands], graph.SigmoidOp, graph.TanhOp)
    return [_made_by(x.input, graph.SliceOp) for x in (input_gate, output_gate, forget_gate, cell)]


def _projection(value: SSAValue) -> tuple[SSAValue, Array, Array]:
    """The input, weights and bias of the linear layer that makes `value`, or more columns."""
    columns = slice(None)
    if isinstance(cut := value.owner, graph.SliceOp):
        _require(cut.steps == (1, 1, 1) and not is_open([*cut.starts, cut.shape[2]]))
        _require(same_shape(cut.shape[:2], graph.shape_of(cut.input)[:2]))
        value, columns = cut.input, slice(cut.starts[2], cut.starts[2] + cut.shape[2])
    terms, bias = _terms(value)
    _require(len(terms) == 1)
    product = _made_by(terms[0], graph.DotOp)
    return product.lhs, _rows_of_weights(product)[columns], bias[columns]


def _terms(value: SSAValue) -> tuple[list[SSAValue], Array]:
    """Of a sum: those that vary, and the total of the constants, which must be a bias."""
    *outer, length = graph.shape_of(value)
    _require(not is_open([length]))
    varying, bias, pending = list[SSAValue](), np.zeros(length, np.float32), [value]
    for term in pending:
        if isinstance(term.owner, graph.AddOp):
            pending += term.owner.operands
        elif (array := graph.constant_of(term)) is None:
            varying.append(term)
        elif (values := along_axis(array, len(outer))) is None:
            raise _MismatchError
        else:
            bias += values
    return varying, bias


def _rows_of_weights(product: graph.DotOp) -> Array:
    """A row for each column of the result."""
    weights = np.asarray(graph.constant_of(product.rhs))
    _require(weights.ndim == 2 and weights.dtype == np.float32 and not product.transpose_lhs)
    return weights if product.transpose_rhs else weights.T


def _pair(values: list[SSAValue], first: type[OpT], second: type[OtherT]) -> tuple[OpT, OtherT]:
    """In either order."""
    _require(len(values) == 2)
    a, b = values if isinstance(values[0].owner, first) else reversed(values)
    return _made_by(a, first), _made_by(b, second)


def _made_by(value: SSAValue, kind: type[OpT]) -> OpT:
    if not isinstance(value.owner, kind):
        raise _MismatchError
    return value.owner


def _require(condition: bool) -> None:
    if not condition:
        raise _MismatchError
