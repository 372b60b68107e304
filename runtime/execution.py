"""What one run at a time needs: a queue, bound kernels, and a way for arrays in and out."""

from collections.abc import Container, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import TYPE_CHECKING, Any, cast
from weakref import WeakKeyDictionary, proxy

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
from ..support.sizes.values import SizeValues
from .blocks import Tenants, blocks_by_stage
from .devices import Device
from .memory import SMALLEST_LENT, aligned_array, allocate, apart, lend
from .run_sizes import RunSizes
from .scratch import Scratch
from .sharing import SharedKernel, SharedWeights
from .steps import BoundSteps
from .transfers import MOST_PINNED_BYTES, PinnedTransfers, Transfers, is_apart_from_host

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
        self._sizes = RunSizes(device, self._queue, manifest)
        self._stages = blocks_by_stage(manifest)
        self._scratches = [Scratch(device) for _ in self._stages]
        self._placeholder = allocate(device, 0)
        self._layouts = WeakKeyDictionary[SizeValues, dict[int, list[int]]]()
        self._buffers = [self._create(buffer) for buffer in manifest.buffers]
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._transfers = self._plain_transfers = Transfers(self._queue)
        self._is_apart = is_apart_from_host(self._queue)
        self._pool: ArrayPool | None = None
        after_reading = partial(ExecutionContext._borrow_later, proxy(self))
        self._steps = BoundSteps(
            device,
            self._queue,
            manifest,
            kernels,
            self._buffers,
            self._sizes,
            after_reading,
            profiling,
        )

    def upload(self, inputs: Mapping[str, Any]) -> None:
        self._sizes.start(inputs)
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
        self._sizes.start(inputs)
        if self._device.kind == "cpu":
            arrays = {manifest.inputs[name]: array for name, array in apart(inputs).items()}
            specs = ((n, self._sizes.spec(n)) for n in self._lendable_outputs)
            arrays |= {n: aligned_array(x) for n, x in specs if x.nbytes >= SMALLEST_LENT}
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
        shared = [n for n in self._lendable_outputs if n in lent]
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
    def _lendable_outputs(self) -> list[int]:
        """Those that kernels write, under one name only, and whose size is known from the start."""
        numbers, buffers = list(self._manifest.outputs.values()), self._manifest.buffers
        known = {n for tenants in self._stages[0] for n in tenants.numbers}
        written = (n for n in numbers if buffers[n].offset is not None)
        return [n for n in written if n in known and numbers.count(n) == 1]

    def run_on_device(self, inputs: Mapping[str, Any]) -> "dict[str, DeviceArray]":
        """Kernels work on the caller's arrays themselves, wherever those are whole buffers."""
        from .device_arrays import ArrayPool, whole_buffer

        manifest, self._pool = self._manifest, self._pool or ArrayPool(self._device)
        lent = {
            manifest.inputs[name]: buffer
            for name, array in inputs.items()
            if is_device_array(array) and (buffer := whole_buffer(self._queue, name, array))
        }
        self._sizes.start(inputs)
        self._borrow(inputs)
        self._copy_inputs(inputs, skipped=lent)
        direct = {n: self._pool.new(self._sizes.spec(n)) for n in self._lendable_outputs}
        lent |= {n: cast(cl.Buffer, array.base_data) for n, array in direct.items() if array.size}
        own = self._steps.swap(lent)
        self.launch()
        outputs: dict[str, DeviceArray] = {}
        for name, n in manifest.outputs.items():
            array = outputs[name] = (
                direct[n] if n in direct else self._pool.new(self._sizes.spec(n))
            )
            if n not in direct and (size := array.nbytes):
                target = cast(cl.Buffer, array.base_data)
                cl.enqueue_copy(self._queue, target, self._buffers[n], byte_count=size)
        self._finish([])
        self._queue.finish()
        self._steps.swap(own)
        self._give_back()
        return outputs

    def _borrow(self, given: Container[str]) -> None:
        """Asks the pool for what this run needs from its start."""
        manifest, blocks, sizes = self._manifest, self._stages[0], self._block_sizes(0)
        for name, digest in manifest.defaults.items():
            number, default = manifest.inputs[name], self._weights[digest].buffer
            if name in given:
                blocks = [*blocks, Tenants.of(manifest, [number])]
                sizes = [*sizes, manifest.buffers[number].spec.nbytes]
            elif self._buffers[number] is not default:
                self._steps.swap({number: default})  # no kernel writes to an input
        self._bind(blocks, self._scratches[0].buffers(sizes))
        self._pin(0, [*manifest.inputs.values()])

    def _borrow_later(self, stage: int) -> None:
        """For the buffers that waited on a size. Each stage has a workspace of its own."""
        if blocks := self._stages[stage]:
            self._bind(blocks, self._scratches[stage].buffers(self._block_sizes(stage)))
        self._pin(stage, [])

    def _bind(self, blocks: Sequence[Tenants], buffers: Sequence[cl.Buffer]) -> None:
        for tenants, buffer in zip(blocks, buffers):
            if self._buffers[tenants.numbers[0]] is not buffer:
                self._steps.swap(dict.fromkeys(tenants.numbers, buffer))

    def _pin(self, stage: int, inputs: list[int]) -> None:
        """Takes pinned memory for the inputs and, once all sizes are known, for the outputs."""
        is_last = stage == len(self._stages) - 1
        moved = [*inputs, *self._manifest.outputs.values(), *self._statuses] if is_last else inputs
        if moved and self._is_apart:
            size = sum(self._sizes.spec(n).nbytes for n in moved)
            self._transfers = (
                PinnedTransfers(self._queue, self._scratches[stage].pinned(size))
                if 0 < size <= MOST_PINNED_BYTES
                else self._plain_transfers
            )

    def _give_back(self) -> None:
        self._transfers = self._plain_transfers
        for scratch in self._scratches:
            scratch.give_back()

    def _block_sizes(self, stage: int) -> list[int]:
        known = self._layouts.setdefault(self._sizes.values, {})
        if stage not in known:
            known[stage] = [max(map(self._sizes.room, each.specs)) for each in self._stages[stage]]
        return known[stage]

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
        wanted = [(self._buffers[n], self._sizes.spec(n)) for n in (*self._statuses, *numbers)]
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
        if buffer.sizes:
            return self._sizes.table
        if buffer.faults:
            return allocate(self._device, size := buffer.spec.nbytes, np.zeros(size, np.uint8))
        return self._placeholder
