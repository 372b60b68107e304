"""A manifest's steps, bound to the queue and the buffers of one execution context."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import groupby
from typing import Any, cast
from weakref import proxy

import numpy as np
import pyopencl as cl

from ..support.chains import COUNTERS, counter_bytes, launch_arguments
from ..support.custom_ops import CustomOperator, registered
from ..support.dtypes import Array
from ..support.errors import InputError
from ..support.manifest import (
    Branch,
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
from .memory import allocate, read
from .sharing import SharedKernel

Action = Callable[[], Any]
Timed = tuple[Launch, cl.Event, cl.Event | None]
"""With its event. A custom call has a marker after it instead, and one before."""


class BoundSteps:
    def __init__(
        self,
        device: Device,
        queue: cl.CommandQueue,
        manifest: Manifest,
        kernels: Mapping[str, SharedKernel],
        buffers: list[cl.Buffer],
        profiling: bool,
    ) -> None:
        self._device, self._queue, self._manifest = device, queue, manifest
        self._kernels, self._buffers = kernels, buffers
        self._iterations: list[int] = []
        self._events: list[Timed] | None = [] if profiling else None
        self._arguments: defaultdict[int, list[tuple[cl.Kernel, int]]] = defaultdict(list)
        self._actions = self._bind_all(manifest.steps)

    def enqueue(self) -> None:
        self._perform(self._actions)

    def profiled_run(self) -> list[tuple[Launch, int, int]]:
        events = self._events if self._events is not None else []
        events.clear()
        self.enqueue()
        self._queue.finish()
        return [
            (launch, before.profile.end if before else event.profile.start, event.profile.end)
            for launch, event, before in events
        ]

    def swap(self, buffers: Mapping[int, cl.Buffer]) -> dict[int, cl.Buffer]:
        """Puts other buffers in place of some, which it returns."""
        replaced = {number: self._buffers[number] for number in buffers}
        for number, buffer in buffers.items():
            self._buffers[number] = buffer
            for kernel, position in self._arguments[number]:
                kernel.set_arg(position, buffer)
        return replaced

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
        """An action never holds its owner, so that dropping that frees the memory at once."""
        match step:
            case Call():
                operator = registered(step.operator)
                return partial(BoundSteps._call, proxy(self), step, operator)
            case Copy():
                return partial(BoundSteps._copy, proxy(self), step)
            case Branch():
                branches = self._bind_all(step.on_true), self._bind_all(step.on_false)
                return partial(BoundSteps._branch, proxy(self), step, *branches)
            case Loop():
                return partial(BoundSteps._loop, proxy(self), step, self._bind_all(step.body))

    def _bound_kernel(self, launch: Launch, part: int | None = None) -> tuple[cl.Kernel, Kernel]:
        built = self._kernels[launch.kernel]
        kernel = cl.Kernel(built.program, built.name)
        integers, buffers = launch_arguments(launch, part)
        for position, integer in enumerate(integers):
            kernel.set_arg(position, np.int32(integer))
        for position, number in enumerate(buffers, len(integers)):
            if number == COUNTERS:
                kernel.set_arg(position, self._counters)
            else:
                kernel.set_arg(position, self._buffers[number])
                self._arguments[number].append((kernel, position))
        return kernel, self._manifest.kernels[launch.kernel]

    @cached_property
    def _counters(self) -> cl.Buffer:
        zeros = np.zeros(counter_bytes(self._manifest), np.uint8)
        return allocate(self._device, zeros.nbytes, zeros)

    def _recorders(self, launch: Launch) -> list[Action]:
        """A chain runs one part at a time, so that each gets its own times."""
        parts = dict[int | None, Launch](enumerate(launch.parts)) or {None: launch}
        return launch.repeats * [
            partial(BoundSteps._record, proxy(self), part, *self._bound_kernel(launch, n))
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
