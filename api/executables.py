"""From IR to a program on a device."""

import dataclasses
from collections.abc import Mapping

from xdsl.dialects.builtin import ModuleOp

from ..dialects.text import new_context, print_ir
from ..lowering.manifest import build_manifest
from ..lowering.pipeline import Lower
from ..passes.driver import run_pass
from ..runtime.device_program import DeviceProgram
from ..runtime.devices import Device
from ..runtime.saved import Executable
from ..support.blobs import Handover
from ..support.progress import activity


def lowered(
    module: ModuleOp, device: str, index_limits: Mapping[str, int] | None = None
) -> Executable:
    """Lowers the module in place, for the device that it describes."""
    with activity("Lowering"):
        run_pass(Lower(), new_context(), module)
        manifest, weights = build_manifest(module, index_limits or {})
        return Executable(manifest, print_ir(module, locations=True), weights, device)


def built(
    module: ModuleOp, device: Device, index_limits: Mapping[str, int] | None = None
) -> DeviceProgram:
    executable = lowered(module, str(device), index_limits)
    executable = dataclasses.replace(executable, weights=Handover(executable.weights))
    return DeviceProgram(device, executable)
