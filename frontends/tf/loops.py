"""Reading off a While's functions whether it only counts, as a loop over a sequence does.

Such a loop needs no test on the host, and can stack its results without copying a list each time.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from .reading import array_from_tf
from .schema import Message


@dataclass(frozen=True)
class Function:
    proto: Message

    @cached_property
    def arguments(self) -> list[str]:
        return [each.name for each in self.proto.signature.input_arg]

    @cached_property
    def returned(self) -> list[str]:
        edges = {entry.key: entry.value for entry in self.proto.ret}
        return [edges.get(each.name, each.name) for each in self.proto.signature.output_arg]

    @cached_property
    def _nodes(self) -> dict[str, Message]:
        return {node.name: node for node in self.proto.node_def}

    def argument(self, edge: str) -> int | None:
        """The position of the argument that the edge passes on."""
        name = self._origin(edge)
        return self.arguments.index(name) if name in self.arguments else None

    def inputs(self, edge: str, *operators: str) -> list[str]:
        """Those of the node behind the edge, if it has one of these operators."""
        node = self._nodes.get(self._origin(edge))
        is_wanted = node is not None and node.op in operators
        return [x for x in node.input if not x.startswith("^")] if node and is_wanted else []

    def number(self, edge: str) -> float | None:
        node = self._nodes.get(self._origin(edge))
        values = [x.value.tensor for x in node.attr if x.key == "value"] if node else []
        array = array_from_tf(values[0]) if node and node.op == "Const" and values else None
        return array.item() if array is not None and array.ndim == 0 else None

    @cached_property
    def reads(self) -> Counter[str]:
        """How many nodes and results take each argument."""
        edges = [*(x for node in self.proto.node_def for x in node.input), *self.returned]
        return Counter(edge for edge in edges if edge in self.arguments)

    def _origin(self, edge: str) -> str:
        name = edge.partition(":")[0]
        for _ in self._nodes:  # not for ever, in a file with a cycle
            if (node := self._nodes.get(name)) is None or node.op != "Identity" or not node.input:
                break
            name = node.input[0].partition(":")[0]
        return name


def counters(body: Function) -> set[int]:
    """The states that grow by one."""

    def counts(position: int, terms: list[str]) -> bool:
        return len(terms) == 2 and (body.argument(terms[0]), body.number(terms[1])) == (position, 1)

    sums = (body.inputs(edge, "Add", "AddV2") for edge in body.returned)
    return {position for position, terms in enumerate(sums) if counts(position, terms)}


def bounds(condition: Function, body: Function, from_zero: set[int]) -> list[str] | None:
    """If the condition says only that counters lie below bounds that never change: their edges."""
    found, pending = list[str](), condition.returned[:1]
    for edge in pending:
        if (both := condition.inputs(edge, "LogicalAnd")) and len(pending) < 8:
            pending += both
            continue
        sides = condition.inputs(edge, "Less")
        if len(sides) != 2 or condition.argument(sides[0]) not in from_zero:
            return None
        state = condition.argument(sides[1])
        is_kept = state is not None and list(map(body.argument, body.returned[state:][:1])) == [
            state
        ]
        if not is_kept and condition.number(sides[1]) is None:
            return None
        found.append(sides[1])
    return found or None


def collected_items(body: Function, from_zero: set[int]) -> dict[int, str]:
    """For each list that only gets one item a step, at the step's number: that item's edge."""
    found: dict[int, str] = {}
    for position, (name, edge) in enumerate(zip(body.arguments, body.returned)):
        inputs = body.inputs(edge, "TensorListSetItem")
        is_own = len(inputs) == 3 and inputs[0] == name and body.reads[name] == 1
        if is_own and body.argument(inputs[1]) in from_zero:
            found[position] = inputs[2]
    return found
