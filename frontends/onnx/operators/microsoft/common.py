"""What the families of `com.microsoft` share."""

import copy
from collections.abc import Callable

from .....dialects.graph import Tensor
from ....converting import ConverterT
from ....pieces import Value
from ... import node as registry
from ...node import Node

_STANDARD_OPSET = 13


def converts(*op_types: str) -> Callable[[ConverterT], ConverterT]:
    return registry.converts(*(f"com.microsoft.{op_type}" for op_type in op_types))


def plus(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias.cast(x.dtype)


def as_standard(node: Node, op_type: str, *inputs: Value) -> Tensor:
    """What a standard operator gives for these inputs, with the attributes of `node`."""
    plain = copy.copy(node)
    plain.op_type, plain.values, plain.outputs = op_type, list(inputs), node.outputs[:1]
    plain.opset = _STANDARD_OPSET
    results = registry.CONVERTERS[op_type](plain)
    result = results if isinstance(results, Tensor) else results[0]
    assert isinstance(result, Tensor)
    return result


def channels_first(layer: Callable[[Tensor], Tensor], x: Tensor, are_last: bool = True) -> Tensor:
    """Applies a layer that wants channels first to a tensor whose channels may be last."""
    return layer(x.move_axis(-1, 1)).move_axis(1, -1) if are_last else layer(x)
