"""Custom operators whose functions are written in C."""

import json
from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ....support.dtypes import Array, TensorSpec
from ....support.errors import InputError
from ... import custom_ops
from .. import handles
from ..handles import ffi
from .arguments import Argument, Shape


def register_op(
    name: str,
    output_count: int,
    shape: Any,
    compute: Any,
    on_device: int,
    user: Any,
    onnx_domain: str = "",
    onnx_type: str | None = None,
) -> None:
    if ffi.NULL in (shape, compute) or not output_count:
        raise InputError("a custom operator needs both functions, and an output")
    own = _Functions(output_count, shape, compute, user)
    custom_ops.register_op(
        name,
        own.specs,
        None if on_device else own.on_host,
        device_compute=own.on_device if on_device else None,
        onnx=None if onnx_type is None else (onnx_domain, onnx_type),
    )


@dataclass(frozen=True)
class _Functions:
    output_count: int
    shape: Any
    compute: Any
    user: Any

    def specs(self, /, *inputs: TensorSpec, **attributes: Any) -> list[TensorSpec]:
        # A function in C can give only fixed lengths, so it needs those of its inputs.
        inputs = tuple(spec.with_shape([*map(int, spec.shape)]) for spec in inputs)
        outputs = ffi.new("clave_shape[]", self.output_count)
        with _lent("clave_shape", map(Shape.of, inputs)) as given:
            try:
                self._call(self.shape, attributes, len(inputs), given, outputs)
                return [handles.entry("clave_shape", each).value.spec for each in outputs]
            finally:
                for each in outputs:
                    handles.discard(each)

    def on_host(self, /, *inputs: Array, **attributes: Any) -> list[Array]:
        specs = self.specs(*map(TensorSpec.of, inputs), **attributes)
        outputs = [np.zeros(spec.shape, spec.dtype.numpy) for spec in specs]
        self._compute(0, [np.array(x, order="C") for x in inputs], outputs, attributes)
        return outputs

    def on_device(
        self, queue: Any, inputs: list[Any], outputs: list[Any], /, **attributes: Any
    ) -> None:
        self._compute(queue.int_ptr, inputs, outputs, attributes)

    def _compute(
        self, queue: int, inputs: Sequence[Any], outputs: Sequence[Any], attributes: Any
    ) -> None:
        with (
            _lent("clave_argument", map(Argument.of, inputs)) as given,
            _lent("clave_argument", map(Argument.of, outputs)) as wanted,
        ):
            self._call(
                self.compute, attributes, ffi.cast("void *", queue), len(inputs), given, wanted
            )

    def _call(self, function: Any, attributes: Any, *arguments: Any) -> None:
        handles.errors["set"](b"")
        if status := function(self.user, json.dumps(attributes).encode(), *arguments):
            message = ffi.string(handles.errors["last"]()).decode(errors="replace")
            raise InputError(message or f"it gave the status {status}")


@contextmanager
def _lent(kind: str, values: Iterable[object]) -> Generator[list[Any]]:
    lent = [handles.create(kind, value) for value in values]
    try:
        yield lent
    finally:
        for handle in lent:
            handles.discard(handle)
