"""What an operator's converter sees of a node, and how converters are registered."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import onnx

from ...dialects.graph import Tensor
from ...support.dtypes import Array, DType
from ...support.errors import ModelError
from ...support.sizes import Dim, Size, required
from ..converting import Attributes, from_front, registrar, single
from ..pieces import Value
from .reading import array_from_onnx, dtype_from_onnx

if TYPE_CHECKING:
    from .scope import Scope

T = TypeVar("T")


class Node:
    """An ONNX node, with its inputs already imported. `node[i]` is a required tensor."""

    def __init__(
        self,
        proto: onnx.NodeProto,
        attributes: Mapping[str, onnx.AttributeProto],
        values: list[Value],
        opset: int,
        scope: "Scope",
    ) -> None:
        self.op_type = proto.op_type
        self.outputs = list(proto.output)
        self.values = values
        self.opset = opset
        self.scope, self.builder = scope, scope.builder
        self.attributes = Attributes(attributes)

    def __getitem__(self, position: int) -> Tensor:
        if (tensor := self.optional(position)) is None:
            raise ModelError(f"input {position} is missing")
        return tensor

    @property
    def inputs(self) -> list[Tensor]:
        return [self[position] for position in range(max(len(self.values), 1))]

    def optional(self, position: int) -> Tensor | None:
        value = self.values[position] if position < len(self.values) else None
        if isinstance(value, list):
            raise ModelError(f"input {position} should be a tensor, not a sequence")
        return value

    def sequence(self, position: int) -> list[Tensor]:
        if position >= len(self.values) or not isinstance(value := self.values[position], list):
            raise ModelError(f"input {position} should be a sequence")
        return value

    def wants(self, output: int) -> bool:
        """Whether the node has this output, or any later one."""
        return any(self.outputs[output:])

    def constant(self, position: int) -> Array:
        """The value of an input that has to be known at compile time."""
        return self.builder.value_of(self[position])

    def scalar(self, position: int) -> Any:
        """A constant input of one element."""
        return single(self.constant(position), f"input {position}")

    def has(self, name: str) -> bool:
        return name in self.attributes

    def ignore(self, *names: str) -> None:
        """Says that these attributes cannot change the result. Any other must be read."""
        self.attributes.ignore(*names)

    def expect(self, name: str, value: object) -> None:
        """Refuses an attribute unless it is absent or has this value."""
        with required():
            is_other = (found := self.attribute(name, value)) != value
        if is_other:
            raise ModelError(f"its attribute {name!r} is {found!r}; only {value!r} is supported")

    def attribute(self, name: str, default: T) -> T:
        """An attribute, of the same type as its default."""
        if not self.has(name):
            return default
        value = self.required(name)
        if not isinstance(value, kind := int if isinstance(default, Dim) else type(default)):
            raise ModelError(f"attribute {name!r} should be of type {kind.__name__}")
        return cast(T, value)

    def required(self, name: str) -> Any:
        if not self.has(name):
            raise ModelError(f"attribute {name!r} is missing")
        value = onnx.helper.get_attribute_value(self.attributes[name])
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    def array(self, name: str) -> Array:
        return array_from_onnx(self.required(name), self.scope.library.external_data)

    def dtype(self, name: str, default: DType) -> DType:
        return dtype_from_onnx(code) if (code := self.attribute(name, 0)) else default

    def flag(self, name: str, default: bool = False) -> bool:
        return bool(self.attribute(name, int(default)))

    def choice(self, name: str, *allowed: str) -> Any:
        """A string attribute. The first of the allowed values is its default."""
        value = self.attribute(name, allowed[0])
        if value not in allowed:
            raise ModelError(f"{name} {value!r} is not supported; use one of {', '.join(allowed)}")
        return value

    def integers(self, name: str, position: int) -> list[int] | None:
        """A list that is an attribute in early opsets, and an input in later ones.

        Its elements are open sizes where they follow from shapes that are.
        """
        if self.optional(position) is not None:
            return self.builder.integers_of(self[position])
        return self.attribute(name, list[int]()) if self.has(name) else None

    def sizes(self, position: int) -> list[Size]:
        """An input whose elements are never negative, and may also depend on data."""
        return self.builder.sizes_of(self[position])

    def axis(self, default: int, rank: int | None = None) -> int:
        """The attribute `axis`, from the front of the first input unless `rank` is given."""
        return from_front(self.attribute("axis", default), self[0].rank if rank is None else rank)


CONVERTERS: dict[str, Callable[[Node], Tensor | Sequence[Value]]] = {}
converts = registrar(CONVERTERS)
