"""What one run at a time needs: a queue, bound kernels, and a way for arrays in and out."""

from collections.abc import Container, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, cast
from weakref import proxy

import pyopencl as cl

from ..support.dtypes import Array, as_bytes
from ..support.inputs import is_device_array
from ..support.manifest import Launch, Manifest
from ..support.sizes.values import SizeValues
from .blocks import blocks_by_stage
from .devices import Device
from .memory import SMALLEST_LENT, aligned_array, allocate, apart, lend
from .packing import Packs
from .placement import FirstPlacement, Layout, Placement, Placements, lendable_outputs
from .run_sizes import RunSizes
from .scratch import Scratch
from .sharing import SharedKernel, SharedWeights
from .steps import BoundSteps
from .transfers import MOST_PINNED_BYTES, PinnedTransfers, Transfers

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
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self._queue = cl.CommandQueue(device.context, properties=properties)
        stages, self._sizes = blocks_by_stage(manifest), RunSizes(manifest)
        self._packs = Packs(device, self._queue, manifest, lendable_outputs(manifest, stages[0]))
        self._placements = Placements(manifest, weights, stages, self._sizes, self._packs)
        self._placement = FirstPlacement(Layout((), {}), [])
        self._placed_for: tuple[SizeValues, bool] | None = None
        self._scratches = [Scratch(device) for _ in stages]
        self._bound: dict[int, tuple[Layout, Sequence[cl.Buffer]]] = {}
        self._placeholder = allocate(device, 0)
        self._buffers = [
            self._placeholder if buffer.weights is None else weights[buffer.weights].buffer
            for buffer in manifest.buffers
        ]
        self._transfers = self._plain_transfers = Transfers(self._queue)
        self._pool: ArrayPool | None = None
        self._unwanted: Container[str] = ()
        """Outputs that may stay on the device."""
        after_reading = partial(ExecutionContext._enter_stage, proxy(self))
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
        self._start(inputs, packing=False)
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
        outputs = self._outputs({})
        self._give_back()
        return outputs

    def run(
        self, inputs: Mapping[str, Array], symbols: Mapping[str, int] | None = None
    ) -> dict[str, Array]:
        placement = self._start(inputs, packing=True, symbols=symbols)
        try:
            if placement.largest_loose >= SMALLEST_LENT and self._device.kind == "cpu":
                outputs = self._run_in_place(inputs)
            else:
                self._copy_inputs(inputs)
                self._steps.enqueue()
                outputs = self._outputs({})
        except BaseException:
            self._queue.finish()  # the device may still be using the packs
            raise
        self._give_back()
        return outputs

    def _run_in_place(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """On a CPU, kernels read and write the caller's large arrays themselves."""
        lendable = self._placement.lendable_outputs
        arrays = {self._manifest.inputs[name]: array for name, array in apart(inputs).items()}
        arrays |= {n: aligned_array(x) for n, x in lendable.items() if x.nbytes >= SMALLEST_LENT}
        lent = {n: x for n, array in arrays.items() if (x := lend(self._device, array)) is not None}
        own = self._steps.swap(lent)
        try:
            self._copy_inputs(inputs, skipped=lent)
            self.launch()
            written = {n: arrays[n] for n in lendable if n in lent}
            # Reading a buffer into its own memory copies nothing, but makes the writes visible.
            _pending = [
                cl.enqueue_copy(self._queue, as_bytes(array), lent[n], is_blocking=False)
                for n, array in written.items()
            ]
            return self._outputs(written)
        finally:
            self._queue.finish()  # after an error, kernels may still be writing into the arrays
            self._steps.swap(own)

    def run_on_device(self, inputs: Mapping[str, Any]) -> "dict[str, DeviceArray]":
        """Kernels work on the caller's arrays themselves, wherever those are whole buffers."""
        from .device_arrays import ArrayPool, whole_buffers

        manifest, pool = self._manifest, self._pool or ArrayPool(self._device)
        whole, self._pool = whole_buffers(self._queue, inputs), pool
        lent = {manifest.inputs[name]: buffer for name, buffer in whole.items()}
        placement = self._start(inputs, packing=False)
        self._copy_inputs(inputs, skipped=lent)
        direct = pool.new(placement.lendable_outputs)
        lent |= {n: cast(cl.Buffer, array.base_data) for n, array in direct.items() if array.size}
        own = self._steps.swap(lent)
        self.launch()
        copied = {name: n for name, n in manifest.outputs.items() if n not in direct}
        copies = pool.new({name: self._sizes.spec(n) for name, n in copied.items()})
        for name, array in copies.items():
            if size := array.nbytes:
                target, source = cast(cl.Buffer, array.base_data), self._buffers[copied[name]]
                cl.enqueue_copy(self._queue, target, source, byte_count=size)
        self._finish(())
        self._steps.swap(own)
        self._give_back()
        return {x: direct[n] if n in direct else copies[x] for x, n in manifest.outputs.items()}

    def _start(
        self, inputs: Mapping[str, Any], packing: bool, symbols: Mapping[str, int] | None = None
    ) -> FirstPlacement:
        self._sizes.start(inputs, symbols)
        if self._manifest.defaults or self._placed_for != (self._sizes.values, packing):
            self._placement = self._placements.first(inputs, packing)
            self._placed_for = self._sizes.values, packing
        self._borrow(0, self._placement)
        return self._placement

    def _enter_stage(self, stage: int) -> None:
        self._packs.send(self._sizes.table, has_inputs=False)
        self._borrow(stage, self._placements.later(stage))

    def _borrow(self, stage: int, placement: Placement) -> None:
        """Asks the pool for a stage's memory. Each has a workspace of its own."""
        layout, sizes = placement.layout, placement.block_sizes
        blocks = self._scratches[stage].buffers(sizes) if sizes else ()
        bound = self._bound.get(stage)
        if not (bound and bound[0] is layout and bound[1] is blocks):
            wanted = {n: block for numbers, block in zip(layout.blocks, blocks) for n in numbers}
            wanted |= layout.fixed
            self._steps.swap({n: x for n, x in wanted.items() if self._buffers[n] is not x})
            self._bound[stage] = layout, blocks
        if self._packs.memory == "pinned":
            self._pin(stage)

    def _pin(self, stage: int) -> None:
        """Takes pinned memory for the inputs and, once all sizes are known, for the outputs."""
        moved = [*self._placement.loose_inputs.values()] if stage == 0 else []
        if stage == len(self._scratches) - 1:
            moved += self._loose_outputs().values()
        if moved:
            size = sum(self._sizes.spec(n).nbytes for n in moved)
            self._transfers = (
                PinnedTransfers(self._queue, self._scratches[stage].pinned(size))
                if 0 < size <= MOST_PINNED_BYTES
                else self._plain_transfers
            )

    def _loose_outputs(self) -> dict[str, int]:
        loose, unwanted = self._placement.loose_outputs, self._unwanted
        return {x: n for x, n in loose.items() if x not in unwanted} if unwanted else loose

    def _give_back(self) -> None:
        self._transfers = self._plain_transfers
        for scratch in self._scratches:
            scratch.give_back()

    def _copy_inputs(self, inputs: Mapping[str, Any], skipped: Container[int] = ()) -> None:
        for name, view in self._placement.packed_inputs.items():
            view[...] = inputs[name]
        self._packs.send(self._sizes.table, bool(self._placement.packed_inputs))
        for name, number in self._placement.loose_inputs.items():
            if number in skipped or not inputs[name].size:
                continue
            if is_device_array(inputs[name]):
                from .device_arrays import copy_in

                copy_in(self._queue, self._buffers[number], inputs[name])
            else:
                self._transfers.write(self._buffers[number], inputs[name])

    def _outputs(self, written: Mapping[int, Array]) -> dict[str, Array]:
        """Ends the run. Those that are `written` in the caller's memory need no reading."""
        packed, loose = self._placement.packed_outputs, self._loose_outputs()
        if not loose:
            self._finish(())
            return {name: view.copy() for name, view in packed.items()}
        unread = {name: n for name, n in loose.items() if n not in written}
        found = dict(zip(unread, self._finish([*unread.values()])))
        found |= {name: view.copy() for name, view in packed.items()}
        found |= {name: written[n] for name, n in loose.items() if n in written}
        return {name: found[name] for name in self._manifest.outputs if name in found}

    def _finish(self, numbers: Sequence[int]) -> list[Array]:
        """Waits for the run, and reads these buffers, unless a kernel has reported a fault."""
        self._packs.fetch(bool(self._placement.packed_outputs))
        arrays = self._transfers.read([(self._buffers[n], self._sizes.spec(n)) for n in numbers])
        self._packs.raise_faults()
        return arrays
