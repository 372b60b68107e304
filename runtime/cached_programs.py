"""Whole programs in the cache. A missing, damaged or unwritable entry only costs time.

An entry is a `.clave` container without its large weights. Each of those is an entry of its own,
which the programs of a model share: its bytes, and then their CRC-32.
"""

import dataclasses
import os
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pyopencl as cl

from ..support.blobs import PIECE_BYTES, Blobs, OpenFile, Span
from ..support.container import read_container
from ..support.device import Target
from ..support.digests import key_of
from ..support.dtypes import Array
from ..support.errors import DeviceError, Error, ModelError
from ..support.files import replacing
from . import cache
from .device_program import DeviceProgram
from .devices import Device, choose_device
from .memory import read
from .saved import Executable, executable_of

SMALLEST_SHARED = 64 * 1024
"""The bytes from which a weight is worth a file."""
_CHECKSUM_BYTES = 4

_one_writer = threading.Lock()


@dataclass(frozen=True)
class CachedProgram:
    path: Path
    executable: Executable
    notes: Mapping[str, Any]
    """What its writer added."""

    def start(self, device: Device) -> DeviceProgram | None:
        """None if a weight is lost or damaged."""
        shared = _shared_weights(self.executable, self.path.parent)
        small = cast(Blobs, self.executable.weights).sources
        weights = Blobs(_WeightFiles(small, shared))
        try:
            program = DeviceProgram(device, dataclasses.replace(self.executable, weights=weights))
        except (ModelError, ValueError):  # and others may be damaged too
            useless = self.path, *shared.values()
        except (OSError, DeviceError):
            useless = (self.path,)
        else:
            with suppress(OSError):
                for path in (*shared.values(), self.path):
                    os.utime(path)
            return program
        _remove(*useless)
        return None


def device_for(target: Target, wanted: str | int | None) -> Device:
    return choose_device(target if target in ("cpu", "gpu") else None, wanted)


def device_key(device: Device) -> str:
    """Of all that a compiled program depends on in its device."""
    traits = device.handle.platform.version, device.description, device.likely_features
    return key_of(str(device), traits)


def find(key: str) -> CachedProgram | None:
    if not cache.holds(key, cache.PROGRAMS):
        return None
    path = cache.entry(key, cache.PROGRAMS)
    with suppress(ModelError, LookupError, ExceptionGroup):
        container = read_container(path, is_json=False)
        return CachedProgram(path, executable_of(container), container.description["notes"])
    _remove(path)
    return None


class Writing:
    """Of an entry, with small ones `beside` it, if it `is_valid` by then.

    It holds the program's weights on the device, and nothing else of its memory.
    """

    def __init__(
        self,
        key: str,
        program: DeviceProgram,
        notes: Mapping[str, Any],
        beside: Mapping[str, bytes],
        is_valid: Callable[[], bool],
    ) -> None:
        self._path, self._device = cache.entry(key, cache.PROGRAMS).absolute(), program.target
        self._executable = Executable(program.manifest, program.ir, {}, program.device)
        self._weights, self._notes = program.weights, notes
        self._beside, self._is_valid, self._room = beside, is_valid, cache.most_bytes()

    def start(self) -> None:
        """In a thread, for which the process waits before it ends."""
        with suppress(RuntimeError):  # the process is ending already
            threading.Thread(target=self._run, name="clave-cache", daemon=False).start()

    def _run(self) -> None:
        size = sum(spec.nbytes for spec in self._executable.manifest.weights.values())
        with _one_writer, suppress(OSError, Error, cl.Error, MemoryError, RuntimeError):
            if size < self._room and self._is_valid():
                self._path.parent.mkdir(parents=True, exist_ok=True)
                self._write(cl.CommandQueue(self._device.context))
                cache.evict(self._path.parents[1], self._room)

    def _write(self, queue: cl.CommandQueue) -> None:
        folder, specs = self._path.parent, self._executable.manifest.weights
        shared = _shared_weights(self._executable, folder)
        for digest, path in shared.items():
            try:
                os.utime(path)
            except FileNotFoundError:
                with replacing(path) as scratch, scratch.open("wb") as file:
                    _write_weight(queue, self._weights[digest].buffer, specs[digest].nbytes, file)
        small = {
            digest: read(queue, self._weights[digest].buffer, spec)
            for digest, spec in specs.items()
            if digest not in shared
        }
        container = dataclasses.replace(self._executable, weights=small).to_container()
        container.description["notes"] = self._notes
        for key, data in self._beside.items():
            cache.write(folder / key, data)
        with replacing(self._path) as scratch, scratch.open("wb") as file:
            container.write_binary(file)


def _write_weight(queue: cl.CommandQueue, buffer: cl.Buffer, size: int, file: BinaryIO) -> None:
    room, checksum = np.empty(PIECE_BYTES, np.uint8), 0
    for offset in range(0, size, PIECE_BYTES):
        cl.enqueue_copy(queue, piece := room[: size - offset], buffer, src_offset=offset)
        checksum = zlib.crc32(piece.data, checksum)
        file.write(piece.data)
    file.write(checksum.to_bytes(_CHECKSUM_BYTES, "little"))


class _CheckedSpan(Span):
    """It is checked on its way to the device, so that it is read only once."""

    def read(self) -> Array:
        self._require_intact(zlib.crc32((data := super().read()).data))
        return data

    def pieces(self) -> Iterator[tuple[int, Array]]:
        checksum = 0
        for offset, piece in super().pieces():
            checksum = zlib.crc32(piece.data, checksum)
            yield offset, piece
        self._require_intact(checksum)

    def _require_intact(self, checksum: int) -> None:
        if checksum != int.from_bytes(self.file.read(self.size, _CHECKSUM_BYTES).data, "little"):
            raise ModelError("a weight in the cache is damaged")


class _WeightFiles(Mapping[str, Span | Array]):
    """Each file is opened at its look-up, since a process may hold only so many."""

    def __init__(self, small: Mapping[str, Span | Array], shared: Mapping[str, Path]) -> None:
        self._small, self._shared = small, shared

    def __getitem__(self, digest: str) -> Span | Array:
        if digest in self._small:
            return self._small[digest]
        file = OpenFile(self._shared[digest])
        if file.size < SMALLEST_SHARED:  # even four zeros would pass the check
            raise ModelError("a weight in the cache is cut short")
        return _CheckedSpan(file, 0, file.size - _CHECKSUM_BYTES)

    def __iter__(self) -> Iterator[str]:
        return iter([*self._small, *self._shared])

    def __len__(self) -> int:
        return len(self._small) + len(self._shared)


def _shared_weights(executable: Executable, folder: Path) -> dict[str, Path]:
    specs = executable.manifest.weights.items()
    return {
        x: folder / key_of(x, spec.nbytes) for x, spec in specs if spec.nbytes >= SMALLEST_SHARED
    }


def _remove(*paths: Path) -> None:
    """Not while an error is handled: its frames hold files open, which Windows will not remove."""
    for path in paths:
        with suppress(OSError):
            path.unlink()
