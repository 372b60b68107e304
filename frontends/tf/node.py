"""What an operator's converter sees of a node, and how converters are registered."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ...dialects.graph import Tensor
from ...support.dtypes import Array, DType
from ...support.errors import ModelError
from ..converting import from_front, registrar
from ..pieces import Value
from .reading import dtype_from_tf
from .schema import Message

if TYPE_CHECKING:
    from .scope import Scope

T = TypeVar("T")


class Node:
    """A TensorFlow node, with its inputs already imported."""

    def __init__(
        self, op_type: str, attributes: Mapping[str, Message], inputs: list[Tensor], scope: "Scope"
    ) -> None:
        self.op_type, self.inputs = op_type, inputs
        self.scope, self.builder = scope, scope.builder
        self._attributes = attributes

    def __getitem__(self, position: int) -> Tensor:
        if position >= len(self.inputs):
            raise ModelError(f"input {position} is missing")
        return self.inputs[position]

    def constant(self, position: int) -> Array:
        """The value of an input that has to be known at compile time."""
        return self.builder.value_of(self[position])

    def integers(self, position: int) -> list[int]:
        return [int(value) for value in self.constant(position).flat]

    def axis(self, position: int, rank: int | None = None) -> int:
        return from_front(self.constant(position).item(), self[0].rank if rank is None else rank)

    def required(self, name: str) -> Any:
        if name not in self._attributes:
            raise ModelError(f"attribute {name!r} is missing")
        return _plain(self._attributes[name])

    def attribute(self, name: str, default: T) -> T:
        """An attribute, of the same type as its default."""
        value = self.required(name) if name in self._attributes else default
        if not isinstance(value, type(default)):
            raise ModelError(f"attribute {name!r} should be of type {type(default).__name__}")
        return value

    def dtype(self, name: str, default: DType | None = None) -> DType:
        return (
            default
            if default and name not in self._attributes
            else dtype_from_tf(self.required(name))
        )

    @property
    def channel_axis(self) -> int:
        if "_" in (layout := self.attribute("data_format", "NHWC")):
            raise ModelError(f"the data format {layout} is not supported")
        return 1 if layout.startswith("NC") else self[0].rank - 1


def _plain(value: Message) -> Any:
    """Only one field of an attribute, or of its list, is set."""
    for field, found in value.ListFields():
        if field.name == "list":
            return [item for _, items in found.ListFields() for item in items]
        return found.decode(errors="replace") if field.name == "s" else found
    return []


CONVERTERS: dict[str, Callable[[Node], Tensor | Sequence[Value]]] = {}
converts = registrar(CONVERTERS)
