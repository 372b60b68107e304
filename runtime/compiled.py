"""What every compiled program offers, whatever it runs on."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any, overload

import numpy.typing as npt

from ..support.dtypes import Array, TensorSpec
from ..support.errors import DeviceError
from ..support.inputs import KnownForms, checked_inputs, is_device_array
from ..support.signature import Signature
from ..support.size_ranges import SizeRange, ranges_of
from .state import HostState, State

if TYPE_CHECKING:
    import pyopencl as cl
    from pyopencl.array import Array as DeviceArray


class CompiledProgram(ABC):
    """Immutable, and safe to run from several threads at once."""

    def __init__(self, device: str, signature: Signature) -> None:
        self._device, self._signature = device, signature
        self._is_on_device = KnownForms[bool]()

    @property
    def device(self) -> str:
        """The name of what it runs on."""
        return self._device

    @property
    def inputs(self) -> dict[str, TensorSpec]:
        return dict(self._signature.inputs)

    @property
    def outputs(self) -> dict[str, TensorSpec]:
        return dict(self._signature.outputs)

    @property
    def open_sizes(self) -> dict[str, SizeRange]:
        """For each open dimension of the inputs, its `low`, `high` and `typical` size."""
        return ranges_of(self._signature.symbols)

    @property
    def queue(self) -> "cl.CommandQueue":
        """A queue in the program's OpenCL context, on which to make device arrays."""
        raise DeviceError(f"{self._device} has no device arrays")

    def sample_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Random arrays for the inputs that have no default, with indices in range."""
        return self._signature.sample_inputs(seed)

    def to_device(self, array: npt.ArrayLike) -> "DeviceArray":
        from .device_arrays import to_device

        return to_device(self.queue, array)

    @overload
    def run(self, inputs: Mapping[str, npt.ArrayLike]) -> dict[str, Array]: ...
    @overload
    def run(self, inputs: "Mapping[str, DeviceArray]") -> "dict[str, DeviceArray]": ...
    def run(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        """New arrays, in the graph's order. Inputs that have a default may be left out.

        If any input is a pyopencl array, so are the outputs, and nothing passes through the host.
        """
        if (on_device := self._is_on_device.get(inputs)) is None:
            checked = self._checked(inputs)
            on_device = any(map(is_device_array, checked.values()))
            self._is_on_device.add(inputs, checked, on_device)
        else:
            checked = dict(inputs)
        return self._run_on_device(checked) if on_device else self._run(checked)

    def new_state(self, constants: Mapping[str, npt.ArrayLike] = {}) -> State:
        """Empty caches, for a model with outputs that extend its inputs.

        `constants` are inputs that are the same at every step, such as an encoder's results.
        """
        return HostState(self._signature, constants, self._run)

    def repeatable(
        self, inputs: Mapping[str, npt.ArrayLike]
    ) -> AbstractContextManager[Callable[[], object]]:
        """For timing: a function that runs to completion, on inputs that stay on the device."""
        return self._repeatable(self._checked(inputs))

    @abstractmethod
    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.clave` or a `.json` file, for `clave.load`."""

    @abstractmethod
    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]: ...

    def _run_on_device(self, inputs: dict[str, Any]) -> "dict[str, DeviceArray]":
        raise DeviceError(f"{self._device} takes no device arrays")

    def _repeatable(self, inputs: dict[str, Array]) -> AbstractContextManager[Callable[[], object]]:
        return nullcontext(lambda: self._run(inputs))

    def _checked(self, inputs: object) -> dict[str, Array]:
        return checked_inputs(inputs, self._signature.inputs, self._signature.optional)
