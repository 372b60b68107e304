"""The execution context of a state, which can keep a GPU a step ahead of the host.

    queue:  write n, launch n, read n,  write n + 1, copy n's output to its input, launch n + 1
    host:                      enqueues all that while n runs, and then waits only for read n

If the next step is the one that was guessed, it is already running when it is asked for.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import pyopencl as cl

from ..support.dtypes import Array
from ..support.errors import Error
from ..support.manifest import Launch
from .execution import ExecutionContext
from .forking import require_own_driver
from .state import PlannedStep


class SteppingContext(ExecutionContext):
    _ahead: PlannedStep | None = None
    """Launched, but not yet asked for."""
    _inputs_sent: cl.Event

    def __del__(self) -> None:
        if self._ahead:  # the device may still be using the packs
            with suppress(Error, cl.Error):
                require_own_driver()
                self._queue.finish()

    @cached_property
    def can_run_ahead(self) -> bool:
        """A CPU has no time to spare, and any step but a launch makes the host wait."""
        only_launches = all(isinstance(step, Launch) for step in self._manifest.steps)
        return self._packs.memory == "pinned" and only_launches

    def replace_weights(self, number: int, buffer: cl.Buffer) -> None:
        self._steps.swap({number: buffer})

    def expect(self, step: PlannedStep) -> None:
        """Waits out a wrong guess. The rows that it has added lie past the end of the caches."""
        if self._ahead and not self._ahead.equals(step):
            self._ahead = None
            self._packs.clear_faults()
            self._queue.finish()

    def step(
        self, step: PlannedStep, guess: PlannedStep | None, feedback: Mapping[str, str]
    ) -> dict[str, Array]:
        """Each input of the `guess` that is in `feedback` is to be an output of this step."""
        self._unwanted, ahead, self._ahead = step.unwanted, self._ahead, None
        if not ahead and not guess:
            return self.run(step.inputs, step.sizes.symbols)
        try:
            if not ahead:
                self._launch(step, {})
            if guess and not self._loose_outputs():
                return self._overlap(guess, feedback)
            outputs = self._outputs({})
        except BaseException:
            self._queue.finish()
            raise
        self._give_back()
        return outputs

    def _overlap(self, guess: PlannedStep, feedback: Mapping[str, str]) -> dict[str, Array]:
        views, numbers = self._placement.packed_outputs, self._manifest.outputs
        self._packs.fetch(has_outputs=True)
        fetched = cl.enqueue_marker(self._queue)
        self._inputs_sent.wait()  # so that their memory on the host is free again
        self._launch(guess, {name: self._buffers[numbers[x]] for name, x in feedback.items()})
        fetched.wait()
        self._packs.raise_faults()
        fed = {name: views[output].copy() for name, output in feedback.items()}
        self._ahead = replace(guess, inputs=guess.inputs | fed)
        return {name: view.copy() for name, view in views.items()}

    def _launch(self, step: PlannedStep, on_device: Mapping[str, cl.Buffer]) -> None:
        self._start(step.inputs, packing=True, symbols=step.sizes.symbols)
        self._copy_inputs(step.inputs)
        for name, source in on_device.items():
            if size := step.inputs[name].nbytes:
                target = self._buffers[self._manifest.inputs[name]]
                cl.enqueue_copy(self._queue, target, source, byte_count=size)
        self._inputs_sent = cl.enqueue_marker(self._queue)
        self.launch()
        self._queue.flush()
