"""pyopencl's arrays, as inputs and outputs."""

from typing import Any, cast

import numpy as np
import numpy.typing as npt
import pyopencl as cl
from pyopencl.array import Array as DeviceArray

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


def copy_in(queue: cl.CommandQueue, target: cl.Buffer, name: str, array: Any) -> None:
    """Waits first for the work that the caller has queued on the array."""
    if array.context != queue.context:
        raise InputError(
            f"input {name!r} is in another OpenCL context: make it on `compiled.queue`"
        )
    if not array.flags.c_contiguous:
        raise InputError(f"input {name!r} is a device array that is not contiguous")
    array.finish()
    if array.queue is not None:
        array.queue.finish()
    cl.enqueue_copy(
        queue, target, array.base_data, byte_count=array.nbytes, src_offset=array.offset
    )


def copy_out(
    queue: cl.CommandQueue, source: cl.Buffer, spec: TensorSpec, owner: cl.CommandQueue
) -> DeviceArray:
    """A new array for the queue `owner`, which is filled once `queue` has finished."""
    array = DeviceArray(owner, spec.shape, spec.dtype.numpy)
    if spec.size:
        cl.enqueue_copy(queue, cast(cl.Buffer, array.base_data), source, byte_count=spec.nbytes)
    return array
