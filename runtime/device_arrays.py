"""pyopencl's arrays, as inputs and outputs."""

from typing import Any, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from pyopencl.array import Array as DeviceArray
from pyopencl.tools import ImmediateAllocator, MemoryPool

from ..support.dtypes import TensorSpec, as_bytes
from ..support.errors import InputError
from .drivers import driver_errors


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
    """Outputs reuse the memory of dropped ones, since an allocation can outlast a whole run."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue, self._pool = queue, MemoryPool(ImmediateAllocator(queue))

    def new(self, spec: TensorSpec) -> DeviceArray:
        self._queue.finish()  # work on a dropped array may still be queued
        return DeviceArray(self._queue, spec.shape, spec.dtype.numpy, allocator=self._pool)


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
