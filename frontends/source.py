"""What every frontend offers."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from .converting import ImportOptions
from .input_shapes import Declaration
from .model_builder import ModelBuilder
from .pieces import Value


@runtime_checkable
class SourceModel(Protocol):
    """A model as it was read, which can be imported at any input shapes."""

    inputs: dict[str, Declaration]
    defaulted_inputs: dict[str, Declaration]
    """These keep their default, unless `input_shapes` names them."""

    @property
    def metadata(self) -> dict[str, Any]:
        """What the file says about itself, as data that JSON can hold."""
        ...

    def required_inputs(self, options: ImportOptions) -> list[str]: ...

    def declared_outputs(self, options: ImportOptions) -> dict[str, Declaration]: ...

    def check_operators(self, options: ImportOptions) -> None:
        """Raises one error that lists every unknown operator."""

    def build(self, options: ImportOptions, b: ModelBuilder) -> Mapping[str, Value]:
        """Adds the inputs and the ops, and gives the outputs."""
        ...
