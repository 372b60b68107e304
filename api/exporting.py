"""Writing a program as a standalone C++ project."""

import os
from dataclasses import replace
from pathlib import Path

from ..dialects import graph, host
from ..lowering.cpp import cpp_project, identifier
from ..runtime.compiled import CompiledProgram
from ..runtime.saved import Executable
from ..support.device import DeviceDescription
from ..support.errors import FileError, InputError
from ..support.files import make_folder, replacing
from .program import Program

_PROJECT_MARK = "clave_runtime.hpp"
_PROMISED_BY_NVIDIA = 48 * 1024
"""Of local memory. Whether a driver takes more, only a probe on the device can tell."""


def export_cpp(
    program: Program | CompiledProgram,
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    like: str = "gpu",
    embed_weights: bool = False,
) -> None:
    """A compiled program is exported for its device. Any other is for a device `like` that one,
    which need not be at hand. `name`, by default the folder's, names the files and the symbols."""
    write_project(executable_of(program, like), Path(folder), name, embed_weights)


def executable_of(program: Program | CompiledProgram, like: str) -> Executable:
    from ..dialects.sampling import signature_of
    from ..lowering.describe_device import DescribeDevice
    from ..passes.joining import START, joined_at
    from ..runtime.device_program import DeviceProgram
    from .executables import lowered

    if isinstance(program, DeviceProgram):
        return program.executable()
    if not isinstance(program, Program):
        raise InputError(f"a program for {program.device} cannot be exported")
    signature_of(graph.main_function(program.to_module()))  # refuses one that cannot run
    optimized = program.run_passes(*joined_at(START)).optimize()
    module = optimized.run_passes(DescribeDevice(like)).to_module()
    host.set_device(module, _without_guesses(host.target_device(module)))
    return lowered(module, f"a {like}")


def _without_guesses(device: DeviceDescription) -> DeviceDescription:
    """Exported code runs no probes, so it leaves out what only a probe can vouch for."""
    if "ptx" in device.features:
        return replace(device, local_memory=_PROMISED_BY_NVIDIA)
    return replace(device, features=()) if device.kind == "gpu" else device


def write_project(executable: Executable, folder: Path, name: str | None, embed: bool) -> None:
    symbol = identifier(name or folder.resolve().name)
    project = cpp_project(executable.manifest, executable.weights, executable.device, symbol, embed)
    foreign = [file for file in project if (folder / file).exists()]
    if foreign and not (folder / _PROJECT_MARK).exists():
        raise FileError(f"{folder} has a {foreign[0]} of its own: export into another folder")
    make_folder(folder)
    for file, contents in project.items():
        with replacing(folder / file) as scratch, scratch.open("wb") as stream:
            stream.writelines(contents)
