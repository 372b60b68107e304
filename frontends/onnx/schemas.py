"""What ONNX says of its operators: their versions, their defaults and their definitions."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, cast

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, defs, helper

from ...support.errors import ModelError
from ..converting import Attributes
from ..pieces import Value
from .reading import type_of
from .walking import domain_of, operator_of

OLDEST_OPSET = 7
NEWEST_OPSETS = {"": 29, "com.microsoft": 1}
"""Those for which the converters were written."""

_OUTDATED = "consumed_inputs", "broadcast", "is_test"
"""From before opset 7. Tools that raise a model's opset may leave them behind."""
_PRECISIONS = "stash_type", "softmax_precision", "accuracy_level"
"""Of intermediate values, which here have at least float32's."""
_IMPLIED = {
    "RNN GRU LSTM": "hidden_size",
    "Attention": "q_num_heads kv_num_heads qk_matmul_output_mode",
    "RotaryEmbedding": "num_heads",
    "QuantizeLinear com.microsoft.QuantizeLinear": "axis block_size saturate output_dtype",
    "DequantizeLinear com.microsoft.DequantizeLinear": "axis block_size",
    "com.microsoft.Attention com.microsoft.MultiHeadAttention": "mask_filter_value",
}
"""Attributes that a converter reads only where the inputs and outputs leave them a meaning."""


def opsets_of(entries: Iterable[onnx.OperatorSetIdProto]) -> dict[str, int]:
    return {domain_of(entry.domain): entry.version for entry in entries}


def warn_of_newer_opsets(model: onnx.ModelProto) -> None:
    imported = (opsets_of(each.opset_import) for each in (model, *model.functions))
    for domain, opset in sorted({item for opsets in imported for item in opsets.items()}):
        if opset > (newest := NEWEST_OPSETS.get(domain, opset)):
            warnings.warn(
                f"the model uses opset {opset} of {domain or 'ONNX'}, but the newest that Clave "
                f"knows is {newest}: an operator that has changed since may give other results",
                stacklevel=1,
            )


def checked_opset(node: NodeProto, opsets: Mapping[str, int]) -> int:
    """Tools often leave out the import of another domain, and onnxruntime does not ask for it."""
    if domain := domain_of(node.domain):
        return opsets.get(domain, 1)
    if (opset := opsets.get(domain)) is None:
        raise ModelError("the model does not say which opset of its domain it uses")
    if opset < OLDEST_OPSET and _changed_since(node, opset):
        raise ModelError(f"it has opset {opset}; the oldest supported is {OLDEST_OPSET}")
    return opset


def _changed_since(node: NodeProto, opset: int) -> bool:
    """Whether an operator has another meaning in the oldest opset."""
    return (
        not defs.has(node.op_type, opset)
        or defs.get_schema(node.op_type, OLDEST_OPSET).since_version > opset
    )


def check_attribute_types(
    node: NodeProto, opset: int, attributes: Mapping[str, AttributeProto]
) -> None:
    schema = _schema(node, opset) if attributes else None
    declared: Mapping[str, Any] = schema.attributes if schema else {}
    for name, attribute in attributes.items():
        if name in declared and attribute.type != (wanted := int(declared[name].type)):
            kinds = (AttributeProto.AttributeType.Name(x).lower() for x in (wanted, attribute.type))
            raise ModelError(f"attribute {name!r} should be of type " + ", not ".join(kinds))


def is_harmless(node: NodeProto, opset: int, name: str, attribute: AttributeProto) -> bool:
    """Whether an attribute may go unread. Names that start with `__` are a tool's own notes."""
    operator = operator_of(node)
    if name in _OUTDATED + _PRECISIONS or name.startswith("__"):
        return True
    if any(operator in own.split() and name in names.split() for own, names in _IMPLIED.items()):
        return True
    schema = _schema(node, opset)
    if not schema or name not in schema.attributes:
        return False
    default = schema.attributes[name].default_value
    value_of = helper.get_attribute_value
    return bool(default.name) and value_of(attribute) == value_of(default)


@cache
def defined_by_body() -> set[str]:
    """The operators that ONNX itself spells with others. Only the rarer ones are imported so."""
    return {
        f"{schema.domain}.{schema.name}".lstrip(".")
        for schema in cast(list[Any], defs.get_all_schemas())
        if schema.has_function or schema.has_context_dependent_function
    }


def definition(
    node: NodeProto, attributes: Mapping[str, AttributeProto], inputs: Sequence[Value], opset: int
) -> tuple[FunctionProto, list[AttributeProto]]:
    """The body of a standard operator for this node, and the defaults of its attributes."""
    schema = _schema(node, opset)
    call = helper.make_node(node.op_type, node.input, node.output, domain=node.domain)
    for name, attribute in attributes.items():
        call.attribute.append(attribute)
        call.attribute[-1].name = name
    if not schema or not (body := _body(schema, call, inputs)):
        raise ModelError(f"opset {opset} does not define it for these inputs and attributes")
    Attributes(attributes).refuse_unread(
        lambda name, value: name in schema.attributes or is_harmless(node, opset, name, value)
    )
    defaults = [a.default_value for a in schema.attributes.values() if a.default_value.name]
    return FunctionProto.FromString(body), defaults


def _body(schema: Any, call: NodeProto, inputs: Sequence[Value]) -> bytes | None:
    if schema.has_function:
        return schema.get_function_with_opset_version(max(schema.function_opset_versions))
    types = [type_of(value).SerializeToString() for value in inputs]
    # A RuntimeError comes from onnx's parser, if the body that it spelled for this call is broken.
    with suppress(defs.SchemaError, onnx.shape_inference.InferenceError, RuntimeError):
        return schema.get_context_dependent_function(call.SerializeToString(), types)
    return None


def _schema(node: NodeProto, opset: int) -> Any:
    with suppress(defs.SchemaError):
        return defs.get_schema(node.op_type, min(max(opset, 0), 2**31 - 1), domain_of(node.domain))
    return None
