"""Inputs and outputs that are bound before a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...support.dtypes import Array, TensorSpec
from ...support.errors import InputError
from .values import OrtValue, value_at


class IOBinding:
    def __init__(self, session: object) -> None:
        self.inputs: dict[str, OrtValue] = {}
        self.outputs: dict[str, OrtValue | str] = {}
        """The memory that each goes into, or else the device that a new value is to name."""
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: Array) -> None:
        self.inputs[name] = OrtValue(np.asarray(arr_on_cpu))

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        self.inputs[name] = value_at(buffer_ptr, device_type, element_type, shape)

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.inputs[name] = ortvalue

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        if buffer_ptr is None:
            self.outputs[name] = device_type
        elif element_type is None or shape is None:
            raise InputError(f"output {name!r} has a buffer_ptr, and so needs a type and a shape")
        else:
            self.outputs[name] = value_at(buffer_ptr, device_type, element_type, shape)

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self.outputs[name] = ortvalue

    def synchronize_inputs(self) -> None:
        """A run copies its inputs itself."""

    def synchronize_outputs(self) -> None:
        """A run returns only when its outputs are there."""

    def clear_binding_inputs(self) -> None:
        self.inputs.clear()

    def clear_binding_outputs(self) -> None:
        self.outputs.clear()
        self._results = []

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Array]:
        return [result.numpy().copy() for result in self._results]

    def deliver(self, results: Sequence[Any]) -> None:
        """Takes a run's results, in the order in which the outputs were bound."""
        self._results = list(map(self._delivered, self.outputs, results))

    def _delivered(self, name: str, result: Any) -> OrtValue:
        if isinstance(target := self.outputs[name], str):
            return OrtValue(result, target)
        room, needed = TensorSpec.of(target.numpy()), TensorSpec.of(result)
        if room != needed:
            raise InputError(f"output {name!r} is {needed}, but was bound to {room}")
        target.numpy()[...] = result
        return target
