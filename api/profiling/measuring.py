"""Timing whole runs, and each launch in them."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ...runtime.device_program import DeviceProgram
from ...support.dtypes import Array

WARM_UP_SECONDS = 0.3


@dataclass(frozen=True)
class TimedLaunch:
    kernel: str
    nodes: tuple[str, ...]
    start_us: float
    duration_us: float


def run_times(run: Callable[[], object], count: int) -> list[float]:
    """Seconds for each of `count` runs, after a warm-up."""

    def timed() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    warming = 0.0
    while warming < WARM_UP_SECONDS:
        warming += timed()
    return [timed() for _ in range(count)]


def launch_times(
    compiled: DeviceProgram, inputs: Mapping[str, Array], count: int
) -> list[TimedLaunch]:
    """By the device's own clock: the median duration of each launch, and of the gap before it."""
    context = compiled.new_context(profiling=True)
    context.upload(inputs)
    runs = [context.profiled_run() for _ in range(count + 1)][1:]
    timeline: list[TimedLaunch] = []
    end = 0.0
    for position, (launch, _, _) in enumerate(runs[0]):
        gap = statistics.median(run[position][1] - run[position - 1][2] for run in runs)
        duration = statistics.median(run[position][2] - run[position][1] for run in runs) / 1e3
        start = end + max(gap, 0) / 1e3
        timeline.append(TimedLaunch(launch.kernel, launch.nodes, start, duration))
        end = start + duration
    return timeline
