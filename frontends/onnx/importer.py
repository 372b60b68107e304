"""Walks an ONNX graph and converts its nodes."""

from collections.abc import Mapping, Sequence

import onnx
from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import VerifyException

from ...dialects.graph import Tensor
from ...support.dtypes import TensorSpec
from ...support.errors import Error, ModelError
from ..input_shapes import DeclaredShape, fix_shapes
from ..model_builder import ModelBuilder
from .node import Node
from .operators import CONVERTERS
from .reading import array_from_onnx, dtype_from_onnx

OLDEST_OPSET = 7
_DEFAULT_DOMAINS = ("", "ai.onnx")


def import_onnx(
    model: onnx.ModelProto, batch: int = 1, input_shapes: Mapping[str, Sequence[int]] | None = None
) -> ModuleOp:
    _refuse_unknown_operators(model.graph)
    importer = _Importer(model)
    importer.add_inputs(batch, input_shapes or {})
    for node in model.graph.node:
        importer.add_node(node)
    outputs = [(output.name, importer.lookup(output.name)) for output in model.graph.output]
    if not outputs:
        raise ModelError("the model has no outputs")
    return importer.builder.finish(outputs)


class _Importer:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.builder = ModelBuilder()
        self._model = model
        self._opset = _default_opset(model)
        self._initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self._tensors: dict[str, Tensor] = {}

    def add_inputs(self, batch: int, input_shapes: Mapping[str, Sequence[int]]) -> None:
        inputs = self._model.graph.input
        declared = {i.name: _declared_shape(i) for i in inputs if i.name not in self._initializers}
        shapes = fix_shapes(declared, batch, input_shapes)
        for info in inputs:
            if info.name in shapes:
                dtype = dtype_from_onnx(info.type.tensor_type.elem_type)
                spec, default = TensorSpec(shapes[info.name], dtype), None
            elif self._model.ir_version >= 4:
                default = array_from_onnx(self._initializers[info.name])
                spec = TensorSpec.of(default)
            else:
                continue  # older files had to list their constants as inputs
            self._tensors[info.name] = self.builder.input(info.name, spec, default)

    def add_node(self, proto: onnx.NodeProto) -> None:
        name = _node_name(proto)
        try:
            inputs = [self.lookup(tensor) if tensor else None for tensor in proto.input]
            self.builder.enter_node(name)
            results = CONVERTERS[proto.op_type](Node(proto, inputs, self._opset, self.builder))
            results = [results] if isinstance(results, Tensor) else results
            if extra := [output for output in proto.output[len(results) :] if output]:
                raise ModelError(f"its output {extra[0]!r} is not supported")
        except (
            Error,
            VerifyException,
            ValueError,
            TypeError,
            LookupError,
            ArithmeticError,
        ) as error:
            # A malformed node can break a converter's arithmetic in any of these ways.
            raise ModelError(f"{proto.op_type} node {name!r}: {error}") from error
        self._tensors.update(zip(proto.output, results))

    def lookup(self, name: str) -> Tensor:
        if name not in self._tensors:
            if name not in self._initializers:
                raise ModelError(f"tensor {name!r} is used, but nothing before that defines it")
            self.builder.enter_node(name)
            self._tensors[name] = self.builder.constant(array_from_onnx(self._initializers[name]))
        return self._tensors[name]


def _node_name(node: onnx.NodeProto) -> str:
    return node.name or next(iter(node.output), node.op_type)


def _default_opset(model: onnx.ModelProto) -> int:
    versions = [entry.version for entry in model.opset_import if entry.domain in _DEFAULT_DOMAINS]
    if not versions:
        raise ModelError("the model does not say which opset it uses")
    if versions[0] < OLDEST_OPSET:
        raise ModelError(
            f"the model has opset {versions[0]}; the oldest supported is {OLDEST_OPSET}"
        )
    return versions[0]


def _declared_shape(info: onnx.ValueInfoProto) -> DeclaredShape:
    if not info.type.HasField("tensor_type"):
        raise ModelError(f"input {info.name!r} is not a tensor")
    if not info.type.tensor_type.HasField("shape"):
        return None
    return [
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else dim.dim_param
        for dim in info.type.tensor_type.shape.dim
    ]


def _refuse_unknown_operators(graph: onnx.GraphProto) -> None:
    unknown: dict[str, list[str]] = {}
    for node in graph.node:
        operator = (
            node.op_type if node.domain in _DEFAULT_DOMAINS else f"{node.domain}.{node.op_type}"
        )
        if operator not in CONVERTERS:
            unknown.setdefault(operator, []).append(_node_name(node))
    if unknown:
        listed = ", ".join(
            f"{operator} (node {nodes[0]!r}"
            + (f" and {len(nodes) - 1} more)" if nodes[1:] else ")")
            for operator, nodes in unknown.items()
        )
        raise ModelError(f"unsupported operator{'s' * (len(unknown) > 1)}: {listed}")
