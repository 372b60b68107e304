"""Walks a graph, a subgraph or a function's body, and converts its nodes."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, cast

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, defs, helper

from ...dialects.graph import CustomOp, Tensor
from ...support.custom_ops import bound_to
from ...support.errors import ModelError
from ...support.limits import checked_depth
from ..converting import blaming, is_opaque, opaque, refuse_too_many
from ..model_builder import ModelBuilder
from ..pieces import Value
from .node import Node
from .operators import CONVERTERS
from .reading import array_from_onnx, type_of

OLDEST_OPSET = 7


class Library:
    """What a model's operators mean: converters, its own functions, or ONNX's definitions."""

    def __init__(self, model: onnx.ModelProto, path: Path | None) -> None:
        self.path, self.opsets = path, _opsets(model.opset_import)
        self.functions = {(_domain(f.domain), f.name, f.overload): f for f in model.functions}

    def function(self, node: NodeProto) -> FunctionProto | None:
        return self.functions.get((_domain(node.domain), node.op_type, node.overload))

    def check_size(self, nodes: Iterable[NodeProto]) -> None:
        def keys(nodes: Iterable[NodeProto]) -> list[tuple[str, str, str]]:
            return [(_domain(n.domain), n.op_type, n.overload) for n in _with_nested(nodes)]

        bodies = {key: keys(function.node) for key, function in self.functions.items()}
        refuse_too_many(keys(nodes), lambda key: bodies.get(key, ()))

    def knows(self, node: NodeProto) -> bool:
        operator = operator_of(node)
        is_built_in = operator in CONVERTERS or operator in defined_by_body()
        return bool(is_built_in or self.function(node) or bound_to(operator))

    def unknown_nodes(self, nodes: Iterable[NodeProto]) -> Iterator[tuple[str, str]]:
        in_functions = (node for function in self.functions.values() for node in function.node)
        for node in _with_nested([*nodes, *in_functions]):
            if not self.knows(node):
                yield operator_of(node), _node_name(node)


@dataclass
class Scope:
    library: Library
    builder: ModelBuilder
    loop_limit: int
    parent: "Scope | None" = None
    opsets: Mapping[str, int] | None = None
    attributes: Mapping[str, AttributeProto] = field(default_factory=dict[str, AttributeProto])
    """Those of the node that called this function."""
    caller: str | None = None
    """The node that all ops are blamed on, inside one of ONNX's own definitions."""
    depth: int = 0
    _values: dict[str, Value] = field(init=False, default_factory=dict[str, Value])
    _stored: dict[str, onnx.TensorProto | onnx.SparseTensorProto] = field(init=False)

    def run(
        self, graph: GraphProto | FunctionProto, inputs: Mapping[str, Value], outputs: Sequence[str]
    ) -> list[Value]:
        checked_depth(self.depth)
        self._values, self._stored = dict(inputs), {}
        if isinstance(graph, GraphProto):
            self._stored |= {tensor.name: tensor for tensor in graph.initializer}
            self._stored |= {tensor.values.name: tensor for tensor in graph.sparse_initializer}
        nodes, made = needed(graph.node, outputs), {*inputs, *self._stored}
        reads_left = Counter([*outputs, *(name for node in nodes for name in _reads(node))])
        for node in nodes:
            if twice := next((name for name in node.output if name and name in made), None):
                raise ModelError(f"tensor {twice!r} is defined twice")
            made.update(node.output)
            self._values.update(zip(node.output, self._convert(node)))
            reads_left.subtract(_reads(node))
            for name in [*_reads(node), *node.output]:
                if not reads_left[name]:  # so that no piece keeps it
                    self._values.pop(name, None)
        return [self._lookup(name) for name in outputs]

    def call(self, graph: GraphProto, arguments: Sequence[Value]) -> list[Value]:
        """Imports a subgraph, which sees this scope's values."""
        scope, node = (
            dataclasses.replace(self, parent=self, depth=self.depth + 1),
            self.builder.node,
        )
        inputs = dict(zip([info.name for info in graph.input], arguments, strict=True))
        try:
            return scope.run(graph, inputs, [output.name for output in graph.output])
        finally:
            self.builder.enter_node(node)

    def _lookup(self, name: str) -> Value:
        if name in self._values:
            return self._values[name]
        if (stored := self._stored.get(name)) is not None:
            self.builder.enter_node(name)
            with self.builder.outermost():
                array = array_from_onnx(stored, self.library.path)
                self._values[name] = self.builder.constant(array)
            return self._values[name]
        if self.parent is None:
            raise ModelError(f"tensor {name!r} is used, but nothing before that defines it")
        return self.parent._lookup(name)

    def _convert(self, proto: NodeProto) -> Sequence[Value]:
        name, operator = self.caller or _node_name(proto), operator_of(proto)
        with blaming(operator, name):
            inputs = [self._lookup(tensor) if tensor else None for tensor in proto.input]
            self.builder.enter_node(name)
            if any(map(is_opaque, inputs)) or not self.library.knows(proto):
                return opaque(self.builder, operator, inputs, len(proto.output))
            opset = (self.opsets or self.library.opsets).get(_domain(proto.domain))
            attributes = self._attributes_of(proto)
            if custom := bound_to(operator):
                return _custom(
                    custom.name, Node(proto, attributes, inputs, opset or 0, self), attributes
                )
            if function := self.library.function(proto):
                return self._inline(
                    function, function.attribute_proto, inputs, attributes, self.caller
                )
            if opset is None:
                raise ModelError("the model does not say which opset of its domain it uses")
            if opset < OLDEST_OPSET and _changed_since(proto, opset):
                raise ModelError(f"it has opset {opset}; the oldest supported is {OLDEST_OPSET}")
            if operator not in CONVERTERS:
                function, defaults = _definition(proto, attributes, inputs, opset)
                del function.output[len(proto.output) :]
                return self._inline(function, defaults, inputs, attributes, name)
            results = CONVERTERS[operator](Node(proto, attributes, inputs, opset, self))
            results = [results] if isinstance(results, Tensor) else results
            if extra := [output for output in proto.output[len(results) :] if output]:
                raise ModelError(f"its output {extra[0]!r} is not supported")
            return results

    def _attributes_of(self, node: NodeProto) -> dict[str, AttributeProto]:
        return {
            own.name: found
            for own in node.attribute
            if (found := self.attributes.get(own.ref_attr_name) if own.ref_attr_name else own)
        }

    def _inline(
        self,
        function: FunctionProto,
        defaults: Iterable[AttributeProto],
        inputs: Sequence[Value],
        attributes: Mapping[str, AttributeProto],
        caller: str | None,
    ) -> list[Value]:
        scope = dataclasses.replace(
            self,
            parent=None,
            opsets={**self.library.opsets, **_opsets(function.opset_import)},
            attributes={default.name: default for default in defaults} | dict(attributes),
            caller=caller,
            depth=self.depth + 1,
        )
        arguments = dict.fromkeys(function.input) | dict(zip(function.input, inputs))
        return scope.run(function, arguments, function.output)


def _custom(name: str, node: Node, attributes: Iterable[str]) -> list[Tensor]:
    """Optional inputs may be left out at the end. Tensors among the attributes become lists."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, cast(list[Any], value)))
        if isinstance(value, onnx.TensorProto):
            return array_from_onnx(value, node.scope.library.path).tolist()
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    count = max((n + 1 for n, value in enumerate(node.values) if value is not None), default=0)
    settings = {key: plain(node.required(key)) for key in attributes}
    results = node.builder.insert_all(
        CustomOp.of(name, [node[n].value for n in range(count)], settings)
    )
    if node.wants(len(results)):
        raise ModelError(f"the custom operator gives only {len(results)} of its outputs")
    return results


def operator_of(node: NodeProto) -> str:
    return f"{node.domain}.{node.op_type}" if _domain(node.domain) else node.op_type


@cache
def defined_by_body() -> set[str]:
    """The operators that ONNX itself spells with others. Only the rarer ones are imported so."""
    return {
        f"{schema.domain}.{schema.name}".lstrip(".")
        for schema in cast(list[Any], defs.get_all_schemas())
        if schema.has_function or schema.has_context_dependent_function
    }


def _changed_since(node: NodeProto, opset: int) -> bool:
    """Whether an operator of the default domain has another meaning in the oldest opset."""
    if _domain(node.domain):
        return False
    return (
        not defs.has(node.op_type, opset)
        or defs.get_schema(node.op_type, OLDEST_OPSET).since_version > opset
    )


def _definition(
    node: NodeProto, attributes: Mapping[str, AttributeProto], inputs: Sequence[Value], opset: int
) -> tuple[FunctionProto, list[AttributeProto]]:
    """The body of a standard operator for this node, and the defaults of its attributes."""
    call = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
    for name, attribute in attributes.items():
        call.attribute.append(attribute)
        call.attribute[-1].name = name
    with suppress(defs.SchemaError, onnx.shape_inference.InferenceError):
        schema = cast(Any, defs.get_schema(node.op_type, opset, _domain(node.domain)))
        defaults = [a.default_value for a in schema.attributes.values() if a.default_value.name]
        if schema.has_function:
            body = schema.get_function_with_opset_version(max(schema.function_opset_versions))
        else:
            types = [type_of(value).SerializeToString() for value in inputs]
            body = schema.get_context_dependent_function(call.SerializeToString(), types)
        if body:
            return FunctionProto.FromString(body), defaults
    raise ModelError(f"opset {opset} does not define it for these inputs and attributes")


def needed(nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[NodeProto]:
    wanted, found = set(outputs), list[NodeProto]()
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.output):
            wanted.update(_reads(node))
            found.append(node)
    return found[::-1]


def _subgraphs(node: NodeProto) -> list[GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def _with_nested(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    for node in nodes:
        yield node
        for graph in _subgraphs(node):
            yield from _with_nested(graph.node)


def _reads(node: NodeProto) -> list[str]:
    """Its inputs, and every name that its subgraphs use."""
    names = [name for name in node.input if name]
    for graph in _subgraphs(node):
        names += [output.name for output in graph.output]
        names += [name for inner in graph.node for name in _reads(inner)]
    return names


def _node_name(node: NodeProto) -> str:
    return node.name or next(iter(node.output), node.op_type)


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


def _opsets(entries: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {_domain(entry.domain): entry.version for entry in entries}
