"""What the compiler knows about a device."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Literal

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
    registers: int = 0
    """That a GPU's work-item has, if tiles must be kept small so as not to spill. NVIDIA's compiler
    reuses them so well that its GPUs need no limit, and have 0."""
    register_file: int = 0
    """The registers of a compute unit. 0 stands for NVIDIA's 65,536."""
    sub_group_size: int = 0
    """The fewest work-items that run in step, if that is known."""
    emulates_local_memory: bool = False
    """Whether local memory is just cached global memory."""


FEATURES = {
    "ptx": "takes inline PTX; without it, the next four are only imitated, for tests",
    "shuffle": "exchanges registers within 32 work-items",
    "async_copy": "copies to local memory in the background",
    "mma": "has tensor cores that 32 work-items share",
    "wgmma": "has tensor cores that 128 work-items share",
    "dp4a": "adds products of four pairs of bytes, as all that have `mma` do",
    "x86": "takes inline x86, and has AVX2; without it, the next three are only imitated",
    "bf16_dot": "adds products of pairs of bfloat16 values",
    "int8_dot": "adds products of four pairs of bytes",
    "avx_vnni": "does so too, without AVX-512",
    "neon_dot": "has Arm's dot products of signed bytes",
    "neon_i8mm": "has those of unsigned with signed bytes",
    "khr_dot": "has cl_khr_integer_dot_product",
    "amd_dot": "has AMD's products of four pairs of bytes",
    "khr_shuffle": "has cl_khr_subgroup_shuffle",
    "intel_shuffle": "has cl_intel_subgroups",
    "amd_shuffle": "takes AMD's built-in functions, which exchange registers within a wave",
    "wmma": "has the matrix units of AMD's RDNA 3 or 4",
    "dpas": "has Intel's matrix units, for sub-groups of 8",
    "imitated": "has its dot products and those matrix units spelled in plain OpenCL, for tests",
    "chains": "shows a work-group's writes to the others while a kernel runs",
    "resident": "is a GPU that does so too, given fences, and whose work-groups can wait in a loop",
}

BYTE_DOTS = "dp4a", "khr_dot", "amd_dot"
"""The features that give a GPU without tensor cores an instruction for products of bytes."""

_KIB = 1024
_AMPERE = "ptx", "shuffle", "async_copy", "mma", "resident"
AMD_REGISTERS: dict[str, Any] = {"registers": 256, "register_file": 131072, "sub_group_size": 32}
INTEL_REGISTERS: dict[str, Any] = {"registers": 128, "register_file": 114688, "sub_group_size": 8}
MALI_REGISTERS: dict[str, Any] = {"registers": 64, "register_file": 32768, "sub_group_size": 4}
_RDNA3 = DeviceDescription(
    local_memory=64 * _KIB, features=("amd_shuffle", "amd_dot", "wmma"), **AMD_REGISTERS
)
_XE = DeviceDescription(max_group_size=512, local_memory=64 * _KIB, **INTEL_REGISTERS)
NAMED_DEVICES = {
    "gpu": DeviceDescription(),
    "h100": DeviceDescription("gpu", 132, 4, 32, 1024, 227 * _KIB, features=(*_AMPERE, "wgmma")),
    "a100": DeviceDescription("gpu", 108, 4, 32, 1024, 163 * _KIB, features=_AMPERE),
    "radeon-780m": replace(_RDNA3, compute_units=6, features=()),
    "radeon-7900": replace(_RDNA3, compute_units=48),
    "mi210": replace(_RDNA3, compute_units=104, sub_group_size=64, features=_RDNA3.features[:2]),
    "iris-xe": replace(_XE, compute_units=96),
    "arc-a770": replace(_XE, compute_units=512, features=("intel_shuffle", "dpas")),
    "mali-g52": DeviceDescription(
        compute_units=2, max_group_size=384, emulates_local_memory=True, **MALI_REGISTERS
    ),
    "adreno-630": DeviceDescription(compute_units=2, max_group_size=1024, local_memory=32 * _KIB),
    "avx512": DeviceDescription("cpu", vector_width=16, vector_registers=32),
    "zen4": DeviceDescription("cpu", 8, 16, features=("x86", "bf16_dot", "int8_dot", "chains")),
    "avx2": DeviceDescription("cpu", vector_width=8, vector_registers=16),
    "zen3": DeviceDescription("cpu", 8, 8, 16, features=("x86", "chains")),
    "alder-lake": DeviceDescription("cpu", 8, 8, 16, features=("x86", "avx_vnni", "chains")),
    "neon": DeviceDescription("cpu", vector_width=4, vector_registers=32),
    "cortex-a76": DeviceDescription("cpu", 4, features=("neon_dot", "chains")),
}
