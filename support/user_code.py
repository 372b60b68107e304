"""Running a user's Python file."""

import runpy
import traceback
from pathlib import Path
from typing import Any

from .errors import InputError, PatternError


def run_file(path: Path) -> dict[str, Any]:
    """Gives its globals. An error shows only the frames from the file on."""
    if not path.is_file():
        raise InputError(f"cannot load {path}: there is no such file")
    try:
        return runpy.run_path(str(path), run_name=f"clave_loaded_{path.stem}")
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(path):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise PatternError(f"cannot load {path}:\n{trace}") from error
