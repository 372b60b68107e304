"""What one run at a time needs: a queue, bound kernels, and a way for arrays in and out."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, as_bytes
from ..support.errors import InputError
from ..support.inputs import is_device_array
from ..support.manifest import (
    Buffer,
    Launch,
    Manifest,
)
from .devices import Device
from .memory import SMALLEST_LENT, aligned_array, allocate, apart, lend
from .scratch import Scratch
from .sharing import SharedKernel, SharedWeights
from .steps import BoundSteps
from .transfers import PinnedTransfers, Transfers, pinned_bytes

if TYPE_CHECKING:
    from pyopencl.array import Array as DeviceArray

    from .device_arrays import ArrayPool


class ExecutionContext:
    """It holds scratch memory only during a run, or from `upload` until `download`."""

    def __init__(
        self,
        device: Device,
        manifest: Manifest,
        kernels: Mapping[str, SharedKernel],
        weights: Mapping[str, SharedWeights],
        profiling: bool = False,
    ) -> None:
        self._device, self._manifest = device, manifest
        self._weights = weights
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self._queue = cl.CommandQueue(device.context, properties=properties)
        self._scratch, self._placeholder = Scratch(device), allocate(device, 0)
        self._buffers = [self._create(buffer) for buffer in manifest.buffers]
        self._tenants = _block_tenants(manifest)
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._transfers = self._plain_transfers = Transfers(self._queue)
        self._pool: ArrayPool | None = None
        self._steps = BoundSteps(device, self._queue, manifest, kernels, self._buffers, profiling)

    def upload(self, inputs: Mapping[str, Any]) -> None:
        self._borrow(inputs)
        self._copy_inputs(inputs)

    def launch(self) -> None:
        self._steps.enqueue()

    def launch_and_wait(self) -> None:
        self.launch()
        self._queue.finish()

    def profiled_run(self) -> list[tuple[Launch, int, int]]:
        """With profiling: each launch, and its start and end in the device's nanoseconds."""
        return self._steps.profiled_run()

    def download(self) -> dict[str, Array]:
        outputs = self._manifest.outputs
        arrays = self._finish(list(outputs.values()))
        self._give_back()
        return dict(zip(outputs, arrays))

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """On a CPU, kernels read and write the caller's large arrays themselves."""
        manifest, arrays = self._manifest, dict[int, Array]()
        if self._device.kind == "cpu":
            arrays = {manifest.inputs[name]: array for name, array in apart(inputs).items()}
            arrays |= {n: aligned_array(manifest.buffers[n].spec) for n in self._large_outputs}
        lent = {n: x for n, array in arrays.items() if (x := lend(self._device, array)) is not None}
        self._borrow(inputs)
        own = self._steps.swap(lent)
        try:
            self._copy_inputs(inputs, skipped=lent)
            self.launch()
            outputs = self._download_beside(arrays, lent)
        except BaseException:
            self._queue.finish()  # kernels may still be writing into the arrays
            raise
        finally:
            self._steps.swap(own)
        self._give_back()
        return outputs

    def _download_beside(
        self, arrays: Mapping[int, Array], lent: Mapping[int, cl.Buffer]
    ) -> dict[str, Array]:
        manifest = self._manifest
        shared = [n for n in self._large_outputs if n in lent]
        # Reading a buffer into its own memory copies nothing, but makes the writes visible.
        reads = [
            cl.enqueue_copy(self._queue, as_bytes(arrays[n]), lent[n], is_blocking=False)
            for n in shared
        ]
        copied = [n for n in manifest.outputs.values() if n not in shared]
        copies = iter(self._finish(copied))
        for event in reads:
            event.wait()
        return {
            name: arrays[n] if n in shared else next(copies) for name, n in manifest.outputs.items()
        }

    @cached_property
    def _large_outputs(self) -> list[int]:
        """Those that kernels write, under one name only."""
        numbers, buffers = list(self._manifest.outputs.values()), self._manifest.buffers
        large = (n for n in numbers if buffers[n].spec.nbytes >= SMALLEST_LENT)
        return [n for n in large if buffers[n].offset is not None and numbers.count(n) == 1]

    def run_on_device(self, inputs: Mapping[str, Any]) -> "dict[str, DeviceArray]":
        """Kernels work on the caller's arrays themselves, wherever those are whole buffers."""
        from .device_arrays import ArrayPool, whole_buffer

        manifest, self._pool = self._manifest, self._pool or ArrayPool(self._device)
        lent = {
            manifest.inputs[name]: buffer
            for name, array in inputs.items()
            if is_device_array(array) and (buffer := whole_buffer(self._queue, name, array))
        }
        self._borrow(inputs)
        self._copy_inputs(inputs, skipped=lent)
        outputs = {
            name: self._pool.new(manifest.buffers[n].spec) for name, n in manifest.outputs.items()
        }
        for name, number in manifest.outputs.items():
            if manifest.buffers[number].offset is not None and outputs[name].size:
                lent[number] = cast(cl.Buffer, outputs[name].base_data)
        own = self._steps.swap(lent)
        self.launch()
        for name, number in manifest.outputs.items():
            target, size = cast(cl.Buffer, outputs[name].base_data), outputs[name].nbytes
            if size and target is not self._buffers[number]:
                cl.enqueue_copy(self._queue, target, self._buffers[number], byte_count=size)
        self._finish([])
        self._queue.finish()
        self._steps.swap(own)
        self._give_back()
        return outputs

    def _borrow(self, given: Container[str]) -> None:
        """Asks the pool for what this run needs, and binds the buffers that differ from before."""
        manifest, tenants, sizes = self._manifest, self._tenants, self._block_sizes
        changed: dict[int, cl.Buffer] = {}
        for name, digest in manifest.defaults.items():
            number, default = manifest.inputs[name], self._weights[digest].buffer
            if name in given:
                tenants = [*tenants, [number]]
                sizes = [*sizes, manifest.buffers[number].spec.nbytes]
            elif self._buffers[number] is not default:
                changed[number] = default  # no kernel writes to an input
        for numbers, buffer in zip(tenants, self._scratch.buffers(sizes)):
            if self._buffers[numbers[0]] is not buffer:
                changed |= dict.fromkeys(numbers, buffer)
        self._steps.swap(changed)
        if self._pinned_bytes:
            self._transfers = PinnedTransfers(self._queue, self._scratch.pinned(self._pinned_bytes))

    def _give_back(self) -> None:
        self._transfers = self._plain_transfers
        self._scratch.give_back()

    @cached_property
    def _block_sizes(self) -> list[int]:
        buffers = self._manifest.buffers
        return [max(buffers[n].spec.nbytes for n in numbers) for numbers in self._tenants]

    @cached_property
    def _pinned_bytes(self) -> int:
        manifest = self._manifest
        moved = *manifest.inputs.values(), *manifest.outputs.values(), *self._statuses
        return pinned_bytes(self._queue, sum(manifest.buffers[n].spec.nbytes for n in moved))

    def _copy_inputs(self, inputs: Mapping[str, Any], skipped: Container[int] = ()) -> None:
        for name, number in self._manifest.inputs.items():
            if name not in inputs or number in skipped or not inputs[name].size:
                continue
            if is_device_array(inputs[name]):
                from .device_arrays import copy_in

                copy_in(self._queue, self._buffers[number], name, inputs[name])
            else:
                self._transfers.write(self._buffers[number], inputs[name])

    def _finish(self, numbers: Sequence[int]) -> list[Array]:
        """Waits for the run, and reads these buffers, unless a kernel has reported a fault."""
        buffers = self._manifest.buffers
        wanted = [(self._buffers[n], buffers[n].spec) for n in (*self._statuses, *numbers)]
        arrays = self._transfers.read(wanted)
        if not any(array.size for array in arrays):  # then no read has waited for the kernels
            self._queue.finish()
        for number, flags in zip(self._statuses, arrays):
            for fault in compress(buffers[number].faults, flags):
                raise InputError(fault)
        return arrays[len(self._statuses) :]

    def _create(self, buffer: Buffer) -> cl.Buffer:
        if buffer.weights is not None:
            return self._weights[buffer.weights].buffer
        if buffer.faults:
            return allocate(self._device, size := buffer.spec.nbytes, np.zeros(size, np.uint8))
        return self._placeholder


def _block_tenants(manifest: Manifest) -> list[list[int]]:
    """For each block that every run needs, the buffers that take turns in it."""
    defaulted = {manifest.inputs[name] for name in manifest.defaults}
    in_arena, alone = defaultdict[int, list[int]](list), list[list[int]]()
    for number, buffer in enumerate(manifest.buffers):
        if buffer.weights or buffer.faults or number in defaulted or not buffer.spec.size:
            continue
        if buffer.offset is None:
            alone.append([number])
        else:
            in_arena[buffer.offset].append(number)
    return [*in_arena.values(), *alone]
