"""The cache on disk. A missing, damaged or unwritable entry only costs time."""

import hashlib
import os
import re
import shutil
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..support.errors import FileError, InputError
from ..support.files import replacing
from ..support.scratch_folders import ABANDONED_SECONDS

FORMAT_VERSION = 1
KERNELS = f"kernels-v{FORMAT_VERSION}"
"""The folder of the drivers' binaries."""
PROGRAMS = "programs-v1"
"""That of whole programs, with their weights and what their models take and give."""
DEFAULT_MEGABYTES = 1000
_CHECKSUM_BYTES = 32
_KEY = "[0-9a-f]" * 64
_EVICTED = "kernels-v*", "programs-v*"


def cache_folder() -> Path:
    chosen = os.environ.get("CLAVE_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("clave")


def entry(key: str, folder: str = KERNELS) -> Path:
    return cache_folder() / folder / key


def holds(key: str, folder: str) -> bool:
    return os.access(entry(key, folder), os.R_OK)


def recall(key: str, folder: str = KERNELS) -> bytes | None:
    with suppress(OSError):
        data = entry(key, folder).read_bytes()
        checksum, contents = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(contents).digest():  # drivers can crash on a damaged binary
            with suppress(OSError):
                os.utime(entry(key, folder))
            return contents
    return None


def store(key: str, binary: bytes) -> None:
    with suppress(OSError, FileError):
        write(entry(key), binary)
        evict(cache_folder(), most_bytes())


def write(path: Path, contents: bytes) -> None:
    """An entry for `recall`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(hashlib.sha256(contents).digest() + contents)


def entries() -> list[Path]:
    """Of every format. Whatever else the folder holds is not Clave's."""
    patterns = (f"{folder}/{_KEY}" for folder in (*_EVICTED, "weights"))
    return [path for pattern in patterns for path in cache_folder().glob(pattern)]


def clear() -> None:
    try:
        for path in entries():
            path.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot remove {error.filename}: {error.strerror}") from None


def most_bytes() -> int:
    megabytes = os.environ.get("CLAVE_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise InputError(f"CLAVE_CACHE_MB should be a whole number, not {megabytes!r}")
    return int(megabytes) * 10**6


def evict(root: Path, room: int) -> None:
    """What killed writers left, and the entries that went unused for longest, down to `room`."""
    found: list[tuple[os.DirEntry[str], os.stat_result]] = []
    for folder in (folder for pattern in _EVICTED for folder in root.glob(f"{pattern}/")):
        for file in list(os.scandir(folder)):
            with suppress(OSError):  # another process was faster
                found.append((file, file.stat()))
    is_key = re.compile(_KEY).fullmatch
    for file, status in sorted(found, key=lambda each: -each[1].st_mtime_ns):
        if file.name.startswith(".clave-"):
            if status.st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(file, ignore_errors=True)
        elif is_key(file.name) and (room := room - status.st_size) < 0:
            Path(file).unlink(missing_ok=True)
