"""Trying every schedule that a device can be given, and timing a few larger problems."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from ...dialects import graph, host
from ...lowering.choose_schedules import proposal, proposals
from ...lowering.pipeline import form_regions
from ...lowering.region import Region, regions
from ...lowering.schedules import Schedule
from ...lowering.schedules.pointwise import Naive
from ...runtime.devices import Device
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.errors import Error
from ..compiling import compile_for
from ..executables import built
from ..features import described
from ..profiling.measuring import run_times
from .comparing import Tolerance, default_rms, mismatches
from .small_problems import PROBLEMS, Sample


@dataclass(frozen=True)
class Trial:
    problem: str
    schedules: tuple[str, ...]
    module: ModuleOp
    sample: Sample

    def fault(self, device: Device) -> str | None:
        inputs, tolerance = self.sample.inputs, Tolerance(default_rms([self.sample.dtype]))
        expected = self.sample.program.compile("ref", optimize=False).run(inputs)
        try:
            wrong = mismatches(built(self.module, device).run(inputs), expected, tolerance)
        except Error as error:
            return str(error)
        return "; ".join(f"{name}: {difference}" for name, difference in wrong.items()) or None


def trials(device: Device) -> Iterator[Trial]:
    """Each problem with the schedules that it gets, and then with each other kind that fits it."""
    description = described(device)
    for problem, dtypes in PROBLEMS.items():
        for dtype in dtypes:
            problem(sample := Sample(dtype))
            module = sample.program.to_module()
            host.set_device(module, description)
            form_regions(module)
            offers = [_by_kind(region, description) for region in regions(module)]
            tried = set[str]()
            for kind in dict.fromkeys([None, *(name for each in offers for name in each)]):
                if kind not in tried:
                    names = _schedule(copy := module.clone(), kind, description)
                    title = f"{problem.__name__.replace('_', ' ')}, {dtype}"
                    yield Trial(title, tuple(n for n in names if n not in tried), copy, sample)
                    tried.update(names)


def _by_kind(region: Region, device: DeviceDescription) -> dict[str, Schedule]:
    """The best of each kind. A CPU never gets the schedules of a GPU, though they would fit."""
    best = proposal(region, device)
    others = proposals(region, device) if device.kind == "gpu" else [Naive()]
    found = [best, *best.alternatives(region, device), *others]
    return {each.name: each for each in reversed(found) if each.can_compute(region)}


def _schedule(module: ModuleOp, kind: str | None, device: DeviceDescription) -> list[str]:
    """Prefers that kind, and gives the names of those that it used."""
    names = set[str]()
    for region in regions(module):
        chosen = _by_kind(region, device).get(kind or "") or proposal(region, device)
        region.dispatch.schedule = chosen.as_attribute()
        names.add(chosen.name)
    return sorted(names)


def speeds(device: Device) -> Iterator[tuple[str, str]]:
    """Of whole runs, with the data already on the device."""
    size = 2048 if device.description.kind == "gpu" else 1024
    for dtype in DType.FLOAT32, DType.FLOAT16:
        g = Sample(dtype)
        g.output(g.input(size, size) @ g.constant(size, size))
        yield f"product of {size} squared, {dtype}", _rate(g, device, 2 * size**3, "GFLOP/s")
    g = Sample(DType.FLOAT16 if device.kind == "gpu" else DType.FLOAT32)
    query, key, value = (g.input(8, size, 64) for _ in range(3))
    g.output(query.apply(graph.AttentionOp, key.value, value.value, scale=0.125))
    yield f"attention over {size}, {g.dtype}", _rate(g, device, 4 * 8 * 64 * size**2, "GFLOP/s")
    g = Sample(DType.FLOAT32)
    g.output(g.input(4096, 4096).apply(graph.SoftmaxOp, 1))
    yield "softmax of 4096 squared, f32", _rate(g, device, 8 * 4096**2, "GB/s")


def _rate(sample: Sample, device: Device, amount: int, unit: str) -> str:
    program = compile_for(device, sample.program.to_module(), {}, portable=False, tuner=None)
    with program.repeatable(sample.inputs) as run:
        return f"{amount / statistics.median(run_times(run, 5)) / 1e9:,.1f} {unit}"
