"""Listing and choosing devices."""

import os
import warnings
from contextlib import suppress
from functools import cache, cached_property
from platform import machine
from typing import Any, Literal

import pyopencl as cl

from ..support.device import DeviceDescription
from ..support.errors import DeviceError
from .drivers import driver_errors, installation_advice, starting_drivers
from .families import NVIDIA_LOCAL_KIB, cpu_features, gpu_features, register_limits
from .forking import require_own_driver
from .signals import keeping_signal_handlers

Kind = Literal["cpu", "gpu"]


class Device:
    def __init__(self, handle: cl.Device) -> None:
        self.handle = handle
        self.name = handle.name.strip()
        self.kind: Kind = "cpu" if handle.type & cl.device_type.CPU else "gpu"
        self.driver = f"{handle.platform.name.strip()} {handle.driver_version.strip()}"

    def __str__(self) -> str:
        return f"{self.name} ({self.driver})"

    def warn_that_it_ignores(self, threads: int) -> None:
        reason = f"only a program that was compiled for PoCL can be held to {threads}"
        warnings.warn(f"runs use all the threads of {self}: {reason}", stacklevel=1)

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
        """What a device of its family has. Drivers list little of it."""
        if self.kind == "gpu":
            return gpu_features(self.name, self.handle.extensions, self._nvidia_version)
        # Intel's runtime refuses assembly, and gains nothing by chains.
        is_pocl = self.driver.startswith("Portable Computing Language")
        return (*cpu_features(self.description.vector_width), "chains") if is_pocl else ()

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
        return NVIDIA_LOCAL_KIB.get(self._nvidia_version, 0) * 1024 or self.handle.local_mem_size

    @cached_property
    def description(self) -> DeviceDescription:
        """Within OpenCL 1.2, and the limits that the driver reports."""
        handle = self.handle
        # Mesa's llvmpipe imitates a GPU, and silently ends a work-item's loops after 65,535 rounds.
        kind = "gpu" if self.name.startswith("llvmpipe") else self.kind
        width = max(handle.native_vector_width_float, 4) if kind == "cpu" else 4
        is_x86_below_avx512 = width < 16 and machine().lower() in ("x86_64", "amd64")
        is_emulated = handle.local_mem_type == cl.device_local_mem_type.GLOBAL
        return DeviceDescription(
            kind=kind,
            compute_units=handle.max_compute_units,
            vector_width=width,
            vector_registers=16 if kind == "cpu" and is_x86_below_avx512 else 32,
            max_group_size=min(handle.max_work_group_size, handle.max_work_item_sizes[0]),
            local_memory=handle.local_mem_size,
            emulates_local_memory=self.kind == "gpu" and is_emulated,
            **(register_limits(self.name, handle.extensions) if self.kind == "gpu" else {}),
        )


def list_devices() -> list[Device]:
    """GPUs come first. Raises an error that says what to install if there is no device."""
    require_own_driver()
    return _devices()


@cache
@keeping_signal_handlers()
def _devices() -> list[Device]:
    handles: list[cl.Device] = []
    with starting_drivers() as platforms:
        for platform in platforms:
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
