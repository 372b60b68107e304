"""The drivers' binaries on disk. A missing, damaged or unwritable entry only costs time."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

import platformdirs

from ..support.errors import FileError
from ..support.files import replacing

FORMAT_VERSION = 1
_CHECKSUM_BYTES = 32


def cache_folder() -> Path:
    chosen = os.environ.get("CLAVE_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("clave")


def recall(key: str) -> bytes | None:
    with suppress(OSError):
        data = _entry(key).read_bytes()
        checksum, binary = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(binary).digest():  # drivers can crash on a damaged binary
            return binary
    return None


def store(key: str, binary: bytes) -> None:
    with suppress(OSError, FileError):
        _entry(key).parent.mkdir(parents=True, exist_ok=True)
        with replacing(_entry(key)) as scratch:
            scratch.write_bytes(hashlib.sha256(binary).digest() + binary)


def entries() -> list[Path]:
    """Of every format. Whatever else the folder holds is not Clave's."""
    patterns = (f"{folder}/{'[0-9a-f]' * 64}" for folder in ("kernels-v*", "weights"))
    return [entry for pattern in patterns for entry in cache_folder().glob(pattern)]


def clear() -> None:
    try:
        for entry in entries():
            entry.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(f"cannot remove {error.filename}: {error.strerror}") from None


def _entry(key: str) -> Path:
    return cache_folder() / f"kernels-v{FORMAT_VERSION}" / key
