"""Timing a compiled program."""

import time
from collections.abc import Mapping
from dataclasses import dataclass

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
    context = compiled.new_context(profiling=True)
    context.upload(inputs)
    for _ in range(count):
        context.launch_and_wait()
    events = context.events or []
    kernels: list[KernelTime] = []
    for name in compiled.manifest.kernels:
        own = [(launch, event) for launch, event in events if launch.kernel == name]
        seconds = sum(event.profile.end - event.profile.start for _, event in own) * 1e-9
        nodes = tuple(dict.fromkeys(node for launch, _ in own for node in launch.nodes))
        kernels.append(KernelTime(name, len(own) // count, seconds / count, nodes))
    return kernels
