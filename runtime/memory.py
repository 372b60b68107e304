"""Device memory, and arrays on their way in and out of it."""

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, TensorSpec, as_bytes
from ..support.errors import DeviceError
from .devices import Device
from .drivers import driver_errors


def allocate(device: Device, size: int, contents: Array | None = None) -> cl.Buffer:
    if size > (limit := device.handle.max_mem_alloc_size):
        raise DeviceError(f"the model needs a buffer of {size:,} bytes; {device} allows {limit:,}")
    with driver_errors(f"allocating {size:,} bytes on {device}"):
        if contents is None or not size:
            return cl.Buffer(device.context, cl.mem_flags.READ_WRITE, max(size, 1))
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(device.context, flags, hostbuf=as_bytes(contents))


def read(queue: cl.CommandQueue, buffer: cl.Buffer, spec: TensorSpec) -> Array:
    array = np.empty(spec.shape, spec.dtype.numpy)
    if array.size:
        cl.enqueue_copy(queue, as_bytes(array), buffer)
    return array
