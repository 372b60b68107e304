"""Timing a compiled program."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..runtime.compiled import CompiledProgram
from ..support.dtypes import Array

WARM_UP_SECONDS = 0.3


@dataclass(frozen=True)
class KernelTime:
    name: str
    calls: int
    seconds: float
    """In one run, over all its calls."""
    nodes: tuple[str, ...]


def run_times(compiled: CompiledProgram, inputs: Mapping[str, Array], count: int) -> list[float]:
    """Seconds for each of `count` runs after a warm-up, without transfers."""
    with compiled.repeatable(inputs) as run:

        def timed() -> float:
            start = time.perf_counter()
            run()
            return time.perf_counter() - start

        warming = 0.0
        while warming < WARM_UP_SECONDS:
            warming += timed()
        return [timed() for _ in range(count)]


def kernel_times(
    compiled: CompiledProgram, inputs: Mapping[str, Array], count: int
) -> list[KernelTime]:
    """Medians of the device's own measurements. The reference has no kernels."""
    from ..runtime.device_program import DeviceProgram

    if not isinstance(compiled, DeviceProgram):
        return []
    context, launches = compiled.new_context(profiling=True), compiled.manifest.launches
    context.upload(inputs)
    runs = [
        [e.profile.end - e.profile.start for e in context.launch_and_wait()] for _ in range(count)
    ]
    seconds = np.median(runs, axis=0) * 1e-9
    kernels: list[KernelTime] = []
    for name in dict.fromkeys(launch.kernel for launch in launches):
        calls = [number for number, launch in enumerate(launches) if launch.kernel == name]
        nodes = tuple(node for number in calls for node in launches[number].nodes)
        kernels.append(KernelTime(name, len(calls), float(seconds[calls].sum()), nodes))
    return kernels
