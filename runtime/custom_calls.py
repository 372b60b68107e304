"""Running users' operators, between a program's own kernels."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyopencl as cl

from ..support.custom_ops import CustomOperator
from ..support.dtypes import Array, DType, TensorSpec, as_bytes
from .devices import choose_device
from .memory import allocate, read
from .signals import keeping_signal_handlers

if TYPE_CHECKING:
    from pyopencl.array import Array as DeviceArray

Tensors = Sequence[tuple[cl.Buffer, TensorSpec]]


def call(
    operator: CustomOperator,
    attributes: str,
    queue: cl.CommandQueue,
    inputs: Tensors,
    outputs: Tensors,
) -> None:
    if operator.on_device is None:
        arrays = [read(queue, buffer, spec) for buffer, spec in inputs]
        results = operator.computed(arrays, attributes, [spec for _, spec in outputs])
        for (buffer, spec), result in zip(outputs, results):
            if spec.size:
                cl.enqueue_copy(
                    queue, buffer, as_bytes(result.astype(spec.dtype.numpy, copy=False))
                )
        return
    from pyopencl.array import Array as DeviceArray

    given, wanted = (
        [DeviceArray(queue, spec.shape, spec.dtype.numpy, data=buffer) for buffer, spec in tensors]
        for tensors in (inputs, outputs)
    )
    with operator.blamed("device function"):
        operator.on_device(queue, given, wanted, **json.loads(attributes))


@keeping_signal_handlers()
def on_default_device(
    operator: CustomOperator, arrays: Sequence[Array], attributes: str
) -> list[Array]:
    """For an operator that has no meaning on the host."""
    device = choose_device()
    inputs = [(allocate(device, x.nbytes, x), TensorSpec.of(x)) for x in arrays]
    specs = operator.result_specs([spec for _, spec in inputs], attributes)
    outputs = [(allocate(device, spec.nbytes), spec) for spec in specs]
    call(operator, attributes, device.queue, inputs, outputs)
    return [read(device.queue, *output) for output in outputs]


@dataclass(frozen=True)
class KernelCall:
    source: str
    name: str
    global_size: Callable[..., Sequence[int]] | None
    local_size: Sequence[int] | None

    def __call__(
        self,
        queue: cl.CommandQueue,
        inputs: "Sequence[DeviceArray]",
        outputs: "Sequence[DeviceArray]",
        /,
        **attributes: Any,
    ) -> None:
        numbers = ((name, x) for name, x in attributes.items() if isinstance(x, int | float))
        macros = (f"#define {name} ({_literal(x)})\n" for name, x in numbers if name.isidentifier())
        kernel = cl.Kernel(_built(queue.context, "".join(macros) + self.source), self.name)
        for position, array in enumerate((*inputs, *outputs)):
            kernel.set_arg(position, cast(cl.Buffer, array.base_data))
        specs = [TensorSpec(x.shape, DType.of(x.dtype)) for x in inputs]
        size = self.global_size(*specs, **attributes) if self.global_size else [outputs[0].size]
        if all(size):
            local = tuple(self.local_size) if self.local_size else None
            cl.enqueue_nd_range_kernel(queue, kernel, tuple(size), local)


def _literal(number: float) -> str:
    if isinstance(number, int):
        return str(int(number))
    return f"as_float({np.float32(number).view(np.uint32)}u)"


@lru_cache(maxsize=256)
@keeping_signal_handlers()
def _built(context: cl.Context, source: str) -> cl.Program:
    return cl.Program(context, source).build()
