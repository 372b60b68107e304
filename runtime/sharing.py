"""Weights and built kernels, which the programs on a device share for as long as any needs them."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import pyopencl as cl

from ..support.blobs import Blobs
from ..support.dtypes import Array
from ..support.errors import BuildError
from ..support.manifest import Manifest
from ..support.progress import activity
from .building import build
from .devices import Device
from .memory import upload


@dataclass(frozen=True)
class SharedWeights:
    buffer: cl.Buffer


@dataclass(frozen=True)
class SharedKernel:
    program: cl.Program
    name: str


_weights: WeakValueDictionary[tuple[Device, str], SharedWeights] = WeakValueDictionary()
_kernels: WeakValueDictionary[Hashable, SharedKernel] = WeakValueDictionary()


def shared_weights(device: Device, arrays: Mapping[str, Array]) -> dict[str, SharedWeights]:
    """By digest. Those that are still in their file are read only if the device lacks them."""
    found: dict[str, SharedWeights] = {}
    for digest in (sources := arrays.sources if isinstance(arrays, Blobs) else arrays):
        shared = _weights.get((device, digest)) or SharedWeights(upload(device, sources[digest]))
        found[digest] = _weights[device, digest] = shared
    return found


def shared_kernels(
    device: Device, manifest: Manifest, binaries: Mapping[str, Array]
) -> dict[str, SharedKernel]:
    """Those that are missing are built as one program, which is much faster than one each."""
    settings = device, manifest.build_options
    keys = {name: (settings, _unnamed_source(manifest, name)) for name in manifest.launched}
    found = {name: kernel for name, key in keys.items() if (kernel := _kernels.get(key))}
    if missing := [name for name in keys if name not in found]:
        missing = list(keys) if binaries else missing  # a saved binary holds them all
        with activity(f"Building kernels for {device.name}"):
            program = build(device, manifest, missing, binaries)
        for name in missing:
            _require_group_size(device, manifest, program, name)
            found[name] = _kernels[keys[name]] = SharedKernel(program, name)
    return found


def _unnamed_source(manifest: Manifest, name: str) -> str:
    """Equal for kernels that differ only in the number that their program gave them."""
    return manifest.source([name]).replace(f"void {name}(", "void (")


def _require_group_size(device: Device, manifest: Manifest, program: cl.Program, name: str) -> None:
    """A kernel that needs many registers may be allowed fewer work-items than the device is.

    Apple's driver builds such a program, and then refuses to make the kernel.
    """
    if (size := manifest.kernels[name].group_size) > 1 and not device.understates_group_sizes:
        try:
            query: Any = cl.Kernel(program, name).get_work_group_info
        except cl.Error as error:
            raise BuildError(f"{device} cannot make the kernel {name}: {error}") from None
        if size > query(cl.kernel_work_group_info.WORK_GROUP_SIZE, device.handle):
            raise BuildError(f"{device} cannot run {name} with {size} work-items in a group")
