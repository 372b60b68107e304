"""Calls, branches, loops, and the operators that only pass values on."""

from collections.abc import Sequence

from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...control_flow import choose, repeat
from ...pieces import Value
from ..node import Node, converts

_PASSING = """Identity IdentityN Snapshot StopGradient PreventGradient CheckNumerics EnsureShape
ReadVariableOp PlaceholderWithDefault"""


@converts(*_PASSING.split())
def identity(node: Node) -> list[Tensor]:
    node.ignore("shape")
    return node.inputs


@converts("PartitionedCall", "StatefulPartitionedCall")
def call(node: Node) -> list[Value]:
    return node.scope.call(node.required("f").name, node.inputs)


def _truth(x: Tensor) -> Tensor:
    """Anything but a scalar holds unless it is empty, whatever its elements."""
    return x.builder.constant(x.spec.size) > 0 if x.rank else x.cast(DType.BOOL)


@converts("If", "StatelessIf")
def if_(node: Node) -> Sequence[Value]:
    on_true, on_false = (node.required(f"{side}_branch").name for side in ("then", "else"))
    return choose(
        node.builder,
        _truth(node[0]),
        lambda: node.scope.call(on_true, node.inputs[1:]),
        lambda: node.scope.call(on_false, node.inputs[1:]),
    )


@converts("While", "StatelessWhile")
def while_(node: Node) -> Sequence[Value]:
    condition, step = node.required("cond").name, node.required("body").name

    def holds(state: Sequence[Value]) -> Tensor:
        (flag,) = node.scope.call(condition, state)
        if not isinstance(flag, Tensor):
            raise ModelError("its condition is not a tensor")
        return _truth(flag)

    def body(_: Tensor, state: Sequence[Value]) -> tuple[Tensor, list[Value], list[Value]]:
        following = node.scope.call(step, state)
        return holds(following), following, []

    return repeat(node.builder, body, node.inputs, holds(node.inputs), None, node.scope.loop_limit)


@converts("Switch")
def switch(node: Node) -> list[Value]:
    return [None, node[0]] if node.constant(1) else [node[0], None]


@converts("Merge")
def merge(node: Node) -> list[Tensor]:
    """Only the side that was taken reaches it. The second output tells which that is."""
    return [node[0], node.builder.constant(node.given.index(node[0]), DType.INT32)]
