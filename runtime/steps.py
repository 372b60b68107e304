"""A manifest's steps, bound to the queue and the buffers of one execution context."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import count, groupby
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
    Launch,
    Loop,
    Manifest,
    ReadSize,
    Step,
)
from ..support.sizes import Dim
from .custom_calls import call
from .devices import Device
from .launching import BoundKernel, Launcher
from .memory import allocate, read
from .run_sizes import RunSizes
from .sharing import SharedKernel

Action = Callable[[], Any]
Timed = tuple[Launch, cl.Event, cl.Event | None]
"""With its event. A custom call has a marker after it instead, and one before."""


class BoundSteps:
    """`after_reading` is told the number of each size that has been read, counting from 1."""

    def __init__(
        self,
        device: Device,
        queue: cl.CommandQueue,
        manifest: Manifest,
        kernels: Mapping[str, SharedKernel],
        buffers: list[cl.Buffer],
        sizes: RunSizes,
        after_reading: Callable[[int], None],
        profiling: bool,
    ) -> None:
        self._device, self._queue, self._manifest = device, queue, manifest
        self._kernels, self._buffers = kernels, buffers
        self._sizes, self._after_reading, self._reads = sizes, after_reading, count(1)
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
        return read(self._queue, self._buffers[number], self._sizes.spec(number))

    def _bind_all(self, steps: Sequence[Step]) -> list[Action]:
        actions: list[Action] = []
        for only_if, run in groupby(steps, lambda x: x.only_if if isinstance(x, Launch) else None):
            if only_if is not None and self._events is None:
                kernels = [self._bound_kernel(cast(Launch, launch)) for launch in run]
                actions.append(Launcher(self._queue, kernels, self._sizes, only_if))
            elif only_if is not None:
                actions += (self._recorder(cast(Launch, launch)) for launch in run)
            else:
                actions += (self._bind(step) for step in run if not isinstance(step, Launch))
        return actions

    def _bind(self, step: Call | Copy | Branch | Loop | ReadSize) -> Action:
        """An action never holds its owner, so that dropping that frees the memory at once."""
        match step:
            case Call():
                operator = registered(step.operator)
                return partial(BoundSteps._call, proxy(self), step, operator)
            case ReadSize():
                return partial(BoundSteps._read_size, proxy(self), step, next(self._reads))
            case Copy():
                return partial(BoundSteps._copy, proxy(self), step)
            case Branch():
                branches = self._bind_all(step.on_true), self._bind_all(step.on_false)
                return partial(BoundSteps._branch, proxy(self), step, *branches)
            case Loop():
                return partial(BoundSteps._loop, proxy(self), step, self._bind_all(step.body))

    def _bound_kernel(self, launch: Launch, part: int | None = None) -> BoundKernel:
        built = self._kernels[launch.kernel]
        kernel = cl.Kernel(built.program, built.name)
        integers, buffers = launch_arguments(launch, part)
        open_arguments = {n: size for n, size in enumerate(integers) if isinstance(size, Dim)}
        for position, integer in enumerate(integers):
            if position not in open_arguments:
                kernel.set_arg(position, np.int32(integer))
        for position, number in enumerate(buffers, len(integers)):
            if number == COUNTERS:
                kernel.set_arg(position, self._counters)
            else:
                kernel.set_arg(position, self._buffers[number])
                self._arguments[number].append((kernel, position))
        described = self._manifest.kernels[launch.kernel]
        return BoundKernel(kernel, described.groups, described.group_size, open_arguments)

    @cached_property
    def _counters(self) -> cl.Buffer:
        zeros = np.zeros(counter_bytes(self._manifest), np.uint8)
        return allocate(self._device, zeros.nbytes, zeros)

    def _recorder(self, launch: Launch) -> Action:
        """A chain runs one part at a time, so that each gets its own times."""
        parts = dict[int | None, Launch](enumerate(launch.parts)) or {None: launch}
        bound = [(part, self._bound_kernel(launch, n)) for n, part in parts.items()]
        return partial(BoundSteps._record, proxy(self), launch, bound)

    def _record(self, launch: Launch, parts: list[tuple[Launch, BoundKernel]]) -> None:
        values = self._sizes.values
        for part, bound in parts * values(launch.repeats) if values(launch.only_if) else ():
            if items := bound.items_at(values):
                grid = (items,), (bound.group_size,)
                event = cl.enqueue_nd_range_kernel(self._queue, bound.kernel, *grid)
                cast(list[Timed], self._events).append((part, event, None))

    def _read_size(self, step: ReadSize, number: int) -> None:
        self._sizes.learn(step, int(self._read(step.count)))
        self._after_reading(number)

    def _call(self, step: Call, operator: CustomOperator) -> None:
        inputs, outputs = (
            [(self._buffers[n], self._sizes.spec(n)) for n in numbers]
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
        size = self._sizes.spec(step.target if step.source is None else step.source).nbytes
        if size and step.source is None:
            cl.enqueue_fill_buffer(self._queue, target, np.zeros(1, np.uint8), 0, size)
        elif size and step.source is not None:
            offset = size * self._iterations[-1] if step.into_row else 0
            source = self._buffers[step.source]
            cl.enqueue_copy(self._queue, target, source, byte_count=size, dst_offset=offset)

    def _branch(self, step: Branch, on_true: list[Action], on_false: list[Action]) -> None:
        self._perform(on_true if self._read(step.condition) else on_false)

    def _loop(self, step: Loop, body: list[Action]) -> None:
        limit = self._sizes.values(step.limit)
        for done in range(limit + 1):
            counter = self._buffers[step.counter]
            cl.enqueue_fill_buffer(self._queue, counter, np.array([done], np.int64), 0, 8)
            if step.condition is not None and not self._read(step.condition):
                return
            if done < limit:
                self._iterations.append(done)
                self._perform(body)
                self._iterations.pop()
        if step.fault:
            raise InputError(step.fault)
