"""Walks a graph or a function's body, from its outputs back, and converts its nodes."""

import dataclasses
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from xdsl.ir import SSAValue

from ...dialects.graph import Tensor
from ...support.errors import ModelError
from ...support.limits import MOST_PIECES, checked_depth
from ..converting import blaming, is_opaque, opaque, refuse_too_many
from ..model_builder import ModelBuilder
from ..pieces import Value
from .loops import Function
from .node import Node
from .operators import CONVERTERS
from .schema import Message

SOURCES = ("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
_NORM_OUTPUTS = "y", "batch_mean", "batch_variance", *(f"reserve_space_{n}" for n in (1, 2, 3))
_OUTPUT_NAMES = {
    **dict.fromkeys(["FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3"], _NORM_OUTPUTS),
    "Merge": ("output", "value_index"),
    "Switch": ("output_false", "output_true"),
    "TopKV2": ("values", "indices"),
}
"""For the operators that have more than one."""


class Graph:
    """Nodes by name. They may come in any order."""

    def __init__(self, nodes: Sequence[Message]) -> None:
        self.nodes = {node.name: node for node in nodes}
        for name, count in Counter(node.name for node in nodes).most_common(1):
            if count > 1:
                raise ModelError(f"the graph has {count} nodes called {name!r}")

    def needed(self, outputs: Sequence[str], given: Container[str]) -> list[Message]:
        """Each after its inputs. Control edges only order side effects, which inference lacks."""
        inputs: dict[str, list[str]] = {}
        pending = [split_edge(output)[0] for output in outputs]
        while pending:
            if (name := pending.pop()) in inputs or name in given:
                continue
            if name not in self.nodes:
                raise ModelError(f"node {name!r} is used, but the graph does not have it")
            node = self.nodes[name]
            edges = [*data_edges(node), *self.pivots(node)] if node.op != "NextIteration" else []
            inputs[name] = [split_edge(edge)[0] for edge in edges]
            pending += inputs[name]
        try:
            return [self.nodes[n] for n in TopologicalSorter(inputs).static_order() if n in inputs]
        except CycleError as error:
            raise ModelError(f"node {error.args[1][0]!r} depends on itself") from None

    def pivots(self, node: Message) -> list[str]:
        """The control edges that tie a node to one side of a TensorFlow 1 branch."""

        def is_pivot(name: str) -> bool:
            source = self.nodes.get(name)
            edges = data_edges(source) if source and source.op == "Identity" else []
            switch = self.nodes.get(split_edge(edges[0])[0]) if edges else None
            return switch is not None and switch.op == "Switch"

        return [edge[1:] for edge in node.input if edge.startswith("^") and is_pivot(edge[1:])]


@dataclass(frozen=True)
class Scope:
    functions: Mapping[str, Message]
    builder: ModelBuilder
    loop_limit: int
    attributes: Mapping[str, Message] = field(default_factory=dict[str, Message])
    """Those of the node that called this function."""
    depth: int = 0
    erfc_inputs: dict[SSAValue, SSAValue] = field(default_factory=dict[SSAValue, SSAValue])
    """By result. A GELU is recognised by them."""
    unshaped_lists: set[SSAValue] = field(default_factory=set[SSAValue])
    """The tensor lists whose elements get their shape from the first one that is set."""

    def run(self, graph: Graph, inputs: Mapping[str, Value], outputs: Sequence[str]) -> list[Value]:
        """A value of None lies on the side of a TensorFlow 1 branch that is not taken."""
        checked_depth(self.depth)
        values: dict[str, Sequence[Value]] = {name: [value] for name, value in inputs.items()}

        def lookup(edge: str) -> Value:
            name, position = self._locate(graph, edge)
            if values[name] and position >= len(values[name]):
                raise ModelError(f"output {position} of node {name!r} is not supported")
            return values[name][position] if values[name] else None

        nodes = graph.needed(outputs, inputs)
        edges = [[*data_edges(node), *graph.pivots(node)] for node in nodes]
        reads_left = Counter(split_edge(edge)[0] for own in [outputs, *edges] for edge in own)
        last_read = dict(sorted(self._locate(graph, e) for own in [outputs, *edges] for e in own))
        for node, own in zip(nodes, edges):
            with blaming(node.op, node.name):
                given = list(map(lookup, own))
                values[node.name] = self._convert(node, given, last_read.get(node.name, 0) + 1)
            for name, _ in map(split_edge, own):
                reads_left[name] -= 1
                if not reads_left[name]:  # so that no piece keeps it
                    del values[name]
        return list(map(lookup, outputs))

    def call(
        self,
        name: str,
        arguments: Sequence[Value],
        attributes: Mapping[str, Message] | None = None,
        outputs: Sequence[str] | None = None,
    ) -> list[Value]:
        """`outputs` are edges in the function, to give in place of its results."""
        function = self.function(name)
        if len(arguments) != len(function.arguments):
            count = len(function.arguments)
            raise ModelError(f"function {name!r} takes {count} inputs, and not {len(arguments)}")
        scope = dataclasses.replace(self, attributes=attributes or {}, depth=self.depth + 1)
        inputs, caller = dict(zip(function.arguments, arguments)), self.builder.node
        try:
            return scope.run(Graph(function.proto.node_def), inputs, outputs or function.returned)
        finally:
            self.builder.enter_node(caller)

    def function(self, name: str) -> Function:
        if name not in self.functions:
            raise ModelError(f"the graph's library has no function {name!r}")
        return Function(self.functions[name])

    def _locate(self, graph: Graph, edge: str) -> tuple[str, int]:
        """The node and the position among all its outputs, which edges in a function name."""
        name, position = split_edge(edge)
        operator = graph.nodes[name].op if name in graph.nodes else ""
        names = _OUTPUT_NAMES.get(operator, ())
        if function := self.functions.get(operator):
            names = [each.name for each in function.signature.output_arg]
        return name, position + sum(names.index(n) for n in edge.split(":")[1:2] if n in names)

    def _convert(self, node: Message, given: list[Value], wanted: int) -> Sequence[Value]:
        self.builder.enter_node(node.name)
        inputs = [x for x in given if isinstance(x, Tensor)]
        if (not inputs and given) or (len(inputs) < len(given) and node.op != "Merge"):
            return []
        inputs = inputs[: len(data_edges(node))]
        attributes = {
            entry.key: self.attributes.get(entry.value.placeholder, entry.value)
            for entry in node.attr
        }
        if any(map(is_opaque, inputs)) or not is_known(node, self.functions):
            return opaque(self.builder, node.op, inputs, min(wanted, MOST_PIECES))
        if node.op in self.functions:
            return self.call(node.op, inputs, attributes)
        return Node(node.op, attributes, given[: len(data_edges(node))], self).convert()


def is_known(node: Message, functions: Container[str]) -> bool:
    return node.op in CONVERTERS or node.op in functions


def reachable(nodes: Sequence[Message], functions: Mapping[str, Message]) -> Iterator[Message]:
    """These nodes, and those that the functions which they call need."""
    pending, seen = list(nodes), set[str]()
    for node in pending:
        yield node
        for name in set(_callees(node)) & functions.keys() - seen:
            seen.add(name)
            callee = Function(functions[name])
            pending += Graph(callee.proto.node_def).needed(callee.returned, callee.arguments)


def check_size(nodes: Sequence[Message], functions: Mapping[str, Message]) -> None:
    def calls(nodes: Sequence[Message]) -> list[str]:
        return [name for node in nodes for name in _callees(node)]

    bodies = {name: calls(function.node_def) for name, function in functions.items()}
    refuse_too_many(calls(nodes), lambda name: bodies.get(name, ()))


def _callees(node: Message) -> list[str]:
    """Its op, which may be a function too, and the functions among its attributes."""
    named = (f.name for entry in node.attr for f in (entry.value.func, *entry.value.list.func))
    return [node.op, *filter(None, named)]


def data_edges(node: Message) -> list[str]:
    return [edge for edge in node.input if not edge.startswith("^")]


def split_edge(edge: str) -> tuple[str, int]:
    """`node`, `node:1` or, in a function, `node:output:1`."""
    name, *rest = edge.split(":")
    return name, int(rest[-1]) if rest and rest[-1].isdecimal() else 0
