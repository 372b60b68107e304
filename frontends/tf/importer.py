"""A frozen graph's inputs and outputs."""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...dialects.graph import Tensor
from ...support.dtypes import TensorSpec
from ...support.errors import InputError, ModelError
from ...support.limits import MOST_PIECES
from ..converting import ImportOptions, is_opaque, refuse_unknown
from ..input_shapes import Declaration
from ..model_builder import ModelBuilder
from ..open_shapes import input_shapes
from ..pieces import Value
from .reading import dtype_from_tf
from .schema import GraphDef, Message
from .scope import SOURCES, Graph, Scope, check_size, data_edges, is_known, reachable, split_edge

_NEVER_OUTPUTS = (*SOURCES, "Const", "NoOp", "Assert")
_VARIABLES = ("Variable", "VariableV2", "VarHandleOp")
_FIRST_WITH_SCALAR_SHAPES = 22
"""In graphs of earlier versions, a placeholder's empty shape means that it is unknown."""


class TensorFlowModel:
    def __init__(self, proto: Message, nhwc: bool = True) -> None:
        """Without `nhwc`, four-dimensional inputs and outputs have their channels first."""
        self._proto, self._graph, self._nhwc = proto, Graph(proto.node), nhwc
        self._states_scalars = not 0 < proto.versions.producer < _FIRST_WITH_SCALAR_SHAPES
        self._functions = {each.signature.name: each for each in proto.library.function}
        sources = [node for node in proto.node if node.op in SOURCES]
        self.inputs = {n.name: self._declaration(n) for n in sources if not data_edges(n)}
        self.defaulted_inputs = {n.name: self._declaration(n) for n in sources if data_edges(n)}

    def __getstate__(self) -> tuple[bytes, bool]:
        """`pickle` cannot find the classes of a private schema."""
        return self._proto.SerializeToString(), self._nhwc

    def __setstate__(self, state: tuple[bytes, bool]) -> None:
        self.__init__(GraphDef.FromString(state[0]), state[1])

    @property
    def metadata(self) -> dict[str, Any]:
        return {}

    def required_inputs(self, options: ImportOptions) -> list[str]:
        return [node.name for node in self._needed(options) if node.name in self.inputs]

    def declared_outputs(self, options: ImportOptions) -> dict[str, Declaration]:
        return dict.fromkeys(self._output_names(options), Declaration(None, None))

    def check_operators(self, options: ImportOptions) -> None:
        nodes = list(reachable(self._needed(options), self._functions))
        if variable := next((node for node in nodes if node.op in _VARIABLES), None):
            raise ModelError(f"the graph is not frozen: node {variable.name!r} is a variable")
        unknown = [n for n in nodes if n.op not in SOURCES and not is_known(n, self._functions)]
        refuse_unknown((node.op, node.name) for node in unknown)

    def build(self, options: ImportOptions, b: ModelBuilder) -> Mapping[str, Value]:
        if not options.skip_unknown_operators:
            self.check_operators(options)
        names = self._output_names(options)
        check_size(self._needed(options), self._functions)
        scope = Scope(self._functions, b, options.loop_limit)
        results = scope.run(self._graph, self._add_inputs(options, b), names)
        return {
            name: x.move_axis(3, 1) if isinstance(x, Tensor) and self._is_moved(x) else x
            for name, x in zip(names, results)
        }

    def _is_moved(self, x: Tensor) -> bool:
        return not self._nhwc and not is_opaque(x) and x.rank == 4

    def _declaration(self, node: Message) -> Declaration:
        attributes, dtype, shape = {entry.key: entry.value for entry in node.attr}, None, None
        with suppress(ModelError, KeyError):
            dtype = dtype_from_tf(attributes["dtype"].type)
        if "shape" in attributes and not attributes["shape"].shape.unknown_rank:
            shape = [d.size if d.size >= 0 else d.name for d in attributes["shape"].shape.dim]
            if len(shape) == 4 and not self._nhwc:
                shape.insert(1, shape.pop())
        return Declaration(dtype, shape if shape or self._states_scalars else None)

    def _output_names(self, options: ImportOptions) -> list[str]:
        """By default, the nodes that nothing uses."""
        nodes = self._graph.nodes.values()
        for name in options.outputs or ():
            if split_edge(name)[0] not in self._graph.nodes:
                raise InputError(f"the graph has no node {name!r} to give as an output")
        used = {split_edge(edge.lstrip("^"))[0] for node in nodes for edge in node.input}
        ends = [n.name for n in nodes if n.name not in used and n.op not in _NEVER_OUTPUTS]
        ends = [edge for name in ends for edge in _edges_from(self._graph.nodes[name])]
        if not (names := options.outputs or ends):
            raise ModelError("the graph has no outputs")
        return [name.removesuffix(":0") for name in names]

    def _needed(self, options: ImportOptions) -> list[Message]:
        return self._graph.needed(self._output_names(options), ())

    def _add_inputs(self, options: ImportOptions, b: ModelBuilder) -> dict[str, Value]:
        """Only the placeholders that the outputs need, or that are given a shape."""
        given = {name.removesuffix(":0"): shape for name, shape in options.input_shapes.items()}
        wanted = {node.name for node in self._needed(options)} | given.keys()
        declared = {name: each for name, each in self.inputs.items() if name in wanted}
        declared |= {name: each for name, each in self.defaulted_inputs.items() if name in given}
        shapes = input_shapes(declared, dataclasses.replace(options, input_shapes=given), b)
        values: dict[str, Value] = {}
        for name, each in declared.items():
            if each.dtype is None:
                raise ModelError(f"input {name!r} has a type that is not supported")
            x = b.input(name, TensorSpec(shapes[name], each.dtype))
            values[name] = x.move_axis(1, 3) if self._is_moved(x) else x
        return values


def _edges_from(node: Message) -> list[str]:
    """All its outputs, where the node says how many it has."""
    attributes, count = {entry.key: entry.value for entry in node.attr}, 1
    if node.op in ("TopK", "TopKV2"):
        count = 2
    elif number := attributes.get("num" if node.op == "Unpack" else "num_split"):
        count = min(number.i, MOST_PIECES)
    elif types := attributes.get("T" if node.op == "IdentityN" else "Tout"):
        count = max(len(types.list.type), 1)
    return [f"{node.name}:{position}" for position in range(count)]
