"""Sharing a time budget among a model's problems."""

import os
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp

from ...dialects import host
from ...dialects.host import target_device
from ...dialects.text import new_context
from ...lowering.choose_schedules import rivals
from ...lowering.pack_weights import PackWeights
from ...lowering.pipeline import form_regions
from ...lowering.region import Region, regions
from ...lowering.schedules import Launches, schedule_of
from ...passes.driver import run_pass
from ...runtime.cache import cache_folder
from ...runtime.devices import Device, list_devices
from ...support import plugins
from ...support.device import DeviceDescription
from ...support.errors import Error, FileError, InputError
from ...support.progress import counted
from ...support.sizes import OpenSizeError
from .problems import Problem
from .results import Winner, add_results, read_results
from .trials import Timing, Trials

DEFAULT_SECONDS = 60.0
MOST_WORKERS = 16
WORKER_BYTES = 2 << 30
"""Of a GPU's memory, for each process that uses it."""
CLEAR_GAIN = 0.98
"""A schedule replaces an earlier one only if it takes less than this much of its time."""

Candidates = Mapping[Problem, Sequence[host.ScheduleChoice]]


@dataclass(frozen=True)
class Tuner:
    """Uses the winners in `file`, and searches for those that it lacks, for about `seconds`."""

    file: Path
    seconds: float
    is_cache: bool = False
    """Whether the file is Clave's own, so that trouble with it should only cost time."""

    @staticmethod
    def of(tune: bool | float, file: str | os.PathLike[str] | None) -> "Tuner":
        seconds = DEFAULT_SECONDS if tune is True else tune
        if not (isinstance(cast(object, seconds), int | float) and 0 <= seconds < float("inf")):
            raise InputError(f"tune should be True or a number of seconds, not {tune!r}")
        if file is not None:
            return Tuner(Path(file), seconds)
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)
        return Tuner(cache_folder() / "tuning.json", seconds, is_cache=True)

    def apply(self, module: ModuleOp, device: Device) -> None:
        form_regions(module)
        description = target_device(module)
        name = " ".join([device.name, *_filed_features(description.features)])
        winners = self._known(name)

        alike: defaultdict[Problem, list[Region]] = defaultdict(list)
        for region in regions(module):
            # In a resident launch, a kernel's time depends on its neighbours.
            if region.dispatch.schedule is None and not host.is_resident(region.dispatch):
                alike[Problem.of(region)].append(region)
        candidates = {
            problem: choices
            for problem, (region, *_) in alike.items()
            if self.seconds and problem.key not in winners
            if len(choices := _choices(region, description)) > 1
        }
        for problem, timings in _search(candidates, device, description, self.seconds):
            if timings:
                winners[problem.key] = _winner(problem, timings)
                self._keep(name, winners)
        for problem, group in alike.items():
            if problem.key in winners:
                self._check(winner := winners[problem.key], problem, description)
                for region in group:
                    region.dispatch.schedule = host.ScheduleAttr(winner.choice)

    def _known(self, device: str) -> dict[str, Winner]:
        try:
            if self.seconds:
                self._keep(device, {})  # a file that cannot be written fails before the search
            return read_results(self.file).get(device, {})
        except InputError:
            if not self.is_cache:
                raise
            with suppress(OSError):
                self.file.unlink()
            return {}

    def _keep(self, device: str, winners: dict[str, Winner]) -> None:
        with suppress(*([FileError] if self.is_cache else [])):
            add_results(self.file, device, winners)

    def _check(self, winner: Winner, problem: Problem, device: DeviceDescription) -> None:
        """On a copy with packed weights, without which some parameters are not allowed."""
        module, _ = problem.with_data()
        regions(module)[0].dispatch.schedule = host.ScheduleAttr(winner.choice)
        try:
            run_pass(PackWeights(), new_context(), module)
            (region,) = regions(module)
            schedule_of(region).emit(Launches(region, device))
        except Error as error:
            raise InputError(f"{self.file} has a bad entry for {winner.problem}: {error}") from None


def _choices(region: Region, device: DeviceDescription) -> list[host.ScheduleChoice]:
    schedules = rivals(region, device)
    for each in list(schedules):
        with suppress(OpenSizeError):  # a schedule of the user's may know only fixed sizes
            schedules += each.alternatives(region, device)
    return [schedule.as_attribute().data for schedule in dict.fromkeys(schedules)]


def _winner(problem: Problem, timings: Sequence[Timing]) -> Winner:
    best = timings[0]
    for timing in timings:
        best = timing if timing.microseconds < CLEAR_GAIN * best.microseconds else best
    schedule = best.schedule
    return Winner(problem.title, schedule.kind, dict(schedule.parameters), best.microseconds)


def _search(
    candidates: Candidates, device: Device, description: DeviceDescription, seconds: float
) -> Iterator[tuple[Problem, list[Timing]]]:
    """Building takes most of the time, so a GPU gets several processes, which take turns on it."""
    if not candidates:
        return
    import joblib  # pyright: ignore[reportMissingTypeStubs]

    parallel: Any = joblib
    room = device.handle.global_mem_size // WORKER_BYTES if device.kind == "gpu" else 1
    room = 1 if plugins.ADDED else room  # other processes have not loaded them
    workers = max(min(parallel.cpu_count(), MOST_WORKERS, room, len(candidates)), 1)
    deadline, number = time.time() + seconds, list_devices().index(device)
    with tempfile.TemporaryDirectory() as folder:
        jobs = (
            parallel.delayed(_try)(
                problem,
                choices,
                number,
                description,
                Path(folder),
                deadline,
                (len(candidates) - done) / workers,
            )
            for done, (problem, choices) in enumerate(candidates.items())
        )
        found = parallel.Parallel(workers, return_as="generator_unordered", batch_size=1)(jobs)
        yield from counted("Tuning", found, len(candidates))


def _try(
    problem: Problem,
    choices: Sequence[host.ScheduleChoice],
    device_number: int,
    description: DeviceDescription,
    folder: Path,
    deadline: float,
    rounds_left: float,
) -> tuple[Problem, list[Timing]]:
    from filelock import FileLock

    if (now := time.time()) > deadline:
        return problem, []
    alone = FileLock(folder / "device.lock")
    trials = Trials(problem, list_devices()[device_number], description, alone)
    return problem, trials.timings(choices, now + (deadline - now) / max(rounds_left, 1))


def _filed_features(features: tuple[str, ...]) -> list[str]:
    """Only those that the first format knew, so that its results are still found."""
    has_dots = not {"bf16_dot", "int8_dot"}.isdisjoint(features)
    filed = "ptx", "shuffle", "async_copy", "mma", "wgmma", "bf16_dot", "int8_dot", "khr_dot"
    return [x for x in features if x in (*filed, "chains") or (x == "x86" and has_dots)]
