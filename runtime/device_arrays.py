"""pyopencl's arrays, as inputs and outputs."""

from collections.abc import Mapping
from functools import cache, lru_cache, partial
from typing import Any, TypeVar, cast
from weakref import finalize

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from pyopencl.array import Array as DeviceArray
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ..support.dtypes import TensorSpec, as_bytes
from ..support.errors import InputError
from ..support.inputs import is_device_array
from .devices import Device
from .drivers import driver_errors

MOST_KEPT = 2.25
"""Times the most bytes of outputs in use at once. It is room for two programs that take turns."""
REMEMBERED_SPECS = 1024

K = TypeVar("K")


def to_device(queue: cl.CommandQueue, values: npt.ArrayLike) -> DeviceArray:
    source = np.asarray(values)
    with driver_errors("copying an array to the device"):
        array = DeviceArray(queue, source.shape, source.dtype)
        if source.size:
            cl.enqueue_copy(queue, cast(cl.Buffer, array.base_data), as_bytes(source))
    return array


def whole_buffers(queue: cl.CommandQueue, inputs: Mapping[str, Any]) -> dict[str, cl.Buffer]:
    """The buffers that inputs start, once the work that the caller has queued on any is done."""
    arrays = {name: array for name, array in inputs.items() if is_device_array(array)}
    context = queue.context
    for name, array in arrays.items():
        if array.context != context:
            raise InputError(
                f"input {name!r} is in another OpenCL context: make it on `compiled.queue`"
            )
        if not array.flags.c_contiguous:
            raise InputError(f"input {name!r} is a device array that is not contiguous")
        if array.events:
            array.finish()
    for callers in {array.queue for array in arrays.values()} - {None}:
        callers.finish()
    return {
        name: cast(cl.Buffer, array.base_data)
        for name, array in arrays.items()
        if isinstance(array.base_data, cl.MemoryObjectHolder) and not array.offset
    }


def copy_in(queue: cl.CommandQueue, target: cl.Buffer, array: Any) -> None:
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

    def new(self, specs: Mapping[K, TensorSpec]) -> dict[K, DeviceArray]:
        if not specs:
            return {}
        self._queue.finish()  # work on a dropped array may still be queued
        arrays = {key: self._memory.new(spec) for key, spec in specs.items()}
        self._memory.trim()
        return arrays


class _OutputMemory:
    def __init__(self, queue: cl.CommandQueue) -> None:
        self.pool: Any = MemoryPool(ImmediateAllocator(queue))
        self._most_active = 0
        self._blank = lru_cache(REMEMBERED_SPECS)(partial(_blank, queue, self.pool))

    def new(self, spec: TensorSpec) -> DeviceArray:
        """After a pattern, since pyopencl is slow to work out an array's layout."""
        return self._blank(spec)._new_with_changes(data=None, offset=0)

    def trim(self) -> None:
        self._most_active = max(self._most_active, self.pool.active_bytes)
        if self.pool.managed_bytes > MOST_KEPT * self._most_active:
            self.pool.free_held()

    def free_unused(self) -> None:
        self._most_active = 0
        self.pool.free_held()


def _blank(queue: cl.CommandQueue, pool: Any, spec: TensorSpec) -> Any:
    """An array with a layout, but no memory."""
    array: Any = DeviceArray(queue, spec.shape, spec.dtype.numpy, allocator=pool)
    array.base_data = None
    return array


@cache
def _output_memory(device: Device) -> _OutputMemory:
    return _OutputMemory(device.queue)
