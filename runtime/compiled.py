"""What every compiled program offers, whatever it runs on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager

import numpy.typing as npt

from ..support.dtypes import Array, TensorSpec
from ..support.inputs import checked_inputs


class CompiledProgram(ABC):
    """Immutable, and safe to run from several threads at once."""

    def __init__(
        self,
        device: str,
        inputs: Mapping[str, TensorSpec],
        outputs: Mapping[str, TensorSpec],
        optional: Collection[str],
    ) -> None:
        self._device, self._inputs, self._outputs = device, dict(inputs), dict(outputs)
        self._optional = frozenset(optional)

    @property
    def device(self) -> str:
        """The name of what it runs on."""
        return self._device

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        return dict(self._inputs)

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return dict(self._outputs)

    def run(self, inputs: Mapping[str, npt.ArrayLike]) -> dict[str, Array]:
        """New arrays, in the graph's order. Inputs that have a default may be left out."""
        return self._run(checked_inputs(inputs, self._inputs, self._optional))

    def repeatable(
        self, inputs: Mapping[str, npt.ArrayLike]
    ) -> AbstractContextManager[Callable[[], object]]:
        """For timing: a function that runs to completion, on inputs that stay on the device."""
        return self._repeatable(checked_inputs(inputs, self._inputs, self._optional))

    @abstractmethod
    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]: ...

    @abstractmethod
    def _repeatable(
        self, inputs: dict[str, Array]
    ) -> AbstractContextManager[Callable[[], object]]: ...
