"""Calls, branches, loops, and the operators that only pass values on."""

from collections.abc import Sequence
from functools import reduce
from typing import cast

from ....dialects.graph import Tensor, sizes_of, splat_of
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.sizes import required
from ...control_flow import choose, repeat
from ...converting import single
from ...pieces import Value
from ..loops import bounds, collected_items, counters
from ..node import Node, converts

_PASSING = """Identity IdentityN Snapshot StopGradient PreventGradient CheckNumerics EnsureShape
ReadVariableOp PlaceholderWithDefault"""


@converts(*_PASSING.split())
def identity(node: Node) -> list[Tensor]:
    node.ignore("shape")
    return node.inputs


@converts("PartitionedCall", "StatefulPartitionedCall")
def call(node: Node) -> list[Value]:
    return node.scope.call(node.required("f", "func").name, node.inputs)


def _truth(x: Tensor) -> Tensor:
    """Anything but a scalar holds unless it is empty, whatever its elements."""
    return x.builder.constant(x.spec.size) > 0 if x.rank else x.cast(DType.BOOL)


@converts("If", "StatelessIf")
def if_(node: Node) -> Sequence[Value]:
    on_true, on_false = (node.required(f"{side}_branch", "func").name for side in ("then", "else"))
    return choose(
        node.builder,
        _truth(node[0]),
        lambda: node.scope.call(on_true, node.inputs[1:]),
        lambda: node.scope.call(on_false, node.inputs[1:]),
    )


@converts("While", "StatelessWhile")
def while_(node: Node) -> Sequence[Value]:
    condition, step = node.required("cond", "func").name, node.required("body", "func").name
    b, test, function = node.builder, node.scope.function(condition), node.scope.function(step)
    if {len(each) for each in (test.arguments, function.arguments, function.returned)} != {
        len(node.inputs)
    }:
        raise ModelError(f"its functions should take and give {len(node.inputs)} values")
    starts = {n: node[n] for n in counters(function) if node[n].dtype.is_integer}
    from_zero = {
        n for n, x in starts.items() if not x.rank and x.array is not None and x.array == 0
    }
    if edges := bounds(test, function, from_zero):
        limits = cast(list[Tensor], node.scope.call(condition, node.inputs, outputs=edges))
        count = reduce(Tensor.minimum, (x.cast(DType.INT64) for x in limits))
        if b.is_known(count) or sizes_of(count.value):
            return _counted(node, step, count, from_zero)

    def holds(state: Sequence[Value]) -> Tensor:
        (flag,) = node.scope.call(condition, state)
        if not isinstance(flag, Tensor):
            raise ModelError("its condition is not a tensor")
        return _truth(flag)

    def body(_: Tensor, state: Sequence[Value]) -> tuple[Tensor, list[Value], list[Value]]:
        following = node.scope.call(step, state)
        return holds(following), following, []

    state = _with_shaped_lists(node, step, range(len(node.inputs)))
    return repeat(b, body, state, holds(state), None, node.scope.loop_limit)


def _counted(node: Node, step: str, count: Tensor, from_zero: set[int]) -> list[Tensor]:
    """Only what really changes is carried from one iteration to the next."""
    b, function = node.builder, node.scope.function(step)
    items = {n: x for n, x in collected_items(function, from_zero).items() if _is_empty(node, n)}
    kept = {n for n, edge in enumerate(function.returned) if function.argument(edge) == n}
    carried = [n for n in range(len(node.inputs)) if n not in {*items, *kept, *from_zero}]
    edges = [*(function.returned[n] for n in carried), *items.values()]

    def with_values(changed: dict[int, Value], done: Tensor) -> list[Value]:
        changed |= {n: done.cast(node[n].dtype) for n in from_zero}
        return [changed.get(n, x) for n, x in enumerate(node.inputs)]

    def body(done: Tensor, state: Sequence[Value]) -> tuple[Tensor, list[Value], list[Value]]:
        inputs = with_values(dict(zip(carried, state)), done)
        results = node.scope.call(step, inputs, outputs=edges) if edges else []
        return b.constant(True, DType.BOOL), results[: len(carried)], results[len(carried) :]

    state, always = _with_shaped_lists(node, step, carried), b.constant(True, DType.BOOL)
    last = repeat(b, body, state, always, count, node.scope.loop_limit)
    results = dict(zip([*carried, *items], last))
    for n in items:
        stack = cast(Tensor, results[n])
        with required():
            if not (missing := node[n].shape[0] - stack.shape[0]) >= 0:
                raise ModelError("it writes past the end of a list")
        results[n] = stack.pad([(0, missing), *[(0, 0)] * (stack.rank - 1)])
    return cast(list[Tensor], with_values(results, count.maximum(0)))


def _is_empty(node: Node, position: int) -> bool:
    return node[position].value in node.scope.unshaped_lists or splat_of(node[position].value) == 0


def _with_shaped_lists(node: Node, step: str, positions: Sequence[int]) -> list[Tensor]:
    """The first state. A trial of the body, which nothing uses, gives its lists their shape."""
    state, returned = {n: node[n] for n in positions}, node.scope.function(step).returned
    if unshaped := [n for n in positions if node[n].value in node.scope.unshaped_lists]:
        trial = node.scope.call(step, node.inputs, outputs=[returned[n] for n in unshaped])
        for n, filled in zip(unshaped, cast(list[Tensor], trial)):
            state[n] = node.builder.full(filled.shape, 0, filled.dtype)
    return list(state.values())


@converts("Switch")
def switch(node: Node) -> list[Value]:
    return [None, node[0]] if single(node.constant(1), "the condition") else [node[0], None]


@converts("Merge")
def merge(node: Node) -> list[Tensor]:
    """Only the side that was taken reaches it. The second output tells which that is."""
    return [node[0], node.builder.constant(node.given.index(node[0]), DType.INT32)]
