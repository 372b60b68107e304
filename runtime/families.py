"""What is known about families of devices, beyond what their drivers say."""

import re
from functools import cache
from typing import Any

from ..support.device import AMD_REGISTERS, INTEL_REGISTERS, MALI_REGISTERS

NVIDIA_LOCAL_KIB = {
    (8, 0): 163,
    (8, 6): 99,
    (8, 7): 163,
    (8, 9): 99,
    (9, 0): 227,
    (10, 0): 227,
    (12, 0): 99,
}
_EXTENSIONS = {
    "khr_dot": "cl_khr_integer_dot_product",
    "khr_shuffle": "cl_khr_subgroup_shuffle",
    "intel_shuffle": "cl_intel_subgroups",
    "dpas": "cl_intel_subgroup_matrix_multiply_accumulate",
}


def cpu_features(vector_width: int) -> tuple[str, ...]:
    """`vector_width` is what the driver compiles for, which may be less than the processor has."""
    flags = _cpu_flags()
    has_avx2, has_avx512 = "avx2" in flags and vector_width >= 8, vector_width >= 16
    found = {
        "x86": has_avx2,
        "bf16_dot": has_avx512 and "avx512_bf16" in flags,
        "int8_dot": has_avx512 and "avx512_vnni" in flags,
        "avx_vnni": has_avx2 and not has_avx512 and "avx_vnni" in flags,
        "neon_dot": "asimddp" in flags,
        "neon_i8mm": "i8mm" in flags,
    }
    return tuple(name for name, is_there in found.items() if is_there)


@cache
def _cpu_flags() -> set[str]:
    """As the operating system reports them."""
    from archspec.cpu import detect  # pyright: ignore[reportMissingTypeStubs]

    detected: Any = detect.detected_info()
    return set(detected.features)


def gpu_features(name: str, extensions: str, nvidia_version: tuple[int, int]) -> tuple[str, ...]:
    if nvidia_version >= (5, 0):
        found = {
            "ptx": True,
            "shuffle": True,
            "dp4a": (6, 1) <= nvidia_version < (8, 0),  # `mma` implies it
            "async_copy": nvidia_version >= (8, 0),
            "mma": nvidia_version >= (8, 0),
            "wgmma": nvidia_version == (9, 0),
            "resident": nvidia_version >= (8, 0),
        }
        return tuple(name for name, is_there in found.items() if is_there)
    listed = [
        feature for feature, extension in _EXTENSIONS.items() if extension in extensions.split()
    ]
    generation = _amd_generation(name)
    if generation:  # the probe sorts out the few chips that have no products of bytes
        listed += "amd_shuffle", "amd_dot"
    return (*listed, "wmma") if generation in (11, 12) else tuple(listed)


def register_limits(name: str, extensions: str) -> dict[str, Any]:
    """Fields of a GPU's description. None are needed for NVIDIA's, which the defaults describe."""
    if generation := _amd_generation(name):
        return AMD_REGISTERS | {"sub_group_size": 32 if generation >= 10 else 64}
    if "cl_intel_required_subgroup_size" in extensions:
        return INTEL_REGISTERS
    return MALI_REGISTERS if name.startswith(("Mali", "Immortalis")) else {}


def _amd_generation(name: str) -> int:
    """AMD's drivers name a device by its instruction set, such as gfx1100 or gfx90a."""
    found = re.match(r"gfx(\d+)[\da-f]{2}\b", name)
    return int(found[1]) if found else 0
