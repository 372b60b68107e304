"""Tries an HDF5 file in a child process, since HDF5's library can loop for ever on a bad one."""

import faulthandler
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

_SECONDS_A_MEMBER = 10


def is_readable(path: Path) -> bool:
    command = [sys.executable, "-P", __file__, str(path)]
    return subprocess.run(command, capture_output=True, check=False).returncode == 0


def _read_attributes(_name: str, member: Any) -> None:
    # This timer needs no interpreter lock, which the library holds while it loops.
    faulthandler.dump_traceback_later(_SECONDS_A_MEMBER, exit=True)
    dict(member.attrs)


if __name__ == "__main__":
    with import_module("h5py").File(sys.argv[1]) as file:
        _read_attributes("/", file)
        file.visititems(_read_attributes)
