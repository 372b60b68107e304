"""Running a user's Python file."""

import importlib.util
import runpy
import traceback
from pathlib import Path
from typing import Any

from .errors import InputError, PatternError


def run_file(path: Path) -> dict[str, Any]:
    """Gives its globals, or those of the installed module of that name.

    An error shows only the frames from the file on.
    """
    is_module = not path.is_file() and path.suffix.lower() != ".py" and _is_installed(str(path))
    if not (is_module or path.is_file()):
        raise InputError(f"cannot load {path}: there is no such file")
    try:
        if is_module:
            return vars(importlib.import_module(str(path)))
        return runpy.run_path(str(path), run_name=f"clave_loaded_{path.stem}")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(path):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise PatternError(f"cannot load {path}:\n{trace}") from error


def _is_installed(name: str) -> bool:
    is_name = all(part.isidentifier() for part in name.split("."))
    return is_name and importlib.util.find_spec(name.partition(".")[0]) is not None
