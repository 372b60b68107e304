"""Compiling for a device, with the most that works on it."""

import dataclasses
import warnings
from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from ..dialects import host
from ..runtime.device_program import DeviceProgram
from ..runtime.devices import Device
from ..support.device import DeviceDescription
from ..support.errors import BuildError
from .executables import built
from .features import described
from .tuning import Tuner

SMALL_GROUP = 64
"""Some GPUs cannot run a larger work-group once it needs many registers."""


def compile_for(
    device: Device,
    module: ModuleOp,
    index_limits: Mapping[str, int],
    portable: bool,
    tuner: Tuner | None,
    threads: int | None = None,
) -> DeviceProgram:
    def attempt(description: DeviceDescription) -> DeviceProgram:
        copy = module.clone()
        host.set_device(copy, _limited(description, threads, device))
        if tuner is not None:
            tuner.apply(copy, device)
        return built(copy, device, index_limits)

    if (given := host.device_of(module)) is not None:
        return attempt(given)
    plain = device.description
    small = dataclasses.replace(plain, max_group_size=min(plain.max_group_size, SMALL_GROUP))
    choices = [
        plain if portable else described(device),
        plain,
        small if device.kind == "gpu" else plain,
    ]
    *hopeful, last = dict.fromkeys(choices)
    for description in hopeful:
        try:
            return attempt(description)
        except BuildError as error:
            warnings.warn(
                f"using simpler kernels, since {str(error).splitlines()[0]}", stacklevel=1
            )
    return attempt(last)


def _limited(
    description: DeviceDescription, threads: int | None, device: Device
) -> DeviceDescription:
    """A chain has one worker for each compute unit. Other launches are the driver's to spread."""
    if threads is None or device.kind != "cpu" or threads >= description.compute_units:
        return description
    if "chains" not in description.features:
        device.warn_that_it_ignores(threads)
    return dataclasses.replace(description, compute_units=threads)
