"""`clave compile --cpp`, `clave read --cpp` and `clave library`."""

import hashlib
import os
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from ...api import exporting
from ...api.program import Program
from ...lowering.cpp.rebuilding import Rebuilder
from ...runtime.cache import cache_folder
from ...runtime.saved import Executable
from ...support.errors import InputError
from ...support.files import make_folder, replacing
from .jobs import compiled


def write_project(model: Program | Executable, arguments: Namespace) -> None:
    names_device = arguments.target != "auto" or arguments.device is not None
    like = arguments.like or ("gpu" if arguments.portable and not names_device else None)
    if arguments.like and (names_device or arguments.tune or isinstance(model, Executable)):
        raise InputError("--like takes the place of a device, so it cannot compile for one too")
    if not isinstance(model, Executable):
        model = exporting.executable_of(model if like else compiled(model, arguments), like or "")
    exporting.write_project(model, arguments.output, arguments.name, arguments.embed_weights)


def rebuilding_source(model: Program | Executable, path: Path | None) -> str:
    """Large constants go beside the source or, if that is printed, into the cache folder."""
    if isinstance(model, Executable):
        raise InputError("a compiled program has no graph left to build")
    rebuilder = Rebuilder(model.to_module())
    digest = hashlib.sha256(str(model).encode()).hexdigest()
    weights = path.with_suffix(".weights") if path else cache_folder() / "weights" / digest
    if rebuilder.weights:
        if path is None:
            make_folder(weights.parent)
        with replacing(weights) as scratch, scratch.open("wb") as file:
            file.writelines(array.data for array in rebuilder.weights)
    return rebuilder.text(os.fsencode(weights.resolve()) if rebuilder.weights else b"")


def library(arguments: Namespace) -> None:
    from ...api.c.library import build_library

    print(shlex.join(build_library(arguments.output or Path(sys.prefix, "share", "clave"))))
