"""The files beside a model, held as they were when it was opened."""

import os
import sys
import threading
import weakref
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np

from .digests import digest_of
from .dtypes import Array
from .errors import ModelError

SMALL_FILE_BYTES = 16 << 20
"""A file up to this size is read at once. A larger one stays open."""
MOST_OPEN_FILES = 128
"""Some exporters write a file for each tensor, and a process may open only so many."""
LARGE_MODEL_BYTES = 2_000_000_000
"""The weights of a larger model stay in their files until they are needed."""
SMALL_LEAN_FILE_BYTES = 64 << 10
"""What `SMALL_FILE_BYTES` is for such a model."""

Version = tuple[int, int]
"""A file's size, and when it was modified."""


class HeldFile:
    """Outlives a change of its name. Threads and forks can share it."""

    def __init__(self, path: Path, version: Version | None = None) -> None:
        self._path, self._file = path, path.open("rb", buffering=0)
        weakref.finalize(self, self._file.close)
        self._version = version or _version(os.fstat(self._file.fileno()))
        self._seeking = threading.Lock()

    def __len__(self) -> int:
        return self._version[0]

    def __getitem__(self, span: slice) -> Array:
        data, done = np.empty(span.stop - span.start, np.uint8), 0
        while count := self._read(data[done:].data, span.start + done):
            done += count
        if done < data.size or _version(os.fstat(self._file.fileno())) != self._version:
            raise ModelError(f"{self._path} has been overwritten since the model was opened")
        return data

    def _read(self, target: memoryview, start: int) -> int:
        if sys.platform == "win32":  # it has no `preadv`, and no forks that would share a position
            with self._seeking:
                self._file.seek(start)
                return self._file.readinto(target)
        return os.preadv(self._file.fileno(), [target], start)

    def __getstate__(self) -> tuple[Path, Version]:
        _require_version(self._path, self._version)
        return self._path, self._version

    def __setstate__(self, state: tuple[Path, Version]) -> None:
        _require_version(*state)
        self.__init__(*state)


class HeldFiles:
    """By their locations, which are relative to the model's folder."""

    def __init__(self, model_path: Path | None, is_lean: bool = False) -> None:
        self.is_lean = is_lean
        """Whether weights are to stay in their files, as those of a large model do."""
        # Download caches link both the model and its data into one other folder.
        self._folders = model_path and (model_path.parent.resolve(), model_path.resolve().parent)
        self._files: dict[str, Array | HeldFile] = {}
        self._open_count = 0
        self.locations: dict[str, None] = {}
        """All that were asked for, in order, even in vain."""

    def weigh(self, locations: Iterable[str]) -> None:
        """Finds whether these files, which are about to be held, make a large model."""
        total = 0
        for location in locations:
            with suppress(ModelError, OSError, ValueError, RuntimeError):  # `hold` reports it
                total += self._path(location).stat().st_size
        self.is_lean |= total > LARGE_MODEL_BYTES

    def hold(self, location: str) -> Array | HeldFile:
        """An error's message follows the name of a tensor."""
        self.locations[location] = None
        if location not in self._files:
            self._files[location] = self._open(location)
        return self._files[location]

    def hold_model(self, path: Path) -> Array | HeldFile:
        """The model's own file, under its name."""
        try:
            return self.hold(path.name)
        except ModelError as error:
            raise ModelError(f"cannot read {path}: {error.__context__ or error}") from None

    def digests(self) -> list[str]:
        """Of what each holds now. Raises ModelError or OSError if one cannot be read."""
        return [digest_of(self.hold(location)) for location in list(self.locations)]

    def _path(self, location: str) -> Path:
        if self._folders is None:
            raise ModelError("is in an external file: pass the model's path")
        path = (self._folders[0] / location).resolve()
        if not any(map(path.is_relative_to, self._folders)):
            raise ModelError("lies outside the model's folder")
        return path

    def _open(self, location: str) -> Array | HeldFile:
        small, most = SMALL_FILE_BYTES, MOST_OPEN_FILES
        if self.is_lean:
            small, most = SMALL_LEAN_FILE_BYTES, max(most, _open_file_limit() // 4)
        try:
            size = (path := self._path(location)).stat().st_size
            if not path.is_file():
                raise ValueError(f"{path} is not a file")
            if size <= small or self._open_count >= most:
                return np.frombuffer(path.read_bytes(), np.uint8)
            self._open_count += 1
            return HeldFile(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"is external data that cannot be read: {error}") from None


def _open_file_limit() -> int:
    return 8192 if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")


def _version(status: os.stat_result) -> Version:
    return status.st_size, status.st_mtime_ns


def _require_version(path: Path, version: Version) -> None:
    if not os.access(path, os.R_OK) or _version(path.stat()) != version:
        raise ModelError(
            f"a pickle of this model refers to its external data {path}, "
            "which has changed or gone since the model was opened"
        )
