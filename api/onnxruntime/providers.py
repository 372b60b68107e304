"""onnxruntime's execution providers, as kinds of OpenCL device."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ...support.device import Target
from ...support.errors import InputError
from .options import check_setting

Providers: TypeAlias = Sequence[str | tuple[str, dict[Any, Any]]]

CPU, OPENCL, CUDA = (f"{name}ExecutionProvider" for name in ("CPU", "OpenCL", "CUDA"))
_GPUS = "OpenCL CUDA Tensorrt NvTensorRTRTX ROCM MIGraphX Dml CoreML WebGpu"
_CPUS = "CPU Dnnl Xnnpack ACL OpenVINO Azure"
_KINDS: dict[str, Target] = {
    **{f"{name}ExecutionProvider": "gpu" for name in _GPUS.split()},
    **{f"{name}ExecutionProvider": "cpu" for name in _CPUS.split()},
}


def get_all_providers() -> list[str]:
    return list(_KINDS)


def get_available_providers() -> list[str]:
    """OpenCL's comes first, since libraries that pick CUDA's also hand over CUDA's pointers."""
    return [OPENCL, CUDA, CPU] if _gpus() else [CPU]


def get_device() -> str:
    return "GPU" if _gpus() else "CPU"


@dataclass(frozen=True)
class Choice:
    target: Target
    device: int | None
    options: Mapping[str, Mapping[str, str]]
    """Of the providers in use, in order. Without any, it is the best device that there is."""

    def providers(self) -> dict[str, dict[str, str]]:
        named = self.options or {name: {} for name in get_available_providers()[:1]}
        return {name: dict(own) for name, own in named.items()} | {CPU: dict(named.get(CPU, {}))}


def chosen(providers: Providers | None, options: Sequence[Mapping[Any, Any]] | None) -> Choice:
    """The first that there is a device for. As in onnxruntime, the CPU is the last resort."""
    if not providers:
        return Choice("auto", None, {})
    for name, settings in _listed(providers, options).items():
        if name not in _KINDS:
            warnings.warn(f"the provider {name!r} is passed over, as Clave has none", stacklevel=1)
            continue
        is_gpu = _KINDS[name] == "gpu" or settings.get("device_type", "").upper().startswith("GPU")
        if is_gpu and not _gpus():
            warnings.warn(f"{name} is passed over, as no OpenCL GPU was found", stacklevel=1)
            continue
        for key, value in settings.items():
            check_setting(key, value)
        device = settings.get("device_id", "") if is_gpu else ""
        return Choice("gpu" if is_gpu else "cpu", _index(device), {name: settings})
    return Choice("cpu", None, {CPU: {}})


def _listed(
    providers: Providers, options: Sequence[Mapping[Any, Any]] | None
) -> dict[str, dict[str, str]]:
    entries = [providers] if isinstance(providers, str) else providers
    if options is not None and len(options) != len(entries):
        raise InputError("provider_options should have one dict for each of the providers")
    found: dict[str, dict[str, str]] = {}
    for entry, given in zip(entries, options or [dict[Any, Any]()] * len(entries)):
        name, own = (entry, given) if isinstance(entry, str) else entry
        known = next((each for each in _KINDS if each.lower() == name.strip().lower()), name)
        found.setdefault(known, {str(key): str(value) for key, value in own.items()})
    return found


def _index(device_id: str) -> int | None:
    """GPUs come first in Clave's list."""
    if device_id and not device_id.isdecimal():
        raise InputError(f"device_id should be a whole number, not {device_id!r}")
    return int(device_id) if device_id else None


def _gpus() -> int:
    from ...runtime.devices import list_devices

    return sum(device.kind == "gpu" for device in list_devices())
