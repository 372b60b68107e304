"""Checking and timing schedules for one problem."""

import statistics
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
import pyopencl as cl

from ...dialects import graph, host
from ...lowering.region import regions
from ...runtime.device_program import DeviceProgram
from ...runtime.devices import Device
from ...runtime.memory import allocate
from ...support.device import DeviceDescription
from ...support.dtypes import Array, DType
from ...support.errors import Error
from ..executables import built
from .problems import Problem

RUNS = 7
CACHE_BYTES = 64 << 20
ROUNDINGS = 4
"""How many epsilons of the largest result two right schedules can differ by, in a half type."""
FLOAT32_ERROR = 1e-4


@dataclass(frozen=True)
class Timing:
    schedule: host.ScheduleChoice
    microseconds: float


class Trials:
    """`alone` keeps other processes off the device."""

    def __init__(
        self,
        problem: Problem,
        device: Device,
        description: DeviceDescription,
        alone: AbstractContextManager[object],
    ) -> None:
        self._device, self._alone = device, alone
        self._module, (inputs, *self._other_inputs) = problem.with_data()
        host.set_device(self._module, description)
        naive = self._built(host.ScheduleChoice("naive"))
        with alone:
            self._inputs = {name: naive.to_device(array) for name, array in inputs.items()}
            expected = _outputs(naive, [inputs, *self._other_inputs])
            self._expected = [x.astype(np.float32) for x in expected]
            self._ballast = allocate(device, CACHE_BYTES)
        values = (x for op in self._module.walk() for x in op.operands)
        dtypes = {graph.dtype_of(x) for x in values}
        dtypes |= {DType.FLOAT16} if graph.allows_tf32(self._module) else set[DType]()
        halves = (ROUNDINGS * dtype.limits.epsilon for dtype in dtypes if dtype.is_half)
        self._tolerance = max(halves, default=FLOAT32_ERROR)

    def timings(self, schedules: Sequence[host.ScheduleChoice], deadline: float) -> list[Timing]:
        """Of those that build and give right results, in order, until `time.time()` is past.

        One that does not hold at every value of an open size fails to build.
        """
        found: list[Timing] = []
        for schedule in schedules:
            try:
                program = self._built(schedule)
                with self._alone:
                    microseconds, outputs = self._timed(program)
                    outputs += _outputs(program, self._other_inputs)
            except Error:
                continue
            if all(map(self._agrees, outputs, self._expected)):
                found.append(Timing(schedule, microseconds))
            if time.time() > deadline:
                break
        return found

    def _built(self, schedule: host.ScheduleChoice) -> DeviceProgram:
        module = self._module.clone()
        regions(module)[0].dispatch.schedule = host.ScheduleAttr(schedule)
        return built(module, self._device)

    def _timed(self, program: DeviceProgram) -> tuple[float, list[Array]]:
        """As within a model: the inputs were just written, but the weights are not in a cache."""
        context, queue = program.new_context(profiling=True), self._device.queue
        spans: list[float] = []
        for _ in range(1 + RUNS):
            cl.enqueue_fill_buffer(queue, self._ballast, np.zeros(4, np.uint32), 0, CACHE_BYTES)
            context.upload(self._inputs)
            launches = context.profiled_run()
            spans.append((launches[-1][2] - launches[0][1]) / 1e3 if launches else 0)
        return statistics.median(spans[1:]), list(context.download().values())

    def _agrees(self, actual: Array, expected: Array) -> bool:
        actual, finite = actual.astype(np.float32), np.isfinite(expected)
        if not finite.all():
            if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
                return False
            actual, expected = actual[finite], expected[finite]
        bound = self._tolerance * np.abs(expected).max(initial=0)
        return bool(np.abs(actual - expected).max(initial=0) <= bound)


def _outputs(program: DeviceProgram, feeds: Sequence[dict[str, Array]]) -> list[Array]:
    return [output for inputs in feeds for output in program.run(inputs).values()]
