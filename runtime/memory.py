"""Device memory, and arrays on their way in and out of it."""

from collections.abc import Mapping

import numpy as np
import pyopencl as cl

from ..support.blobs import PIECE_BYTES, Span
from ..support.dtypes import Array, TensorSpec, as_bytes
from .devices import Device
from .drivers import driver_errors
from .huge_pages import HUGE_PAGE_BYTES, prefer_huge_pages

VECTOR_ALIGNMENT = 128
SMALLEST_LENT = 64 * 1024


def allocate(device: Device, size: int, contents: Array | None = None) -> cl.Buffer:
    with driver_errors(f"allocating {size:,} bytes"):
        if device.kind == "cpu" and size >= HUGE_PAGE_BYTES:
            buffer = cl.Buffer(device.context, cl.mem_flags.READ_WRITE, size)
            prefer_huge_pages(device.queue, buffer)
            if contents is not None:
                cl.enqueue_copy(device.queue, buffer, as_bytes(contents))
            return buffer
        if contents is None or not size:
            return cl.Buffer(device.context, cl.mem_flags.READ_WRITE, max(size, 1))
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
        return cl.Buffer(device.context, flags, hostbuf=as_bytes(contents))


def upload(device: Device, source: Array | Span) -> cl.Buffer:
    """From a file it goes in pieces, so that the host never holds much of it."""
    if not isinstance(source, Span):
        return allocate(device, source.nbytes, source)
    if source.size <= PIECE_BYTES:
        return allocate(device, source.size, source.read())
    buffer = allocate(device, source.size)
    for offset, piece in source.pieces():
        cl.enqueue_copy(device.queue, buffer, piece, dst_offset=offset)
    device.queue.finish()  # runs use other queues
    return buffer


def read(queue: cl.CommandQueue, buffer: cl.Buffer, spec: TensorSpec) -> Array:
    array = np.empty(spec.shape, spec.dtype.numpy)
    if array.size:
        cl.enqueue_copy(queue, as_bytes(array), buffer)
    return array


def aligned_array(spec: TensorSpec) -> Array:
    raw = np.empty(spec.nbytes + VECTOR_ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % VECTOR_ALIGNMENT
    return raw[start : start + spec.nbytes].view(spec.dtype.numpy).reshape(spec.shape)


def apart(arrays: Mapping[str, Array]) -> dict[str, Array]:
    """Those that are worth lending, and overlap no other: OpenCL leaves that undefined."""
    found: dict[str, Array] = {}
    for name, array in arrays.items():
        if array.nbytes >= SMALLEST_LENT and not any(
            np.may_share_memory(array, other) for other in found.values()
        ):
            found[name] = array
    return found


def lend(device: Device, array: Array) -> cl.Buffer | None:
    """A buffer over the array's own memory, if that suits a CPU better than a copy does."""
    alignment = min(16 * array.itemsize, VECTOR_ALIGNMENT)
    fits = array.flags.c_contiguous and array.ctypes.data % alignment == 0
    if device.kind != "cpu" or array.nbytes < SMALLEST_LENT or not fits:
        return None
    return over(device, array)


def over(device: Device, array: Array) -> cl.Buffer:
    access = cl.mem_flags.READ_WRITE if array.flags.writeable else cl.mem_flags.READ_ONLY
    return cl.Buffer(device.context, access | cl.mem_flags.USE_HOST_PTR, hostbuf=as_bytes(array))
