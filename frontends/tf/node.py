"""What an operator's converter sees of a node, and how converters are registered."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ...dialects.graph import Tensor
from ...support.dtypes import Array, DType
from ...support.errors import ModelError
from ...support.sizes import Size
from ..converting import Attributes, from_front, registrar, single
from ..pieces import Value
from .reading import dtype_from_tf
from .schema import Message

if TYPE_CHECKING:
    from .scope import Scope

T = TypeVar("T")

_HARMLESS = {
    *("N", "dtype", "index_type", "output_shapes"),  # the inputs tell as much
    *("config", "config_proto", "executor_type", "parallel_iterations", "use_cudnn_on_gpu"),
    *("grad_a", "grad_b", "grad_x", "grad_y", "message", "validate_indices"),
}
"""Attributes that cannot change a result, on any operator that has them."""


class Node:
    """A TensorFlow node, with its inputs already imported."""

    def __init__(
        self, op_type: str, attributes: Mapping[str, Message], given: list[Value], scope: "Scope"
    ) -> None:
        """Only a Merge is given None, for the side of a branch that was not taken."""
        self.op_type, self.given = op_type, given
        self.inputs = [x for x in given if isinstance(x, Tensor)]
        self.scope, self.builder = scope, scope.builder
        self._attributes = Attributes(attributes)

    def convert(self) -> Sequence[Value]:
        results = CONVERTERS[self.op_type](self)
        self._attributes.refuse_unread(_is_harmless)
        return [results] if isinstance(results, Tensor) else results

    def __getitem__(self, position: int) -> Tensor:
        if position >= len(self.inputs):
            raise ModelError(f"input {position} is missing")
        return self.inputs[position]

    def constant(self, position: int) -> Array:
        """The value of an input that has to be known at compile time."""
        return self.builder.value_of(self[position])

    def integers(self, position: int) -> list[int]:
        return self.builder.integers_of(self[position])

    def sizes(self, position: int) -> list[Size]:
        """An input whose elements may also depend on data, unless they are negative."""
        return self.builder.sizes_of(self[position])

    def axis(self, position: int, rank: int | None = None) -> int:
        if not self[position].dtype.is_integer:
            raise ModelError(f"input {position} should be an integer, since it is an axis")
        axis = single(self.constant(position), "the axis")
        return from_front(axis, self[0].rank if rank is None else rank)

    def required(self, name: str, field: str | None = None) -> Any:
        """`field` is the one that must hold it: `list`, `tensor`, `func`, `type`, `i` and so on."""
        if name not in self._attributes:
            raise ModelError(f"attribute {name!r} is missing")
        value = self._attributes[name]
        if field and [own.name for own, _ in value.ListFields()] != [field]:
            raise ModelError(f"attribute {name!r} holds the wrong kind of value")
        return _plain(value)

    def attribute(self, name: str, default: T) -> T:
        """An attribute, of the same type as its default."""
        value = self.required(name) if name in self._attributes else default
        if not isinstance(value, type(default)):
            raise ModelError(f"attribute {name!r} should be of type {type(default).__name__}")
        return value

    def choice(self, name: str, options: Sequence[str], default: str | None = None) -> str:
        value = self.required(name) if default is None else self.attribute(name, default)
        if value not in options:
            listed = ", ".join(map(repr, options))
            raise ModelError(f"attribute {name!r} is {value!r}, and not one of {listed}")
        return value

    def ignore(self, *names: str) -> None:
        """Says that these attributes cannot change this node's result."""
        self._attributes.ignore(*names)

    def dtype(self, name: str, default: DType | None = None) -> DType:
        return (
            default
            if default and name not in self._attributes
            else dtype_from_tf(self.required(name, "type"))
        )

    @property
    def channel_axis(self) -> int:
        layout = self.choice("data_format", ("NHWC", "NCHW", "NDHWC", "NCDHW"), "NHWC")
        return 1 if layout.startswith("NC") else self[0].rank - 1


def _is_harmless(name: str, value: Message) -> bool:
    """An underscore marks a note to TensorFlow's runtime, and a capital the type of an input."""
    is_type = name[:1].isupper() and not any(map(value.HasField, "sifb"))
    return name.startswith("_") or is_type or name in _HARMLESS


def _plain(value: Message) -> Any:
    """Only one field of an attribute, or of its list, is set."""
    for field, found in value.ListFields():
        if field.name == "list":
            return [item for _, items in found.ListFields() for item in items]
        return found.decode(errors="replace") if field.name == "s" else found
    return []


CONVERTERS: dict[str, Callable[[Node], Tensor | Sequence[Value]]] = {}
converts = registrar(CONVERTERS)
