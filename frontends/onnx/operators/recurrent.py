"""RNN, GRU and LSTM: one product for the inputs of all steps, and a loop for the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...layers.functions import elu, softplus
from ..node import Node, converts

Function = Callable[[Tensor], Tensor]

# Each with the defaults of the alpha and the beta that it takes.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor, float, float], Tensor], tuple[float, ...]]] = {
    "relu": (lambda x, a, b: x.apply(graph.ReluOp), ()),
    "tanh": (lambda x, a, b: x.apply(graph.TanhOp), ()),
    "sigmoid": (lambda x, a, b: x.apply(graph.SigmoidOp), ()),
    "affine": (lambda x, a, b: x * a + b, (1, 0)),
    "leakyrelu": (lambda x, a, b: (x < 0).select(x * a, x), (0.01,)),
    "thresholdedrelu": (lambda x, a, b: (x > a).select(x, 0), (1,)),
    "scaledtanh": (lambda x, a, b: (x * b).apply(graph.TanhOp) * a, (1, 1)),
    "hardsigmoid": (lambda x, a, b: (x * a + b).clamp(0, 1), (0.2, 0.5)),
    "elu": (lambda x, a, b: elu(x, a), (1,)),
    "softsign": (lambda x, a, b: x / (abs(x) + 1), ()),
    "softplus": (lambda x, a, b: softplus(x), ()),
}


@dataclass(frozen=True)
class Cell:
    """One direction's weights for the state, and its activations."""

    node: Node
    direction: int
    weights: Tensor
    bias: Tensor
    activations: list[Function]

    def mix(self, hidden: Tensor, gates: range) -> Tensor:
        size = hidden.shape[-1]
        weights, bias = (
            x.narrow(0, gates.start * size, len(gates) * size) for x in (self.weights, self.bias)
        )
        return hidden.apply(graph.DotOp, weights.value, transpose_rhs=True) + bias

    def gate(self, activation: int, x: Tensor) -> Tensor:
        limit = self.node.attribute("clip", 0.0)
        return self.activations[activation](x.clamp(-limit, limit) if limit else x)


def _gates(x: Tensor, count: int) -> list[Tensor]:
    size = x.shape[-1] // count
    return [x.narrow(x.rank - 1, gate * size, size) for gate in range(count)]


def _rnn(cell: Cell, x: Tensor, state: list[Tensor]) -> list[Tensor]:
    return [cell.gate(0, x + cell.mix(state[0], range(1)))]


def _gru(cell: Cell, x: Tensor, state: list[Tensor]) -> list[Tensor]:
    (hidden,), inputs = state, _gates(x, 3)
    count = 3 if cell.node.flag("linear_before_reset") else 2
    mixed = _gates(cell.mix(hidden, range(count)), count)
    update, reset = (cell.gate(0, inputs[gate] + mixed[gate]) for gate in range(2))
    recalled = reset * mixed[2] if count == 3 else cell.mix(reset * hidden, range(2, 3))
    return [(1 - update) * cell.gate(1, inputs[2] + recalled) + update * hidden]


def _lstm(cell: Cell, x: Tensor, state: list[Tensor]) -> list[Tensor]:
    (hidden, memory), given = state, cell.node.optional(7)
    peepholes = _gates(given.widened().take(0, cell.direction), 3) if given else None
    sums = _gates(x + cell.mix(hidden, range(4)), 4)

    def gate(number: int, seen: Tensor) -> Tensor:
        return cell.gate(0, sums[number] + peepholes[number] * seen if peepholes else sums[number])

    admit = gate(0, memory)
    keep = 1 - admit if cell.node.flag("input_forget") else gate(2, memory)
    memory = keep * memory + admit * cell.gate(1, sums[3])
    return [gate(1, memory) * cell.activations[2](memory), memory]


_CELLS = {
    "RNN": (_rnn, ["Tanh"]),
    "GRU": (_gru, ["Sigmoid", "Tanh"]),
    "LSTM": (_lstm, ["Sigmoid", "Tanh", "Tanh"]),
}


@converts(*_CELLS)
def recurrence(node: Node) -> list[Tensor]:
    order = node.choice("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[order]
    defaults = _CELLS[node.op_type][1]
    activations = _activations(node, defaults * len(backwards))
    results = [
        _run(node, direction, backward, [next(activations) for _ in defaults])
        for direction, backward in enumerate(backwards)
    ]
    outputs, *states = (node.builder.stack(each, -3).cast(node[0].dtype) for each in zip(*results))
    if node.flag("layout"):
        return [outputs.move_axis(2, 0), *(state.move_axis(0, 1) for state in states)]
    return [outputs, *states]


def _run(node: Node, direction: int, backward: bool, activations: list[Function]) -> list[Tensor]:
    """All hidden states, and the last state."""
    b, batch_first = node.builder, node.flag("layout")
    x = node[0].widened().move_axis(0, int(batch_first))
    (steps, batch, _), (_, rows, size) = x.shape, node[2].shape

    def own(position: int, shape: list[int], axis: int = 0) -> Tensor:
        given = node.optional(position)
        return given.widened().take(axis, direction) if given else b.full(shape, 0, x.dtype)

    input_bias, state_bias = _gates(own(3, [2 * rows]), 2)
    cell = Cell(node, direction, own(2, []), state_bias, activations)
    projected = x.apply(graph.DotOp, own(1, []).value, transpose_rhs=True) + input_bias
    lengths = node.optional(4)

    def step(done: Tensor, state: list[Tensor]) -> tuple[bool, list[Tensor], list[Tensor]]:
        time = steps - 1 - done if backward else done
        following = _CELLS[node.op_type][0](cell, projected.gather(time), state)
        if lengths is None:
            return True, following, following[:1]
        active = (time < lengths.cast(DType.INT64)).unsqueeze([1])
        return True, list(map(active.select, following, state)), [active.select(following[0], 0)]

    positions = (5, 6) if node.op_type == "LSTM" else (5,)
    state = [own(position, [batch, size], int(batch_first)) for position in positions]
    _, state, (outputs,) = graph.loop(b, step, state, steps)
    if lengths is not None:
        state = [(lengths > 0).unsqueeze([1]).select(each, 0) for each in state]
    return [outputs.reverse([0] * backward), *state]


def _activations(node: Node, defaults: list[str]) -> Iterator[Function]:
    """Each takes its alpha and beta from the lists in turn, if it has them."""
    given = [
        iter(node.attribute(f"activation_{name}", list[float]())) for name in ("alpha", "beta")
    ]
    names = [name.decode() for name in node.attribute("activations", list[bytes]())] or defaults
    if len(names) < len(defaults) or any(name.lower() not in _ACTIVATIONS for name in names):
        raise ModelError(f"the activations {names} are too few, or not supported")
    for name in names:
        function, own = _ACTIVATIONS[name.lower()]
        alpha, beta, *_ = *map(next, given, own), 0, 0
        yield lambda x, function=function, alpha=alpha, beta=beta: function(x, alpha, beta)
