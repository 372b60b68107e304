"""What the compiler knows about a device."""

from dataclasses import dataclass
from typing import Literal

from .errors import InputError

Target = Literal["auto", "gpu", "cpu", "ref"]


def checked_target(target: str) -> Target:
    if (kind := str(target).strip().lower()) not in ("auto", "gpu", "cpu", "ref"):
        raise InputError(f"there is no target {target!r}; choose auto, gpu, cpu or ref")
    return kind


@dataclass(frozen=True)
class DeviceDescription:
    """The facts that schedules depend on. The defaults describe a modest OpenCL 1.2 GPU."""

    kind: Literal["cpu", "gpu"] = "gpu"
    compute_units: int = 8
    vector_width: int = 4
    """How many float32 values one work-item should handle at once."""
    vector_registers: int = 32
    max_group_size: int = 256
    local_memory: int = 32 * 1024
    alignment: int = 512
    """Bytes between the places where a buffer may start inside the arena."""


NAMED_DEVICES = {
    "gpu": DeviceDescription(),
    "h100": DeviceDescription(compute_units=132, max_group_size=1024, local_memory=48 * 1024),
    "avx512": DeviceDescription("cpu", vector_width=16, vector_registers=32),
    "avx2": DeviceDescription("cpu", vector_width=8, vector_registers=16),
    "neon": DeviceDescription("cpu", vector_width=4, vector_registers=32),
}
