"""What one run at a time needs: a queue, an arena, and kernels with their arguments bound."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import proxy

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, as_bytes
from ..support.errors import InputError
from ..support.inputs import is_device_array
from ..support.manifest import Branch, Buffer, Copy, Launch, Loop, Manifest, Step
from .devices import Device
from .memory import allocate, read
from .sharing import SharedKernel, SharedWeights

if TYPE_CHECKING:
    from pyopencl.array import Array as DeviceArray

Action = Callable[[], Any]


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
        self._arena = allocate(device, manifest.arena_bytes)
        self._buffers = [self._create(buffer) for buffer in manifest.buffers]
        self._statuses = [n for n, buffer in enumerate(manifest.buffers) if buffer.faults]
        self._holding_default: set[str] = set()
        self._iterations: list[int] = []
        self._events: list[tuple[Launch, cl.Event]] | None = [] if profiling else None
        self._actions = self._bind_all(manifest.steps)

    def upload(self, inputs: Mapping[str, Array]) -> None:
        for name, number in self._manifest.inputs.items():
            if not (size := self._manifest.buffers[number].spec.nbytes):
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
        return [(launch, event.profile.start, event.profile.end) for launch, event in events]

    def download(self) -> dict[str, Array]:
        self._raise_faults()
        return {name: self._read(number) for name, number in self._manifest.outputs.items()}

    def device_outputs(self) -> "dict[str, DeviceArray]":
        from .device_arrays import copy_out

        self._raise_faults()
        buffers, owner = self._manifest.buffers, self._device.queue
        outputs = {
            name: copy_out(self._queue, self._buffers[number], buffers[number].spec, owner)
            for name, number in self._manifest.outputs.items()
        }
        self._queue.finish()
        return outputs

    def _copy_in(self, name: str, array: Array, target: cl.Buffer) -> None:
        if is_device_array(array):
            from .device_arrays import copy_in

            copy_in(self._queue, target, name, array)
        else:
            cl.enqueue_copy(self._queue, target, as_bytes(array))

    def _raise_faults(self) -> None:
        for number in self._statuses:
            for fault, flag in zip(self._manifest.buffers[number].faults, self._read(number)):
                if flag:
                    raise InputError(fault)

    def _create(self, buffer: Buffer) -> cl.Buffer:
        size = buffer.spec.nbytes
        if buffer.weights is not None:
            return self._weights[buffer.weights].buffer
        if buffer.offset is not None and size:
            return self._arena.get_sub_region(buffer.offset, size)
        return allocate(self._device, size, np.zeros(size, np.uint8) if buffer.faults else None)

    def _read(self, number: int) -> Array:
        return read(self._queue, self._buffers[number], self._manifest.buffers[number].spec)

    def _bind_all(self, steps: Sequence[Step]) -> list[Action]:
        return [self._bind(step) for step in steps]

    def _bind(self, step: Step) -> Action:
        """An action never holds the context, so that dropping that frees its memory at once."""
        match step:
            case Launch():
                return self._bind_launch(step)
            case Copy():
                return partial(ExecutionContext._copy, proxy(self), step)
            case Branch():
                branches = self._bind_all(step.on_true), self._bind_all(step.on_false)
                return partial(ExecutionContext._branch, proxy(self), step, *branches)
            case Loop():
                return partial(ExecutionContext._loop, proxy(self), step, self._bind_all(step.body))

    def _bind_launch(self, launch: Launch) -> Action:
        built, sizes = self._kernels[launch.kernel], self._manifest.kernels[launch.kernel]
        kernel = cl.Kernel(built.program, built.name)
        for position, number in enumerate(launch.buffers):
            kernel.set_arg(position, self._buffers[number])
        grid = (sizes.groups * sizes.group_size,), (sizes.group_size,)
        enqueue = partial(cl.enqueue_nd_range_kernel, self._queue, kernel, *grid)
        events = self._events
        return enqueue if events is None else lambda: events.append((launch, enqueue()))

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
