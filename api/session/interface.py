"""What a session takes and gives, as plain data that needs no importer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ...support.dtypes import Array, DType
from ...support.errors import InputError
from ...support.inputs import as_array

if TYPE_CHECKING:
    from ...frontends.converting import ImportOptions
    from ...frontends.input_shapes import Declaration
    from ...frontends.source import SourceModel

_TYPE_NAMES = {DType.FLOAT32: "float", DType.FLOAT64: "double"}


@dataclass(frozen=True)
class ValueInfo:
    name: str
    type: str
    """Such as `tensor(float)`. It is `tensor` if the model does not say which."""
    shape: list[int | str | None] | None
    """A size, a name, or None for each dimension."""


@dataclass(frozen=True)
class Port:
    """An input or an output."""

    dtype: DType | None
    shape: list[int | str | None] | None
    is_sequence: bool
    is_optional: bool

    @staticmethod
    def of(declared: "Declaration") -> "Port":
        dims = declared.shape
        shape = None if dims is None else [None if dim == "" else dim for dim in dims]
        return Port(declared.dtype, shape, declared.is_sequence, declared.is_optional)

    def described(self, name: str) -> ValueInfo:
        dtype = self.dtype
        element = dtype and _TYPE_NAMES.get(dtype, dtype.name.lower().replace("_", ""))
        type_ = f"tensor({element})" if element else "tensor"
        type_ = f"seq({type_})" if self.is_sequence else type_
        type_ = f"optional({type_})" if self.is_optional else type_
        return ValueInfo(name, type_, None if self.shape is None else list(self.shape))

    def typed(self, name: str, value: object) -> Array:
        """Lists and numbers take the declared type. An array must already have it."""
        if self.dtype is None:
            return np.asarray(value)
        is_plain = type(value) in (list, tuple, int, float, bool)
        return as_array(name, value, self.dtype, convert=is_plain)


@dataclass(frozen=True)
class ModelInterface:
    inputs: dict[str, Port]
    defaulted: dict[str, Port]
    outputs: dict[str, Port]
    required: list[str]
    metadata: dict[str, Any] = field(default_factory=dict[str, Any])
    """What the file says about itself, under the names of onnxruntime's `ModelMetadata`."""

    @staticmethod
    def of(model: "SourceModel", options: "ImportOptions") -> "ModelInterface":
        required = model.required_inputs(options)
        groups = model.inputs, model.defaulted_inputs, model.declared_outputs(options)
        inputs, defaulted, outputs = ({n: Port.of(x) for n, x in each.items()} for each in groups)
        return ModelInterface(inputs, defaulted, outputs, required, model.metadata)

    @staticmethod
    def from_data(data: Mapping[str, Any]) -> "ModelInterface":
        """From what `asdict` gave, after a way through JSON."""

        def port(fields: dict[str, Any]) -> Port:
            dtype = DType(fields["dtype"]) if fields["dtype"] else None
            return Port(dtype, fields["shape"], fields["is_sequence"], fields["is_optional"])

        groups = data["inputs"], data["defaulted"], data["outputs"]
        inputs, defaulted, outputs = ({n: port(x) for n, x in each.items()} for each in groups)
        return ModelInterface(inputs, defaulted, outputs, data["required"], data["metadata"])

    def checked_outputs(self, names: Sequence[str] | None) -> Sequence[str]:
        """All of them, unless some are named."""
        for name in names or ():
            if name not in self.outputs:
                listed = ", ".join(map(repr, self.outputs))
                raise InputError(f"the model has no output {name!r}; its outputs are {listed}")
        return names or list(self.outputs)

    def flattened(self, feed: object) -> dict[str, Array]:
        """The inputs as a program takes them, with an array for each element of a sequence."""
        names = ", ".join(map(repr, self.inputs))
        if not isinstance(feed, Mapping):
            raise InputError(f"inputs must be a dict from name to array; the names are {names}")
        given, arrays = cast(Mapping[str, object], feed), dict[str, Array]()
        for name, value in given.items():
            if (port := self.defaulted.get(name) or self.inputs.get(name)) is None:
                raise InputError(f"the model has no input {name!r}; its inputs are {names}")
            if port.is_sequence and isinstance(value, list | tuple):
                items = enumerate(cast(Sequence[object], value))
                arrays |= {f"{name}[{n}]": port.typed(name, x) for n, x in items}
            elif port.is_sequence and value is not None:
                raise InputError(f"input {name!r} should be a list of arrays")
            elif value is not None:
                arrays[name] = port.typed(name, value)
        for name in self.required:
            if given.get(name) is None:
                raise InputError(f"input {name!r} is missing")
        return arrays
