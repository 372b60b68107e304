"""What one run at a time needs: a queue, an arena, and kernels with their arguments bound."""

from collections import defaultdict
from collections.abc import Callable, Container, Mapping, Sequence
from functools import cached_property, partial
from itertools import compress, groupby
from typing import TYPE_CHECKING, Any, cast
from weakref import proxy

import numpy as np
import pyopencl as cl

from ..support.custom_ops import CustomOperator, registered
from ..support.dtypes import Array, as_bytes
from ..support.errors import InputError
from ..support.inputs import is_device_array
from ..support.manifest import (
    CHAIN_COUNTERS,
    Branch,
    Buffer,
    Call,
    Copy,
    Kernel,
    Launch,
    Loop,
    Manifest,
    Step,
)
from .custom_calls import call
from .devices import Device
from .launching import Launcher
from .memory import SMALLEST_LENT, aligned_array, allocate, lend, read
from .sharing import SharedKernel, SharedWeights
from .transfers import Transfers, transfers_for

if TYPE_CHECKING:
    from pyopencl.array import Array as DeviceArray

    from .device_arrays import ArrayPool

Action = Callable[[], Any]
Timed = tuple[Launch, cl.Event, cl.Event | None]
"""With its event. A custom call has a marker after it instead, and one before."""


class ExecutionContext:
    def __init__(
        self,
        device: Device,
        manifest: Manifest,
        kernels: Mapping[str, SharedKernel],
        weights: Mapping[str, SharedWeights],
        profiling: bool = False,
    ) -> None:
        self._device, self._manifest = device, manifest
        self._kernels, self._weights = kernels, weights
        properties: Any = cl.command_queue_properties.PROFILING_ENABLE if profiling else 0
        self._queue = cl.CommandQueue(device.context, properties=properties)
        self._blocks = {start: allocate(device, size) for start, size in manifest.blocks.items()}
        self._buffers = [self._create(buffer) for buffer in manifest.buffers]
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._holding_default: set[str] = set()
        self._iterations: list[int] = []
        self._events: list[Timed] | None = [] if profiling else None
        self._arguments: defaultdict[int, list[tuple[cl.Kernel, int]]] = defaultdict(list)
        self._pool: ArrayPool | None = None
        self._actions = self._bind_all(manifest.steps)

    @cached_property
    def _transfers(self) -> Transfers:
        manifest = self._manifest
        moved = *manifest.inputs.values(), *manifest.outputs.values(), *self._statuses
        return transfers_for(self._queue, sum(manifest.buffers[n].spec.nbytes for n in moved))

    def upload(self, inputs: Mapping[str, Any], skipped: Container[int] = ()) -> None:
        for name, number in self._manifest.inputs.items():
            if number in skipped or not (size := self._manifest.buffers[number].spec.nbytes):
                continue
            if name in inputs:
                self._copy_in(name, inputs[name], self._buffers[number])
                self._holding_default.discard(name)
            elif name not in self._holding_default:
                default = self._weights[self._manifest.defaults[name]].buffer
                cl.enqueue_copy(self._queue, self._buffers[number], default, byte_count=size)
                self._holding_default.add(name)

    def launch(self) -> None:
        self._perform(self._actions)

    def launch_and_wait(self) -> None:
        self.launch()
        self._queue.finish()

    def profiled_run(self) -> list[tuple[Launch, int, int]]:
        """With profiling: each launch, and its start and end in the device's nanoseconds."""
        events = self._events if self._events is not None else []
        events.clear()
        self.launch_and_wait()
        return [
            (launch, before.profile.end if before else event.profile.start, event.profile.end)
            for launch, event, before in events
        ]

    def download(self) -> dict[str, Array]:
        outputs = self._manifest.outputs
        return dict(zip(outputs, self._finish(list(outputs.values()))))

    def run(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """On a CPU, kernels read and write the caller's large arrays themselves."""
        manifest, arrays = self._manifest, dict[int, Array]()
        if self._device.kind == "cpu":
            arrays = {manifest.inputs[name]: array for name, array in inputs.items()}
            arrays |= {n: aligned_array(manifest.buffers[n].spec) for n in self._large_outputs}
        lent = {n: x for n, array in arrays.items() if (x := lend(self._device, array)) is not None}
        own = self._swap(lent)
        self.upload(inputs, skipped=lent)
        self.launch()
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
        self._swap(own)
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

        manifest, self._pool = self._manifest, self._pool or ArrayPool(self._device.queue)
        lent = {
            manifest.inputs[name]: buffer
            for name, array in inputs.items()
            if is_device_array(array) and (buffer := whole_buffer(self._queue, name, array))
        }
        self.upload(inputs, skipped=lent)
        outputs = {
            name: self._pool.new(manifest.buffers[n].spec) for name, n in manifest.outputs.items()
        }
        for name, number in manifest.outputs.items():
            if manifest.buffers[number].offset is not None and outputs[name].size:
                lent[number] = cast(cl.Buffer, outputs[name].base_data)
        own = self._swap(lent)
        self.launch()
        for name, number in manifest.outputs.items():
            target, size = cast(cl.Buffer, outputs[name].base_data), outputs[name].nbytes
            if size and target is not self._buffers[number]:
                cl.enqueue_copy(self._queue, target, self._buffers[number], byte_count=size)
        self._finish([])
        self._queue.finish()
        self._swap(own)
        return outputs

    def _swap(self, buffers: Mapping[int, cl.Buffer]) -> dict[int, cl.Buffer]:
        """Puts other buffers in place of some, which it returns."""
        replaced = {number: self._buffers[number] for number in buffers}
        for number, buffer in buffers.items():
            self._buffers[number] = buffer
            for kernel, position in self._arguments[number]:
                kernel.set_arg(position, buffer)
        return replaced

    def _copy_in(self, name: str, array: Array, target: cl.Buffer) -> None:
        if is_device_array(array):
            from .device_arrays import copy_in

            copy_in(self._queue, target, name, array)
        else:
            self._transfers.write(target, array)

    def _finish(self, numbers: Sequence[int]) -> list[Array]:
        """Reads these buffers, unless a kernel has reported a fault."""
        buffers = self._manifest.buffers
        wanted = [(self._buffers[n], buffers[n].spec) for n in (*self._statuses, *numbers)]
        arrays = self._transfers.read(wanted)
        for number, flags in zip(self._statuses, arrays):
            for fault in compress(buffers[number].faults, flags):
                raise InputError(fault)
        return arrays[len(self._statuses) :]

    def _create(self, buffer: Buffer) -> cl.Buffer:
        size = buffer.spec.nbytes
        if buffer.weights is not None:
            return self._weights[buffer.weights].buffer
        if buffer.offset is not None and size:
            return self._blocks[buffer.offset]
        return allocate(self._device, size, np.zeros(size, np.uint8) if buffer.faults else None)

    def _read(self, number: int) -> Array:
        return read(self._queue, self._buffers[number], self._manifest.buffers[number].spec)

    def _bind_all(self, steps: Sequence[Step]) -> list[Action]:
        actions: list[Action] = []
        for are_launches, run in groupby(steps, lambda step: isinstance(step, Launch)):
            if are_launches and self._events is None:
                kernels = [self._bound_kernel(cast(Launch, launch)) for launch in run]
                actions.append(Launcher(self._queue, kernels))
            elif are_launches:
                actions += (x for launch in run for x in self._recorders(cast(Launch, launch)))
            else:
                actions += (self._bind(cast(Call | Copy | Branch | Loop, step)) for step in run)
        return actions

    def _bind(self, step: Call | Copy | Branch | Loop) -> Action:
        """An action never holds the context, so that dropping that frees its memory at once."""
        match step:
            case Call():
                operator = registered(step.operator)
                return partial(ExecutionContext._call, proxy(self), step, operator)
            case Copy():
                return partial(ExecutionContext._copy, proxy(self), step)
            case Branch():
                branches = self._bind_all(step.on_true), self._bind_all(step.on_false)
                return partial(ExecutionContext._branch, proxy(self), step, *branches)
            case Loop():
                return partial(ExecutionContext._loop, proxy(self), step, self._bind_all(step.body))

    def _bound_kernel(self, launch: Launch, part: int | None = None) -> tuple[cl.Kernel, Kernel]:
        built = self._kernels[launch.kernel]
        kernel, leading = cl.Kernel(built.program, built.name), list[Any]()
        if launch.parts:
            parts = (0, len(launch.parts), launch.repeats) if part is None else (part, part + 1, 1)
            leading = [*map(np.int32, parts), self._counters]
        for position, argument in enumerate(leading):
            kernel.set_arg(position, argument)
        for position, number in enumerate(launch.buffers, len(leading)):
            kernel.set_arg(position, self._buffers[number])
            self._arguments[number].append((kernel, position))
        return kernel, self._manifest.kernels[launch.kernel]

    @cached_property
    def _counters(self) -> cl.Buffer:
        workers = max(each.groups for each in self._manifest.kernels.values() if each.calls)
        zeros = np.zeros((workers + 2, CHAIN_COUNTERS), np.int32)
        return allocate(self._device, zeros.nbytes, zeros)

    def _recorders(self, launch: Launch) -> list[Action]:
        """A chain runs one part at a time, so that each gets its own times."""
        parts = dict[int | None, Launch](enumerate(launch.parts)) or {None: launch}
        return launch.repeats * [
            partial(ExecutionContext._record, proxy(self), part, *self._bound_kernel(launch, n))
            for n, part in parts.items()
        ]

    def _record(self, launch: Launch, kernel: cl.Kernel, sizes: Kernel) -> None:
        grid = (sizes.groups * sizes.group_size,), (sizes.group_size,)
        event = cl.enqueue_nd_range_kernel(self._queue, kernel, *grid)
        cast(list[Timed], self._events).append((launch, event, None))

    def _call(self, step: Call, operator: CustomOperator) -> None:
        inputs, outputs = (
            [(self._buffers[n], self._manifest.buffers[n].spec) for n in numbers]
            for numbers in (step.inputs, step.outputs)
        )
        before = None if self._events is None else cl.enqueue_marker(self._queue)
        call(operator, step.attributes, self._queue, inputs, outputs)
        if self._events is not None:
            launch = Launch(step.operator, step.inputs + step.outputs, step.nodes)
            self._events.append((launch, cl.enqueue_marker(self._queue), before))

    def _perform(self, actions: Sequence[Action]) -> None:
        for action in actions:
            action()

    def _copy(self, step: Copy) -> None:
        target = self._buffers[step.target]
        size = self._manifest.buffers[
            step.target if step.source is None else step.source
        ].spec.nbytes
        if size and step.source is None:
            cl.enqueue_fill_buffer(self._queue, target, np.zeros(1, np.uint8), 0, size)
        elif size and step.source is not None:
            offset = size * self._iterations[-1] if step.into_row else 0
            source = self._buffers[step.source]
            cl.enqueue_copy(self._queue, target, source, byte_count=size, dst_offset=offset)

    def _branch(self, step: Branch, on_true: list[Action], on_false: list[Action]) -> None:
        self._perform(on_true if self._read(step.condition) else on_false)

    def _loop(self, step: Loop, body: list[Action]) -> None:
        for done in range(step.limit + 1):
            counter = self._buffers[step.counter]
            cl.enqueue_fill_buffer(self._queue, counter, np.array([done], np.int64), 0, 8)
            if step.condition is not None and not self._read(step.condition):
                return
            if done < step.limit:
                self._iterations.append(done)
                self._perform(body)
                self._iterations.pop()
        if step.fault:
            raise InputError(step.fault)
