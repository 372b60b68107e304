"""Loading saved programs. A compiled one needs neither xdsl nor onnx."""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.compiled import CompiledProgram
from ..runtime.saved import Executable, SavedGraph, read_saved
from ..support.device import Target, checked_target
from ..support.errors import InputError
from ..support.manifest import Manifest
from ..support.sizes import highest

if TYPE_CHECKING:
    from ..runtime.devices import Device
    from .program import Program


def load(
    path: str | os.PathLike[str], target: Target = "auto", *, device: str | int | None = None
) -> "CompiledProgram | Program":
    """Gives back what `save` wrote. A compiled program prefers the device it was built for."""
    file = Path(path)
    if file.suffix.lower() == ".mlir":
        from .loading import parse_mlir

        return parse_mlir(file)
    return load_container(file, file.suffix.lower() == ".json", target, device)


def load_container(
    file: Path, is_json: bool, target: Target, device: str | int | None
) -> "CompiledProgram | Program":
    saved = read_saved(file, is_json)
    if isinstance(saved, Executable):
        return start(saved, target, device)
    program = program_of(saved, str(file))
    return program.compile("ref", optimize=False) if saved.is_reference else program


def start(
    executable: Executable, target: Target, device: str | int | None, threads: int | None = None
) -> CompiledProgram:
    from ..runtime.device_program import DeviceProgram, device_for

    if (kind := checked_target(target)) == "ref":
        raise InputError(f"the program was compiled for {executable.device}, so ref cannot run it")
    manifest, built_for = executable.manifest, executable.device
    chosen = device_for(manifest, built_for, None if kind == "auto" else kind, device)
    if threads is not None and chosen.kind == "cpu" and threads < chosen.description.compute_units:
        executable = dataclasses.replace(executable, manifest=_held_to(threads, manifest, chosen))
    return DeviceProgram(chosen, executable)


def _held_to(threads: int, manifest: Manifest, device: "Device") -> Manifest:
    """A chain works with any number of work-groups. Other launches are the driver's to spread."""
    kernels = {
        name: dataclasses.replace(each, groups=min(each.groups, threads)) if each.calls else each
        for name, each in manifest.kernels.items()
    }
    if any(highest(kernels[name].groups) > threads for name in manifest.launched):
        device.warn_that_it_ignores(threads)
    return dataclasses.replace(manifest, kernels=kernels)


def program_of(saved: SavedGraph | Executable, name: str) -> "Program":
    """Parses the stored IR. `name` is for messages."""
    from .program import Program
    from .reference import module_of

    return Program(module_of(saved, name))
