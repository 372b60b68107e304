"""Listing and choosing devices."""

import os
from contextlib import suppress
from functools import cache, cached_property
from importlib import import_module
from platform import machine
from typing import Any, Literal

import pyopencl as cl

from ..support.device import DeviceDescription
from ..support.errors import DeviceError
from .drivers import driver_errors, installation_advice, platforms
from .forking import require_own_driver
from .signals import keeping_signal_handlers

Kind = Literal["cpu", "gpu"]

_NVIDIA_LOCAL_KIB = {
    (8, 0): 163,
    (8, 6): 99,
    (8, 7): 163,
    (8, 9): 99,
    (9, 0): 227,
    (10, 0): 227,
    (12, 0): 99,
}
_X86_FLAGS = {"bf16_dot": "AVX512BF16", "int8_dot": "AVX512VNNI"}


class Device:
    def __init__(self, handle: cl.Device) -> None:
        self.handle = handle
        self.name = handle.name.strip()
        self.kind: Kind = "cpu" if handle.type & cl.device_type.CPU else "gpu"
        self.driver = f"{handle.platform.name.strip()} {handle.driver_version.strip()}"

    def __str__(self) -> str:
        return f"{self.name} ({self.driver})"

    @cached_property
    def context(self) -> cl.Context:
        with driver_errors(f"opening {self}"), keeping_signal_handlers():
            return cl.Context([self.handle])

    @cached_property
    def queue(self) -> cl.CommandQueue:
        """For work outside a run."""
        return cl.CommandQueue(self.context)

    @property
    def build_options(self) -> tuple[str, ...]:
        """A division that is one bit off moves a quantised value by a whole step."""
        is_exact = self.handle.single_fp_config & cl.device_fp_config.CORRECTLY_ROUNDED_DIVIDE_SQRT
        return ("-cl-fp32-correctly-rounded-divide-sqrt",) if is_exact else ()

    @cached_property
    def _nvidia_version(self) -> tuple[int, int]:
        if "cl_nv_device_attribute_query" not in self.handle.extensions:
            return 0, 0
        handle: Any = self.handle
        return handle.compute_capability_major_nv, handle.compute_capability_minor_nv

    @property
    def likely_features(self) -> tuple[str, ...]:
        """What a device of its family has. The driver lists none of it."""
        if self.kind == "cpu":
            return self._cpu_features
        version = self._nvidia_version
        features = ("ptx", "shuffle") if version >= (5, 0) else ()
        features += ("async_copy", "mma") if version >= (8, 0) else ()
        features += ("wgmma",) if version == (9, 0) else ()
        features += ("resident",) if version >= (8, 0) else ()
        return features or (("khr_dot",) * ("cl_khr_integer_dot_product" in self.handle.extensions))

    @property
    def _cpu_features(self) -> tuple[str, ...]:
        """Only PoCL has them. Intel's runtime refuses assembly, and gains nothing by chains."""
        if not self.driver.startswith("Portable Computing Language"):
            return ()
        flags: dict[str, bool] = import_module("numpy._core._multiarray_umath").__cpu_features__
        dots = [name for name, flag in _X86_FLAGS.items() if flags.get(flag)]
        width = self.description.vector_width  # that PoCL compiles for
        has_avx2 = flags.get("AVX2") and width >= 8
        return *["x86"] * bool(has_avx2), *dots * (width >= 16), "chains"

    @property
    def understates_group_sizes(self) -> bool:
        """For a built kernel, NVIDIA's driver always says 256, and Mesa 22's says 32."""
        return "ptx" in self.likely_features or self.driver.startswith("rusticl 22.")

    @property
    def miscompiles_barriers(self) -> bool:
        """PoCL 5 and 6 share, at random, a value that should be each work-item's own."""
        versions = "Portable Computing Language 5.", "Portable Computing Language 6."
        return self.kind == "cpu" and self.driver.startswith(versions)

    @property
    def likely_local_memory(self) -> int:
        """NVIDIA's driver reports 48 KB, though a kernel can declare more."""
        return _NVIDIA_LOCAL_KIB.get(self._nvidia_version, 0) * 1024 or self.handle.local_mem_size

    @cached_property
    def description(self) -> DeviceDescription:
        """Within OpenCL 1.2, and the limits that the driver reports."""
        handle = self.handle
        # Mesa's llvmpipe imitates a GPU, and silently ends a work-item's loops after 65,535 rounds.
        kind = "gpu" if self.name.startswith("llvmpipe") else self.kind
        width = max(handle.native_vector_width_float, 4) if kind == "cpu" else 4
        is_x86_below_avx512 = width < 16 and machine().lower() in ("x86_64", "amd64")
        return DeviceDescription(
            kind=kind,
            compute_units=handle.max_compute_units,
            vector_width=width,
            vector_registers=16 if kind == "cpu" and is_x86_below_avx512 else 32,
            max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            local_memory=handle.local_mem_size,
        )


def list_devices() -> list[Device]:
    """GPUs come first. Raises an error that says what to install if there is no device."""
    require_own_driver()
    return _devices()


@cache
@keeping_signal_handlers()
def _devices() -> list[Device]:
    handles: list[cl.Device] = []
    for platform in platforms():
        with suppress(cl.Error):  # a driver without its hardware
            handles += platform.get_devices(cl.device_type.CPU | cl.device_type.GPU)
    usable = list(filter(_is_usable, dict.fromkeys(handles)))
    if not usable:
        raise DeviceError(f"no OpenCL device was found. {installation_advice()}")
    return sorted(map(Device, usable), key=lambda device: device.kind != "gpu")


def choose_device(
    kind: Kind | None = None, wanted: str | int | None = None, built_for: str | None = None
) -> Device:
    """`wanted` is an index or part of a name. So is `CLAVE_DEVICE`, which `kind` outranks."""
    if wanted is not None:
        candidates = _matching(str(wanted))
    else:
        preferred = os.environ.get("CLAVE_DEVICE", "").strip()
        candidates = (_matching(preferred) if preferred else []) + sorted(
            list_devices(), key=lambda device: str(device) != built_for
        )
    for device in candidates:
        if kind in (None, device.kind):
            return device
    named = "" if wanted is None else f" matches {str(wanted)!r}"
    raise DeviceError(f"no OpenCL {str(kind).upper()}{named or ' was found'}; {_listing()}")


def queue_of(context: cl.Context) -> cl.CommandQueue:
    """That of the device whose context it is."""
    for device in list_devices():
        if vars(device).get("context") == context:
            return device.queue
    raise DeviceError("the OpenCL context is not one of Clave's")


def _is_usable(handle: cl.Device) -> bool:
    """Kernels need OpenCL 1.2, 64-bit integers, and little-endian memory."""
    has_longs = handle.profile == "FULL_PROFILE" or "cles_khr_int64" in handle.extensions
    is_recent = not handle.version.startswith(("OpenCL 1.0", "OpenCL 1.1"))
    return all(
        [handle.available, handle.compiler_available, handle.endian_little, has_longs, is_recent]
    )


def _matching(wanted: str) -> list[Device]:
    devices, text = list_devices(), wanted.strip().casefold()
    found = [device for index, device in enumerate(devices) if text == str(index)]
    if not found and not (text.isdecimal() and len(text) < 3):  # "4090" is part of a name
        # Drivers first, so that "intel" means Intel's driver rather than any on an Intel chip.
        found = [d for d in devices if text in f"{d.driver} {d.handle.platform.version}".casefold()]
        found += [device for device in devices if text in str(device).casefold()]
    if not found:
        raise DeviceError(f"no OpenCL device matches {wanted!r}; {_listing()}")
    return found


def _listing() -> str:
    return "there is " + ", ".join(f"{i}: {device}" for i, device in enumerate(list_devices()))
