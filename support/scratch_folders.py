"""Hidden folders for files that are being written, and removing those of killed writers.

A writer locks its folder, and the system ends the lock with the process. So the next writer
beside it can tell a folder that is abandoned from one that is in use.
"""

import os
import platform
import shutil
import sys
import tempfile
import time
import zlib
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

ABANDONED_SECONDS = 3600
"""After this long, a folder whose lock might not be visible from here counts as abandoned."""
CROWD = 1000
"""A process searches a folder with more entries only once, or filling it would take ever longer."""

_PREFIX = ".clave-saving-"
_OWN_PREFIX = f"{_PREFIX}{zlib.crc32(os.fsencode(platform.node())):08x}-"
_crowded: set[Path] = set()


@contextmanager
def scratch_folder(parent: Path) -> Generator[Path]:
    _remove_abandoned(parent)
    while True:
        with ExitStack() as stack:
            folder = Path(tempfile.mkdtemp(dir=parent, prefix=_OWN_PREFIX))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            with suppress(OSError):  # some file systems have no locks
                stack.enter_context(_locked(folder, wait=True))
            if folder.exists():  # unless another writer removed it before it was locked
                yield folder
                return


def _remove_abandoned(parent: Path) -> None:
    names: list[str] = []
    with suppress(OSError):
        names = [] if parent in _crowded else [each.name for each in parent.iterdir()]
    if len(names) > CROWD:
        _crowded.add(parent)
    for name in (name for name in names if name.startswith(_PREFIX)):
        with suppress(OSError), _locked(folder := parent / name, wait=False):
            shows_lock = name.startswith(_OWN_PREFIX) and sys.platform != "win32"
            if shows_lock or folder.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(folder)


@contextmanager
def _locked(folder: Path, wait: bool) -> Generator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)
