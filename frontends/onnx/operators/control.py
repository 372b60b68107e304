"""If, Loop and Scan."""

from collections.abc import Sequence
from itertools import chain, cycle

from ....dialects.graph import Tensor, sizes_of
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.sizes import same
from ...control_flow import choose, repeat
from ...converting import from_front
from ...layers.counts import value_if_fixed
from ...pieces import Value
from ..node import Node, converts

Results = tuple[Tensor, Sequence[Value], Sequence[Value]]


def _tensor(value: Value) -> Tensor:
    if not isinstance(value, Tensor):
        raise ModelError("its body gives something else where a tensor is needed")
    return value


@converts("If")
def if_(node: Node) -> Sequence[Value]:
    node.ignore("then_branch", "else_branch")  # one that is never taken is not read
    return choose(
        node.builder,
        node[0],
        lambda: node.scope.call(node.required("then_branch"), []),
        lambda: node.scope.call(node.required("else_branch"), []),
    )


@converts("Loop")
def loop(node: Node) -> Sequence[Value]:
    b, state = node.builder, node.values[2:]
    count, holds, graph = node.optional(0), b.constant(True), node.required("body")
    limit = node.scope.loop_limit
    if count and len(node.outputs) > len(state):  # it decides the length of the stacked outputs
        if (fixed := value_if_fixed(b, count)) is not None:
            count = b.constant(fixed)
        elif sizes_of(count.value) is None:
            (limit,) = b.sizes_of(count.reshape([]).clamp(0, limit), limit)

    def body(done: Tensor, current: Sequence[Value]) -> Results:
        # The step and the condition are scalars, or vectors of one where the body says so.
        ranks = (len(info.type.tensor_type.shape.dim) for info in graph.input)
        given = [x.reshape([1] * rank) for x, rank in zip((done, holds), ranks)]
        again, *results = node.scope.call(graph, [*given, *current])
        return _tensor(again), results[: len(state)], results[len(state) :]

    return repeat(b, body, state, node.optional(1) or holds, count, limit)


@converts("Scan")
def scan(node: Node) -> Sequence[Value]:
    if node.opset >= 9:
        return _scan(node, node.inputs, "scan_input_directions")
    inputs = [node[position].unstack(0) for position in range(1, len(node.values))]
    lengths = node[0].unstack(0) if node.optional(0) else [None] * len(inputs[0])
    if any(len(batch) != len(lengths) for batch in inputs):
        raise ModelError("its inputs differ in their batch size")
    results = [_scan(node, xs, "directions", n) for n, *xs in zip(lengths, *inputs)]
    return [node.builder.stack(batch, 0) for batch in zip(*results)]


def _scan(
    node: Node, inputs: Sequence[Tensor], directions: str, used: Tensor | None = None
) -> list[Tensor]:
    """If only `used` steps count, the others leave the state alone, and give zeros."""
    b, count = node.builder, len(inputs) - node.required("num_scan_inputs")
    if not 0 <= count < len(inputs):
        raise ModelError(f"num_scan_inputs should be from 1 to {len(inputs)}")

    def settings(name: str) -> list[int]:
        return node.attribute(name, [0] * (len(inputs) + len(node.outputs)))

    axes = zip(inputs[count:], settings("scan_input_axes") or [0] * len(inputs))
    scanned = [x.move_axis(from_front(axis, x.rank), 0) for x, axis in axes]
    holds, length = b.constant(True), scanned[0].shape[0]

    def row(x: Tensor, done: Tensor, backward: int) -> Tensor:
        if same(length, 0):
            return b.full(x.shape[1:], 0, x.dtype)
        if backward:
            done = (used - 1 - done).maximum(0) if used else length - 1 - done
        return x.gather(done)

    def body(done: Tensor, state: Sequence[Value]) -> Results:
        rows = [row(x, done, backward) for x, backward in zip(scanned, settings(directions))]
        results = node.scope.call(node.required("body"), [*state, *rows])
        if used:
            otherwise = chain(map(_tensor, state), cycle([0]))
            results = [(done < used).select(_tensor(x), y) for x, y in zip(results, otherwise)]
        return holds, results[:count], results[count:]

    results = repeat(b, body, inputs[:count], holds, b.constant(length, DType.INT64), length)
    results = list(map(_tensor, results))
    stacks = zip(results[count:], settings("scan_output_axes"), settings("scan_output_directions"))
    return results[:count] + [
        x.reverse([0] * back).move_axis(0, from_front(axis, x.rank)) for x, axis, back in stacks
    ]
