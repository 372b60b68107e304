"""RNN, GRU and LSTM: one product for the inputs of all steps, and a loop for the rest."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.sizes import required
from ...converting import with_rank
from ...layers.named_activations import Function, named_activation
from ..node import Node, converts

Product = Callable[[Tensor, range], Tensor]
"""Multiplies by the weights of some of the gates' units."""
Products = Callable[[int, int], Product]
"""Takes the position of the weights among the node's inputs, and a direction."""


@dataclass(frozen=True)
class Cell:
    """One direction's weights for the state, and its activations."""

    node: Node
    direction: int
    product: Product
    bias: Tensor
    activations: list[Function]

    def mix(self, hidden: Tensor, gates: range) -> Tensor:
        size = hidden.shape[-1]
        units = range(gates.start * size, gates.stop * size)
        return self.product(hidden, units) + self.bias.slice([units])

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
    peepholes = given and _gates(
        given.widened().take(0, cell.direction).reshape([3 * hidden.shape[-1]]), 3
    )
    sums = _gates(x + cell.mix(hidden, range(4)), 4)

    def gate(number: int, seen: Tensor) -> Tensor:
        return cell.gate(0, sums[number] + peepholes[number] * seen if peepholes else sums[number])

    admit = gate(0, memory)
    keep = 1 - admit if cell.node.flag("input_forget") else gate(2, memory)
    memory = keep * memory + admit * cell.gate(1, sums[3])
    return [gate(1, memory) * cell.activations[2](memory), memory]


# Each with its number of gates, and its usual activations.
_CELLS = {
    "RNN": (_rnn, 1, ["Tanh"]),
    "GRU": (_gru, 3, ["Sigmoid", "Tanh"]),
    "LSTM": (_lstm, 4, ["Sigmoid", "Tanh", "Tanh"]),
}


@converts(*_CELLS)
def recurrent_layer(node: Node) -> list[Tensor]:
    def product(position: int, direction: int) -> Product:
        weights = node[position].widened().take(0, direction)
        return lambda x, units: x.apply(
            graph.DotOp, weights.narrow(0, units.start, len(units)).value, transpose_rhs=True
        )

    return recurrence(node, node.op_type, with_rank(node[2], 3, "R").shape[2], product)


def recurrence(node: Node, kind: str, size: int, products: Products) -> list[Tensor]:
    with required():
        fits = not node.has("hidden_size") or node.required("hidden_size") == size
    if not fits:
        raise ModelError(f"hidden_size should be {size}, as its weights have it")
    order = node.choice("direction", "forward", "reverse", "bidirectional")
    backwards = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}[order]
    defaults = _CELLS[kind][2]
    activations = _activations(node, defaults * len(backwards))
    results = [
        _run(node, kind, size, products, direction, backward, [next(activations) for _ in defaults])
        for direction, backward in enumerate(backwards)
    ]
    outputs, *states = (node.builder.stack(each, -3).cast(node[0].dtype) for each in zip(*results))
    if node.flag("layout"):
        return [outputs.move_axis(2, 0), *(state.move_axis(0, 1) for state in states)]
    return [outputs, *states]


def _run(
    node: Node,
    kind: str,
    size: int,
    products: Products,
    direction: int,
    backward: bool,
    activations: list[Function],
) -> list[Tensor]:
    """All hidden states, and the last state."""
    b, batch_first = node.builder, node.flag("layout")
    x = with_rank(node[0], 3).widened().move_axis(0, int(batch_first))
    (steps, batch, _), (advance, gates, _) = x.shape, _CELLS[kind]

    def own(position: int, shape: list[int], axis: int = 0) -> Tensor:
        given = node.optional(position)
        if given is None:
            return b.full(shape, 0, x.dtype)
        return given.widened().take(axis, direction).broadcast_to(shape)

    input_bias, state_bias = _gates(own(3, [2 * gates * size]), 2)
    cell = Cell(node, direction, products(2, direction), state_bias, activations)
    projected = products(1, direction)(x, range(gates * size)) + input_bias
    lengths = node.optional(4)

    def step(done: Tensor, state: list[Tensor]) -> tuple[bool, list[Tensor], list[Tensor]]:
        time = steps - 1 - done if backward else done
        following = advance(cell, projected.gather(time), state)
        if lengths is None:
            return True, following, following[:1]
        active = (time < lengths.cast(DType.INT64)).unsqueeze([1])
        return True, list(map(active.select, following, state)), [active.select(following[0], 0)]

    positions = (5, 6) if kind == "LSTM" else (5,)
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
    if len(names) < len(defaults):
        raise ModelError(f"the activations {names} are too few")
    return (named_activation(name, given) for name in names)
