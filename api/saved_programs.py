"""Loading saved programs. A compiled one needs neither xdsl nor onnx."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from ..runtime.compiled import CompiledProgram
from ..runtime.saved import Executable, SavedGraph, read_saved
from ..support.device import Target, checked_target
from ..support.errors import InputError

if TYPE_CHECKING:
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


def start(executable: Executable, target: Target, device: str | int | None) -> CompiledProgram:
    from ..runtime.device_program import DeviceProgram, device_for

    if (kind := checked_target(target)) == "ref":
        raise InputError(f"the program was compiled for {executable.device}, so ref cannot run it")
    manifest, built_for = executable.manifest, executable.device
    chosen = device_for(manifest, built_for, None if kind == "auto" else kind, device)
    return DeviceProgram(chosen, executable)


def program_of(saved: SavedGraph | Executable, name: str) -> "Program":
    """Parses the stored IR. `name` is for messages."""
    from .program import Program
    from .reference import module_of

    return Program(module_of(saved, name))
