"""What all scopes of a model share: its weights, and the meanings of its operators."""

from collections.abc import Iterable, Iterator
from functools import partial

from onnx import FunctionProto, ModelProto, NodeProto, SparseTensorProto, TensorProto

from ...dialects.graph.deferred import Elements, deferring
from ...support.custom_ops import bound_to
from ..converting import refuse_too_many
from .external_data import ExternalData
from .operators import CONVERTERS
from .reading import array_from_onnx
from .schemas import defined_by_body, opsets_of, warn_of_newer_opsets
from .walking import domain_of, name_of, operator_of, with_nested


class Library:
    def __init__(self, model: ModelProto, external_data: ExternalData) -> None:
        self.external_data, self.opsets = external_data, opsets_of(model.opset_import)
        self.functions = {(domain_of(f.domain), f.name, f.overload): f for f in model.functions}
        self._deferred: dict[bytes, Elements] = {}
        """By the tensor, which only says where its data lies. A model is imported many times."""
        warn_of_newer_opsets(model)

    def elements(self, tensor: TensorProto | SparseTensorProto) -> Elements:
        read = partial(array_from_onnx, tensor, self.external_data)
        if isinstance(tensor, SparseTensorProto) or not self.external_data.defers(tensor):
            return read()
        if (key := tensor.SerializeToString()) not in self._deferred:
            self._deferred[key] = deferring(read(), read)
        return self._deferred[key]

    def function(self, node: NodeProto) -> FunctionProto | None:
        return self.functions.get(_key(node))

    def check_size(self, nodes: Iterable[NodeProto]) -> None:
        bodies = {key: [*map(_key, with_nested(f.node))] for key, f in self.functions.items()}
        refuse_too_many(map(_key, with_nested(nodes)), lambda key: bodies.get(key, ()))

    def knows(self, node: NodeProto) -> bool:
        operator = operator_of(node)
        is_built_in = operator in CONVERTERS or operator in defined_by_body()
        return bool(is_built_in or self.function(node) or bound_to(operator))

    def unknown_nodes(self, nodes: Iterable[NodeProto]) -> Iterator[tuple[str, str]]:
        in_functions = (node for function in self.functions.values() for node in function.node)
        for node in with_nested([*nodes, *in_functions]):
            if not self.knows(node):
                yield operator_of(node), name_of(node)


def _key(node: NodeProto) -> tuple[str, str, str]:
    return domain_of(node.domain), node.op_type, node.overload
