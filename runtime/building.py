"""Building kernels, with a cache of the driver's binaries on disk."""

import hashlib
import os
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import platformdirs
import pyopencl as cl
from pyopencl._cl import _Program  # pyright: ignore[reportPrivateUsage]

from ..support.errors import FileError
from ..support.files import replacing
from .devices import Device
from .drivers import driver_errors

FORMAT_VERSION = 1
_CHECKSUM_BYTES = 32

# Some drivers log a line for every build. A build that fails raises an error with its log.
warnings.filterwarnings("ignore", category=cl.CompilerWarning)


def cache_folder() -> Path:
    chosen = os.environ.get("CLAVE_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("clave")


def build(device: Device, source: str, options: Sequence[str]) -> cl.Program:
    """A missing, damaged or unwritable cache entry only costs time."""
    identity = repr((str(device), device.handle.platform.version, tuple(options), source))
    entry = (
        cache_folder()
        / f"kernels-v{FORMAT_VERSION}"
        / hashlib.sha256(identity.encode()).hexdigest()
    )
    with suppress(OSError, cl.Error):
        data = entry.read_bytes()
        checksum, binary = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
        if checksum == hashlib.sha256(binary).digest():  # drivers can crash on a damaged binary
            return cl.Program(device.context, [device.handle], [binary]).build(options)

    with driver_errors(f"building kernels for {device}"):
        # From the bare handle, since pyopencl would otherwise keep a second cache of its own.
        program = cl.Program(_Program(device.context, source)).build(options)
    with suppress(OSError, FileError, cl.Error):
        (binary,) = program.binaries
        entry.parent.mkdir(parents=True, exist_ok=True)
        with replacing(entry) as scratch:
            scratch.write_bytes(hashlib.sha256(binary).digest() + binary)
    return program
