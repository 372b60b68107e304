"""A state whose caches stay on the device, and grow in place."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext

import numpy.typing as npt
import pyopencl as cl

from ..support.dtypes import Array
from ..support.manifest import Buffer, Launch, Manifest
from ..support.sizes import Size
from ..support.sizes.values import SizeValues
from .devices import Device
from .forking import require_own_driver
from .memory import allocate
from .sharing import SharedKernel, SharedWeights
from .signals import keeping_signal_handlers
from .state import PlannedStep, State
from .stepping import SteppingContext

FEWEST_ROWS = 256
GROWTH = 1.5


class DeviceState(State):
    """To its execution context, the caches and the constants are weights."""

    def __init__(
        self,
        device: Device,
        manifest: Manifest,
        kernels: Mapping[str, SharedKernel],
        weights: Mapping[str, SharedWeights],
        constants: Mapping[str, npt.ArrayLike],
        reporting: Callable[[str], AbstractContextManager[None]],
    ) -> None:
        super().__init__(manifest.signature, constants)
        self._device, self._kernels, self._reporting = device, kernels, reporting
        self._caches = {x.buffer: manifest.buffers[x.buffer].spec for x in manifest.caches}
        self._room = dict.fromkeys((spec.nbytes for spec in self._caches.values()), 0)
        """For each open size of cache, the bytes that such a one has."""
        with reporting("preparing a state"):
            own = {manifest.inputs[name]: x for name, x in self._constants.items()}
            self._own = {n: allocate(device, x.nbytes, x) for n, x in own.items()}
            self._own |= dict.fromkeys(self._caches, allocate(device, 0))
        self._constants, self._weights = {}, weights
        self._manifest = _stepping(manifest, self._own.keys())
        self._context: SteppingContext | None = None

    def _advance(self, step: PlannedStep, feedback: Mapping[str, str]) -> dict[str, Array]:
        """A context that a step leaves by an error is dropped, but the caches are not."""
        require_own_driver()
        context, self._context = self._context, None
        # A driver may generate code at a kernel's first launch.
        with self._reporting("running"), nullcontext() if context else keeping_signal_handlers():
            context = context or self._new_context()
            context.expect(step)
            for size in self._outgrown(step.sizes):
                self._grow(context, size, step.sizes)
            guess = self._guess(step, feedback) if feedback and context.can_run_ahead else None
            has_room = guess and not self._outgrown(guess.sizes)
            outputs = context.step(step, guess if has_room else None, feedback)
        self._context = context
        return outputs

    def _outgrown(self, sizes: SizeValues) -> list[Size]:
        return [size for size, room in self._room.items() if sizes(size) > room]

    def _new_context(self) -> SteppingContext:
        own = {_key(number): SharedWeights(buffer) for number, buffer in self._own.items()}
        return SteppingContext(
            self._device, self._manifest, self._kernels, {**self._weights, **own}
        )

    def _grow(self, context: SteppingContext, size: Size, sizes: SizeValues) -> None:
        """One cache at a time, so that the old and the new are never both held in full."""
        rows, queue = sizes(self._total), self._device.queue
        row_bytes = sizes(size) // rows
        room = row_bytes * max(int(rows * GROWTH), FEWEST_ROWS)
        for number in (number for number, spec in self._caches.items() if spec.nbytes == size):
            larger = allocate(self._device, room)
            if kept := row_bytes * self.length:
                cl.enqueue_copy(queue, larger, self._own[number], byte_count=kept).wait()
            self._own[number] = larger
            context.replace_weights(number, larger)
        self._room[size] = room


def _key(number: int) -> str:
    return f"state {number}"


def _stepping(manifest: Manifest, own: Collection[int]) -> Manifest:
    """Without the pasts and the presents, and the launches that copy them."""
    copied, buffers = manifest.copied_buffers, list(manifest.buffers)
    for number in copied:
        buffers[number] = Buffer(buffers[number].spec.with_shape([0]))
    for number in own:
        buffers[number] = Buffer(buffers[number].spec, weights=_key(number))
    inputs = {name: n for name, n in manifest.inputs.items() if n not in copied and n not in own}
    return dataclasses.replace(
        manifest,
        buffers=tuple(buffers),
        steps=tuple(
            step
            for step in manifest.steps
            if not isinstance(step, Launch) or copied.isdisjoint(step.buffers)
        ),
        inputs=inputs,
        outputs={name: n for name, n in manifest.outputs.items() if n not in copied},
        defaults={name: digest for name, digest in manifest.defaults.items() if name in inputs},
        caches=(),
    )
