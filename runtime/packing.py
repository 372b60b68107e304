"""Small arrays, side by side in one buffer, since a transfer costs more than copying them does."""

import ctypes
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import accumulate, compress
from typing import Literal

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, DType, TensorSpec
from ..support.errors import InputError
from ..support.manifest import Call, Copy, Manifest, walk
from ..support.sizes import highest, lowest
from ..support.sizes.spelling import as_tuple_function
from ..support.sizes.values import SizeValues
from .devices import Device
from .eventless import driver_function, refusal
from .memory import VECTOR_ALIGNMENT, aligned_array, allocate, over
from .scratch import PinnedBlock
from .transfers import is_apart_from_host

SLOT_BYTES = 4096
"""A larger array travels by itself."""
MOST_WIDENED_BYTES = 64 * 1024
"""Of all the inputs' slots, on a GPU, whose bus moves that many in less than a transfer's delay."""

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
        self._image: Array = (
            PinnedBlock(device, total).array
            if memory == "pinned"
            else aligned_array(TensorSpec((total,), DType.UINT8))
        )
        self._image.fill(0)
        self._whole = whole = (
            over(device, self._image) if self._is_coherent else allocate(device, total)
        )
        self.slots = {
            n: whole.get_sub_region(offset, sizes[n]) if offsets[1:] else whole
            for n, offset in self._offsets.items()
        }
        handles = ctypes.c_void_p(queue.int_ptr), ctypes.c_void_p(whole.int_ptr)
        span = ctypes.c_size_t(0), ctypes.c_size_t(total), ctypes.c_void_p(self._image.ctypes.data)
        self._arguments = *handles, 0, *span, 0, None, None
        self._write = driver_function("clEnqueueWriteBuffer", queue)
        self._read = driver_function("clEnqueueReadBuffer", queue)

    def view(self, number: int, spec: TensorSpec) -> Array:
        """Of a slot's image."""
        return np.ndarray(spec.shape, spec.dtype.numpy, self._image, self._offsets[number])

    def write(self) -> None:
        self._transfer(self._write, "write the inputs")

    def read(self) -> None:
        self._transfer(self._read, "read the outputs")

    def _transfer(self, function: Callable[..., int], action: str) -> None:
        if not self._is_coherent and (status := function(*self._arguments)):
            raise refusal(action, status)


class Packs:
    """An execution context's pack for each direction, which is made when it is first used.

    The table of sizes always goes with the inputs. The flags in which kernels report an index that
    is out of range always come back with the outputs.
    """

    def __init__(
        self, device: Device, queue: cl.CommandQueue, manifest: Manifest, outputs: Iterable[int]
    ) -> None:
        self._device, self._queue, self._described = device, queue, manifest.buffers
        self.memory: HostMemory = host_memory(queue, manifest)
        self._tables = [n for n, buffer in enumerate(manifest.buffers) if buffer.sizes]
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._input_slots = slot_sizes(manifest, manifest.inputs.values())
        self._output_slots = slot_sizes(manifest, outputs)
        self._slots = self._input_slots | self._output_slots
        self._rooms = as_tuple_function([manifest.buffers[n].spec.room for n in self._slots])
        self._table: Array | None = None

    @cached_property
    def inputs(self) -> Pack:
        return self._new_pack(self._tables, {n: self._slots[n] for n in self._input_slots})

    @cached_property
    def outputs(self) -> Pack:
        pack = self._new_pack(self._statuses, self._output_slots)
        if self._statuses:
            pack.write()  # zeros, in the queue, so that they surely come before any kernel
        return pack

    def widen(self, values: SizeValues) -> bool:
        """Whether it has replaced the inputs' pack, with one that has room for more of them."""
        if self.memory != "pinned":
            return False
        rooms = dict(zip(self._input_slots, self._rooms(values.symbols)))
        wider = {n: 1 << (x - 1).bit_length() for n, x in rooms.items() if x > self._slots[n]}
        if not wider or sum(wider.get(n, self._slots[n]) for n in rooms) > MOST_WIDENED_BYTES:
            return False
        self._slots |= wider
        self._table = None
        vars(self).pop("inputs", None)
        return True

    def fitting(self, values: SizeValues) -> tuple[int, ...]:
        """The inputs and outputs that have room in their slots."""
        fits = map(int.__le__, self._rooms(values.symbols), self._slots.values())
        return tuple(compress(self._slots, fits))

    def buffers(self, numbers: Iterable[int]) -> dict[int, cl.Buffer]:
        """For these, and for those that are always packed."""
        arriving = {*self._tables, *self._input_slots}
        return {
            n: (self.inputs if n in arriving else self.outputs).slots[n]
            for n in (*numbers, *self._tables, *self._statuses)
        }

    def send(self, table: Array, has_inputs: bool) -> None:
        """The last transfer of the inputs' pack must have ended."""
        if self._tables and table is not self._table:
            self._table, has_inputs = table, True
            for number in self._tables:
                self.inputs.view(number, self._described[number].spec)[...] = table
        if has_inputs:
            self.inputs.write()

    def fetch(self, has_outputs: bool) -> None:
        if has_outputs or self._statuses:
            self.outputs.read()

    def raise_faults(self) -> None:
        """Once what was fetched has come."""
        for faults, flags in self._flags:
            for fault in compress(faults, flags.tolist()):
                raise InputError(fault)

    def clear_faults(self) -> None:
        """Those that have not been fetched."""
        if self._statuses:
            self.outputs.write()

    @cached_property
    def _flags(self) -> list[tuple[tuple[str, ...], Array]]:
        described = ((n, self._described[n]) for n in self._statuses)
        return [(buffer.faults, self.outputs.view(n, buffer.spec)) for n, buffer in described]

    def _new_pack(self, always: list[int], slots: Mapping[int, int]) -> Pack:
        sizes = {n: self._described[n].spec.nbytes for n in always}
        return Pack(self._device, self._queue, {**sizes, **slots}, self.memory)
