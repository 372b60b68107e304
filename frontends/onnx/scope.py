"""Walks a graph, a subgraph or a function's body, and converts its nodes."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

import onnx
from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto

from ...dialects.graph import CustomOp, Tensor
from ...support.custom_ops import bound_to
from ...support.errors import ModelError
from ...support.limits import checked_depth
from ..converting import blaming, is_opaque, opaque
from ..model_builder import ModelBuilder
from ..pieces import Value
from .library import Library
from .node import Node
from .operators import CONVERTERS
from .reading import array_from_onnx
from .schemas import check_attribute_types, checked_opset, definition, is_harmless, opsets_of
from .walking import name_of, needed, operator_of, reads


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
        reads_left = Counter([*outputs, *(name for node in nodes for name in reads(node))])
        for node in nodes:
            if twice := next((name for name in node.output if name and name in made), None):
                raise ModelError(f"tensor {twice!r} is defined twice")
            made.update(node.output)
            self._values.update(zip(node.output, self._convert(node)))
            reads_left.subtract(reads(node))
            for name in [*reads(node), *node.output]:
                if not reads_left[name]:  # so that no piece keeps it
                    self._values.pop(name, None)
        return [self._lookup(name) for name in outputs]

    def call(self, graph: GraphProto, arguments: Sequence[Value]) -> list[Value]:
        """Imports a subgraph, which sees this scope's values."""
        scope, node = (
            dataclasses.replace(self, parent=self, depth=self.depth + 1),
            self.builder.node,
        )
        names = [info.name for info in graph.input]
        if len(names) > len(arguments):  # older files had to list their constants as inputs
            constants = {tensor.name for tensor in graph.initializer}
            names = [name for name in names if name not in constants]
        if len(names) != len(arguments):
            raise ModelError(f"its subgraph takes {len(names)} inputs, but gets {len(arguments)}")
        inputs = dict(zip(names, arguments))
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
                self._values[name] = self.builder.constant(self.library.elements(stored))
            return self._values[name]
        if self.parent is None:
            raise ModelError(f"tensor {name!r} is used, but nothing defines it")
        return self.parent._lookup(name)

    def _convert(self, proto: NodeProto) -> Sequence[Value]:
        name, operator = self.caller or name_of(proto), operator_of(proto)
        with blaming(operator, name):
            inputs = [self._lookup(tensor) if tensor else None for tensor in proto.input]
            self.builder.enter_node(name)
            if any(map(is_opaque, inputs)) or not self.library.knows(proto):
                return opaque(self.builder, operator, inputs, len(proto.output))
            opsets, attributes = self.opsets or self.library.opsets, self._attributes_of(proto)
            if custom := bound_to(operator):
                return _custom(custom.name, Node(proto, attributes, inputs, 0, self))
            if function := self.library.function(proto):
                return self._inline(
                    function, function.attribute_proto, inputs, attributes, self.caller
                )
            opset = checked_opset(proto, opsets)
            check_attribute_types(proto, opset, attributes)
            if operator not in CONVERTERS:
                function, defaults = definition(proto, attributes, inputs, opset)
                del function.output[len(proto.output) :]
                return self._inline(function, defaults, inputs, attributes, name)
            node = Node(proto, attributes, inputs, opset, self)
            results = CONVERTERS[operator](node)
            results = [results] if isinstance(results, Tensor) else results
            node.attributes.refuse_unread(partial(is_harmless, proto, opset))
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
            opsets={**self.library.opsets, **opsets_of(function.opset_import)},
            attributes={default.name: default for default in defaults} | dict(attributes),
            caller=caller,
            depth=self.depth + 1,
        )
        arguments = dict.fromkeys(function.input) | dict(zip(function.input, inputs))
        return scope.run(function, arguments, function.output)


def _custom(name: str, node: Node) -> list[Tensor]:
    """Optional inputs may be left out at the end. Tensors among the attributes become lists."""

    def plain(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(plain, cast(list[Any], value)))
        if isinstance(value, onnx.TensorProto):
            return array_from_onnx(value, node.scope.library.external_data).tolist()
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    count = max((n + 1 for n, value in enumerate(node.values) if value is not None), default=0)
    settings = {key: plain(node.required(key)) for key in node.attributes}
    results = node.builder.insert_all(
        CustomOp.of(name, [node[n].value for n in range(count)], settings)
    )
    if node.wants(len(results)):
        raise ModelError(f"the custom operator gives only {len(results)} of its outputs")
    return results
