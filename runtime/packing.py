"""Small arrays, side by side in one buffer, since a transfer costs more than copying them does."""

import ctypes
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Literal

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, DType, TensorSpec
from ..support.manifest import Call, Copy, Manifest, walk
from ..support.sizes import highest, lowest
from .devices import Device
from .eventless import driver_function, refusal
from .memory import VECTOR_ALIGNMENT, aligned_array, allocate, over
from .scratch import PinnedBlock
from .transfers import is_apart_from_host

SLOT_BYTES = 4096
"""A larger array travels by itself."""

HostMemory = Literal["plain", "pinned", "coherent"]
"""A discrete GPU reaches pinned memory by itself. Kernels use coherent memory in place."""


def host_memory(queue: cl.CommandQueue, manifest: Manifest) -> HostMemory:
    """Chains already rely on a driver whose kernels are threads of this process."""
    if is_apart_from_host(queue):
        return "pinned"
    return "coherent" if "chains" in manifest.features else "plain"


def slot_sizes(manifest: Manifest, numbers: Iterable[int]) -> dict[int, int]:
    """For those of these buffers that may be small, and that only Clave's own kernels use."""
    excluded = set[int | None]()
    for step in walk(manifest.steps):
        if isinstance(step, Copy):
            excluded |= {step.source, step.target}
        elif isinstance(step, Call):
            excluded |= {*step.inputs, *step.outputs}
    sizes = {n: manifest.buffers[n].spec.nbytes for n in numbers if n not in excluded}
    return {
        number: int(min(highest(size), SLOT_BYTES))
        for number, size in sizes.items()
        if lowest(size) <= SLOT_BYTES and highest(size) > 0
    }


class Pack:
    """A slot for each of some buffers, and their image on the host.

    Transfers do not wait, so the queue must finish before the image is used again or dropped.
    In coherent memory the image is the buffer, and there are none.
    """

    def __init__(
        self, device: Device, queue: cl.CommandQueue, sizes: Mapping[int, int], memory: HostMemory
    ) -> None:
        alignment = max(device.handle.mem_base_addr_align // 8, VECTOR_ALIGNMENT)
        *offsets, total = accumulate((n + -n % alignment for n in sizes.values()), initial=0)
        self._offsets = dict(zip(sizes, offsets))
        self._is_coherent = memory == "coherent"
        self._image = (
            PinnedBlock(device, total).array
            if memory == "pinned"
            else aligned_array(TensorSpec((total,), DType.UINT8))
        )
        whole = over(device, self._image) if self._is_coherent else allocate(device, total)
        self._whole = whole
        self.slots = {
            n: whole.get_sub_region(offset, sizes[n]) if offsets[1:] else whole
            for n, offset in self._offsets.items()
        }
        handles = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(whole.int_ptr)
        span = ctypes.c_size_t(0), ctypes.c_size_t(total), ctypes.c_void_p(self._image.ctypes.data)
        self._arguments = *handles, 0, *span, 0, None, None

    def view(self, number: int, spec: TensorSpec) -> Array:
        """Of a slot's image."""
        return np.ndarray(spec.shape, spec.dtype.numpy, self._image, self._offsets[number])

    def write(self) -> None:
        self._transfer("clEnqueueWriteBuffer", "write the inputs")

    def read(self) -> None:
        self._transfer("clEnqueueReadBuffer", "read the outputs")

    def _transfer(self, function: str, action: str) -> None:
        if not self._is_coherent and (status := driver_function(function)(*self._arguments)):
            raise refusal(action, status)
