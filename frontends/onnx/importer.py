"""An ONNX model's inputs and outputs."""

import copy
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import onnx

from ...dialects.graph import Tensor
from ...support.dtypes import DType, TensorSpec
from ...support.errors import InputError, ModelError
from ...support.held_files import HeldFiles
from ...support.inputs import as_array
from ..converting import ImportOptions, refuse_unknown
from ..input_shapes import Declaration
from ..model_builder import ModelBuilder
from ..open_shapes import input_shapes
from ..pieces import Value, element_name
from .external_data import ExternalData
from .library import Library
from .reading import array_from_onnx, declaration_of
from .scope import Scope
from .walking import needed, stored_tensors


class OnnxModel:
    def __init__(self, proto: onnx.ModelProto, path: Path | None = None) -> None:
        """`path` is where the model was read, beside any external data."""
        proto = proto if path else copy.deepcopy(proto)  # its owner may go on to change it
        self._open(proto, ExternalData(HeldFiles(path), stored_tensors(proto)))

    def __getstate__(self) -> tuple[onnx.ModelProto, ExternalData]:
        return self._proto, self._library.external_data

    def __setstate__(self, state: tuple[onnx.ModelProto, ExternalData]) -> None:
        self._open(*state)

    def _open(self, proto: onnx.ModelProto, external_data: ExternalData) -> None:
        self._proto, self._graph, self._library = proto, proto.graph, Library(proto, external_data)
        self._initializers = {tensor.name: tensor for tensor in proto.graph.initializer}
        listed = [info for info in proto.graph.input if info.name not in self._initializers]
        self.inputs = {info.name: declaration_of(info) for info in listed}
        # Older files had to list their constants as inputs.
        self.defaulted_inputs = {
            info.name: declaration_of(info)
            for info in proto.graph.input
            if info.name in self._initializers and proto.ir_version >= 4
        }

    @property
    def metadata(self) -> dict[str, Any]:
        """Protobuf gives bytes for text that is not UTF-8, which `str` then spells out."""
        model, entries = self._proto, self._proto.metadata_props
        return {
            "producer_name": str(model.producer_name),
            "graph_name": str(model.graph.name),
            "graph_description": str(model.graph.doc_string),
            "domain": str(model.domain),
            "description": str(model.doc_string),
            "version": model.model_version,
            "custom_metadata_map": {str(entry.key): str(entry.value) for entry in entries},
        }

    def required_inputs(self, options: ImportOptions) -> list[str]:
        return [name for name, declared in self.inputs.items() if not declared.is_optional]

    def declared_outputs(self, options: ImportOptions) -> dict[str, Declaration]:
        infos = {info.name: info for info in (*self._graph.value_info, *self._graph.output)}
        return {
            name: declaration_of(infos[name]) if name in infos else Declaration(None, None)
            for name in self._output_names(options)
        }

    def check_operators(self, options: ImportOptions) -> None:
        nodes = needed(self._graph.node, self._output_names(options))
        refuse_unknown(self._library.unknown_nodes(nodes))

    def build(self, options: ImportOptions, b: ModelBuilder) -> Mapping[str, Value]:
        if not options.skip_unknown_operators:
            self.check_operators(options)
        names = self._output_names(options)
        self._library.check_size(self._graph.node)
        b.has_whole_caches = options.whole_caches
        scope = Scope(self._library, b, options.loop_limit)
        results = scope.run(self._graph, self._add_inputs(options, b), names)
        return dict(zip(names, results))

    def _output_names(self, options: ImportOptions) -> Sequence[str]:
        names = options.outputs or [output.name for output in self._graph.output]
        made = (name for node in self._graph.node for name in node.output)
        known = {*made, *self.inputs, *self._initializers}
        for name in options.outputs or ():
            if name not in known:
                raise InputError(f"the model has no tensor {name!r} to give as an output")
        if not names:
            raise ModelError("the model has no outputs")
        return names

    def _add_inputs(self, options: ImportOptions, b: ModelBuilder) -> dict[str, Value]:
        """A sequence or an optional has the tensors that `input_shapes` names, or none."""
        given = options.input_shapes
        declared = self.inputs | {n: d for n, d in self.defaulted_inputs.items() if n in given}
        values = {n: self._fixed(n, x, b) for n, x in options.fixed_inputs.items()}
        declared = {name: each for name, each in declared.items() if name not in values}
        members = {name: _members(name, each, given) for name, each in declared.items()}
        shapes = input_shapes(
            {n: declared[name] for name in declared for n in members[name]}, options, b
        )

        def tensor(name: str, dtype: DType | None) -> Tensor:
            if dtype is None:
                raise ModelError(f"input {name!r} has a type that is not supported")
            return b.input(name, TensorSpec(shapes[name], dtype))

        for name in dict.fromkeys(info.name for info in self._graph.input):
            if name in declared:
                tensors = [tensor(member, declared[name].dtype) for member in members[name]]
                is_list = declared[name].is_sequence and (tensors or not declared[name].is_optional)
                values[name] = tensors if is_list else next(iter(tensors), None)
            elif name in self.defaulted_inputs and name not in values:
                default = array_from_onnx(self._initializers[name], self._library.external_data)
                values[name] = b.input(name, TensorSpec.of(default), default)
        return values

    def _fixed(self, name: str, value: object, b: ModelBuilder) -> Value:
        declared = (self.inputs | self.defaulted_inputs).get(name)
        if declared is None or declared.dtype is None or declared.is_sequence:
            raise InputError(f"the model has no tensor {name!r} among its inputs to fix")
        array, shape = as_array(name, value, declared.dtype, convert=True), declared.shape
        if shape is not None:
            array = array.reshape([1] * len(shape)) if array.ndim == 0 else array
            sizes = [n if isinstance(n, int) else own for n, own in zip(shape, array.shape)]
            if array.ndim != len(shape) or list(array.shape) != sizes:
                raise InputError(
                    f"input {name!r} has shape {list(array.shape)}, but should be {list(shape)}"
                )
        return b.constant(array.copy())


def _members(name: str, declared: Declaration, given: Mapping[str, object]) -> list[str]:
    if declared.is_sequence:
        return list(takewhile(given.__contains__, (element_name(name, n) for n in count())))
    return [] if declared.is_optional and name not in given else [name]
