"""The drivers' binaries on disk. A missing, damaged or unwritable entry only costs time."""

import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..support.errors import FileError, InputError
from ..support.files import replacing
from ..support.scratch_folders import ABANDONED_SECONDS

FORMAT_VERSION = 1
DEFAULT_MEGABYTES = 1000
_CHECKSUM_BYTES = 32
_KEY = "[0-9a-f]" * 64


def cache_folder() -> Path:
    chosen = os.environ.get("CLAVE_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("clave")


def recall(key: str) -> bytes | None:
    with suppress(OSError):
        data = _entry(key).read_bytes()
        checksum, binary = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(binary).digest():  # drivers can crash on a damaged binary
            with suppress(OSError):
                os.utime(_entry(key))
            return binary
    return None


def store(key: str, binary: bytes) -> None:
    with suppress(OSError, FileError):
        _entry(key).parent.mkdir(parents=True, exist_ok=True)
        with replacing(_entry(key)) as scratch:
            scratch.write_bytes(hashlib.sha256(binary).digest() + binary)
        _evict()


def entries() -> list[Path]:
    """Of every format. Whatever else the folder holds is not Clave's."""
    patterns = (f"{folder}/{_KEY}" for folder in ("kernels-v*", "weights"))
    return [entry for pattern in patterns for entry in cache_folder().glob(pattern)]


def clear() -> None:
    try:
        for entry in entries():
            entry.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot remove {error.filename}: {error.strerror}") from None


def _evict() -> None:
    """What killed writers left, and the entries that went unused for longest, down to the bound."""
    megabytes = os.environ.get("CLAVE_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
    if not megabytes.isdecimal():
        raise InputError(f"CLAVE_CACHE_MB should be a whole number, not {megabytes!r}")
    room, found = int(megabytes) * 10**6, dict[Path, os.stat_result]()
    for path in cache_folder().glob("kernels-v*/*"):
        with suppress(OSError):  # another process was faster
            found[path] = path.stat()
    for path in sorted(found, key=lambda path: -found[path].st_mtime_ns):
        if path.name.startswith(".clave-"):
            if found[path].st_mtime < time.time() - ABANDONED_SECONDS:
                shutil.rmtree(path, ignore_errors=True)
        elif path.match(_KEY) and (room := room - found[path].st_size) < 0:
            path.unlink(missing_ok=True)


def _entry(key: str) -> Path:
    return cache_folder() / f"kernels-v{FORMAT_VERSION}" / key
