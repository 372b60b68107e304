"""pyopencl's arrays, as inputs and outputs."""

from functools import cache
from typing import Any, cast
from weakref import finalize

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from pyopencl.array import Array as DeviceArray
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ..support.dtypes import TensorSpec, as_bytes
from ..support.errors import InputError
from .devices import Device
from .drivers import driver_errors

MOST_KEPT = 2.25
"""Times the most bytes of outputs in use at once. It is room for two programs that take turns."""


def to_device(queue: cl.CommandQueue, values: npt.ArrayLike) -> DeviceArray:
    source = np.asarray(values)
    with driver_errors("copying an array to the device"):
        array = DeviceArray(queue, source.shape, source.dtype)
        if source.size:
            cl.enqueue_copy(queue, cast(cl.Buffer, array.base_data), as_bytes(source))
    return array


def whole_buffer(queue: cl.CommandQueue, name: str, array: Any) -> cl.Buffer | None:
    """The buffer that an input starts, once the work that the caller has queued on it is done."""
    _await(queue, name, array)
    is_whole = isinstance(array.base_data, cl.MemoryObjectHolder) and not array.offset
    return cast(cl.Buffer, array.base_data) if is_whole else None


def copy_in(queue: cl.CommandQueue, target: cl.Buffer, name: str, array: Any) -> None:
    _await(queue, name, array)
    cl.enqueue_copy(
        queue, target, array.base_data, byte_count=array.nbytes, src_offset=array.offset
    )


class ArrayPool:
    """Outputs reuse the memory of dropped ones, since an allocation can outlast a whole run.

    The programs on a device share that memory. It is freed when one of them is dropped, and when
    sizes that are no longer asked for have piled up.
    """

    def __init__(self, device: Device) -> None:
        self._queue, self._memory = device.queue, _output_memory(device)
        finalize(self, self._memory.free_unused).atexit = False

    def new(self, spec: TensorSpec) -> DeviceArray:
        self._queue.finish()  # work on a dropped array may still be queued
        array = DeviceArray(self._queue, spec.shape, spec.dtype.numpy, allocator=self._memory.pool)
        self._memory.trim()
        return array


class _OutputMemory:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.pool: Any = MemoryPool(ImmediateAllocator(queue))
        self._most_active = 0

    def trim(self) -> None:
        self._most_active = max(self._most_active, self.pool.active_bytes)
        if self.pool.managed_bytes > MOST_KEPT * self._most_active:
            self.pool.free_held()

    def free_unused(self) -> None:
        self._most_active = 0
        self.pool.free_held()


@cache
def _output_memory(device: Device) -> _OutputMemory:
    return _OutputMemory(device.queue)


def _await(queue: cl.CommandQueue, name: str, array: Any) -> None:
    if array.context != queue.context:
        raise InputError(
            f"input {name!r} is in another OpenCL context: make it on `compiled.queue`"
        )
    if not array.flags.c_contiguous:
        raise InputError(f"input {name!r} is a device array that is not contiguous")
    array.finish()
    if array.queue is not None:
        array.queue.finish()
