"""What the compiler knows about a device."""

from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from .errors import InputError

Target = Literal["auto", "gpu", "cpu", "ref"]


def checked_threads(threads: int | None) -> int | None:
    if threads is not None and not (isinstance(threads, Integral) and int(threads) > 0):
        raise InputError(f"threads should be a positive whole number, not {threads!r:.40}")
    return threads and int(threads)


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
    features: tuple[str, ...] = ()
    """Some of `FEATURES`."""


FEATURES = {
    "ptx": "takes inline PTX; without it, the next four are only imitated, for tests",
    "shuffle": "exchanges registers within 32 work-items",
    "async_copy": "copies to local memory in the background",
    "mma": "has tensor cores that 32 work-items share",
    "wgmma": "has tensor cores that 128 work-items share",
    "x86": "takes inline x86, and has AVX2; without it, the next two are only imitated",
    "bf16_dot": "adds products of pairs of bfloat16 values",
    "int8_dot": "adds products of four pairs of bytes",
    "khr_dot": "has cl_khr_integer_dot_product",
    "chains": "shows a work-group's writes to the others while a kernel runs",
    "resident": "is a GPU that does so too, given fences, and whose work-groups can wait in a loop",
}

_KIB = 1024
_AMPERE = "ptx", "shuffle", "async_copy", "mma", "resident"
NAMED_DEVICES = {
    "gpu": DeviceDescription(),
    "h100": DeviceDescription("gpu", 132, 4, 32, 1024, 227 * _KIB, features=(*_AMPERE, "wgmma")),
    "a100": DeviceDescription("gpu", 108, 4, 32, 1024, 163 * _KIB, features=_AMPERE),
    "radeon-780m": DeviceDescription(compute_units=6, max_group_size=256, local_memory=64 * _KIB),
    "iris-xe": DeviceDescription(compute_units=96, max_group_size=512, local_memory=64 * _KIB),
    "mali-g52": DeviceDescription(compute_units=2, max_group_size=384, local_memory=32 * _KIB),
    "adreno-630": DeviceDescription(compute_units=2, max_group_size=1024, local_memory=32 * _KIB),
    "avx512": DeviceDescription("cpu", vector_width=16, vector_registers=32),
    "zen4": DeviceDescription("cpu", 8, 16, features=("x86", "bf16_dot", "int8_dot", "chains")),
    "avx2": DeviceDescription("cpu", vector_width=8, vector_registers=16),
    "neon": DeviceDescription("cpu", vector_width=4, vector_registers=32),
}
