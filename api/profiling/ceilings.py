"""The most that a device does, as measured."""

from dataclasses import dataclass
from functools import partial

from ...lowering import probes
from ...lowering.manifest import build_manifest
from ...runtime.device_program import DeviceProgram
from ...runtime.devices import Device
from ...runtime.saved import Executable
from ..features import described
from .measuring import run_times

RUNS = 10


@dataclass(frozen=True)
class Ceilings:
    gflops: float
    """Of float32 multiplications and additions."""
    gb_per_s: float
    """Read and written, in memory that is too large for the caches."""
    launch_us: float


def measure_ceilings(device: Device) -> Ceilings:
    facts, rate = device.description, partial(_rate, device)
    return Ceilings(
        gflops=rate(probes.arithmetic(facts)) * 1e-9,
        gb_per_s=rate(probes.streaming(facts, device.handle.max_mem_alloc_size)) * 1e-9,
        launch_us=1e6 / rate(probes.launching()),
    )


def measure_unit(device: Device, unit: str) -> float:
    """The GFLOP/s of one of `probes.UNITS`."""
    return _rate(device, probes.UNITS[unit](described(device))) * 1e-9


def _rate(device: Device, probe: probes.Probe) -> float:
    manifest, weights = build_manifest(probe.module, {})
    compiled = DeviceProgram(device, Executable(manifest, "", weights, str(device)))
    with compiled.repeatable({}) as run:
        return probe.amount / min(run_times(run, RUNS))
