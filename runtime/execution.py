"""What one run at a time needs: a queue, an arena, and kernels with their arguments bound."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array
from ..support.errors import DeviceError, InputError
from ..support.manifest import Buffer, Manifest
from .devices import Device
from .drivers import driver_errors


def allocate(device: Device, size: int, contents: Array | None = None) -> cl.Buffer:
    if size > (limit := device.handle.max_mem_alloc_size):
        raise DeviceError(f"the model needs a buffer of {size:,} bytes; {device} allows {limit:,}")
    with driver_errors(f"allocating {size:,} bytes on {device}"):
        if contents is None or not size:
            return cl.Buffer(device.context, cl.mem_flags.READ_WRITE, max(size, 1))
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(device.context, flags, hostbuf=_bytes(contents))


class ExecutionContext:
    def __init__(
        self,
        device: Device,
        manifest: Manifest,
        program: cl.Program | None,
        weights: Mapping[str, cl.Buffer],
        profiling: bool = False,
    ) -> None:
        self._device, self._manifest, self._weights = device, manifest, weights
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self._queue = cl.CommandQueue(device.context, properties=properties)
        self._arena = allocate(device, manifest.arena_bytes)
        self._buffers = [self._create(buffer) for buffer in manifest.buffers]
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._holding_default: set[str] = set()
        self._launches: list[tuple[cl.Kernel, tuple[int], tuple[int]]] = []
        for launch in manifest.launches:
            assert program is not None
            kernel = cl.Kernel(program, launch.kernel)
            for position, number in enumerate(launch.buffers):
                kernel.set_arg(position, self._buffers[number])
            self._launches.append(
                (kernel, (launch.groups * launch.group_size,), (launch.group_size,))
            )

    def upload(self, inputs: Mapping[str, Array]) -> None:
        for name, number in self._manifest.inputs.items():
            if not (size := self._manifest.buffers[number].spec.nbytes):
                continue
            if name in inputs:
                cl.enqueue_copy(self._queue, self._buffers[number], _bytes(inputs[name]))
                self._holding_default.discard(name)
            elif name not in self._holding_default:
                default = self._weights[self._manifest.defaults[name]]
                cl.enqueue_copy(self._queue, self._buffers[number], default, byte_count=size)
                self._holding_default.add(name)

    def launch(self) -> list[cl.Event]:
        return [cl.enqueue_nd_range_kernel(self._queue, *launch) for launch in self._launches]

    def launch_and_wait(self) -> list[cl.Event]:
        events = self.launch()
        self._queue.finish()
        return events

    def download(self) -> dict[str, Array]:
        """The outputs, or the first fault that a kernel recorded."""
        for number in self._statuses:
            for fault, flag in zip(self._manifest.buffers[number].faults, self._read(number)):
                if flag:
                    raise InputError(fault)
        return {name: self._read(number) for name, number in self._manifest.outputs.items()}

    def _create(self, buffer: Buffer) -> cl.Buffer:
        size = buffer.spec.nbytes
        if buffer.weights is not None:
            return self._weights[buffer.weights]
        if buffer.offset is not None:
            return self._arena.get_sub_region(buffer.offset, size)
        return allocate(self._device, size, np.zeros(size, np.uint8) if buffer.faults else None)

    def _read(self, number: int) -> Array:
        spec = self._manifest.buffers[number].spec
        array = np.empty(spec.shape, spec.dtype.numpy)
        if array.size:
            cl.enqueue_copy(self._queue, _bytes(array), self._buffers[number])
        return array


def _bytes(array: Array) -> Array:
    """A view if the array is contiguous. The buffer protocol has no name for bfloat16."""
    return array.ravel().view(np.uint8)
