"""The files beside a model that hold its tensors, as they were when it was opened.

A session imports its model again for each new shape, so it must not find them by name again.
"""

import os
import weakref
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from onnx import TensorProto
from onnx.external_data_helper import uses_external_data

from ...support.dtypes import Array
from ...support.errors import ModelError

SMALL_FILE_BYTES = 16 << 20
"""A file up to this size is read at once. A larger one stays open."""
MOST_OPEN_FILES = 128
"""Some exporters write a file for each tensor, and a process may open only so many."""


class _Version(NamedTuple):
    size: int
    modified: int

    @staticmethod
    def of(status: os.stat_result) -> "_Version":
        return _Version(status.st_size, status.st_mtime_ns)


class _OpenFile:
    """Outlives a change of its name. Reads do not seek, so threads and forks can share it."""

    def __init__(self, path: Path, version: _Version | None = None) -> None:
        self._path, self._descriptor = path, os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self._version = version or _Version.of(os.fstat(self._descriptor))

    def __len__(self) -> int:
        return self._version.size

    def __getitem__(self, span: slice) -> Array:
        data, done = np.empty(span.stop - span.start, np.uint8), 0
        while count := os.preadv(self._descriptor, [data[done:].data], span.start + done):
            done += count
        if done < data.size or _Version.of(os.fstat(self._descriptor)) != self._version:
            raise ModelError(f"{self._path} has been overwritten since the model was opened")
        return data

    def __getstate__(self) -> tuple[Path, _Version]:
        _require_version(self._path, self._version)
        return self._path, self._version

    def __setstate__(self, state: tuple[Path, _Version]) -> None:
        _require_version(*state)
        self.__init__(*state)


def _require_version(path: Path, version: _Version) -> None:
    if not os.access(path, os.R_OK) or _Version.of(path.stat()) != version:
        raise ModelError(
            f"a pickle of this model refers to its external data {path}, "
            "which has changed or gone since the model was opened"
        )


class ExternalData:
    def __init__(self, model_path: Path | None, tensors: Iterable[TensorProto]) -> None:
        """A file that cannot be opened is an error only once one of its tensors is needed."""
        self._model_path = model_path
        self._files: dict[str, Array | _OpenFile] = {}
        self._problems: dict[str, str] = {}
        self._open_count = 0
        for location in dict.fromkeys(map(_location, filter(uses_external_data, tensors))):
            try:
                self._files[location] = self._open(location)
            except ModelError as error:
                self._problems[location] = str(error)

    def read(self, tensor: TensorProto, size: int) -> Array:
        """A tensor's bytes, of which there should be `size`."""
        if (location := _location(tensor)) not in self._files:
            raise ModelError(f"the data of tensor {tensor.name!r} {self._problems[location]}")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        file, offset = self._files[location], int(entries.get("offset", 0))
        if (length := int(entries.get("length", size))) != size:
            raise ValueError(f"its length is {length} bytes, not {size}")
        if not 0 <= offset <= len(file) - size:
            raise ModelError(f"{location} is too short to hold tensor {tensor.name!r}")
        try:
            return file[offset : offset + size]
        except OSError as error:
            raise ModelError(f"cannot read the external data {location}: {error}") from None

    def _open(self, location: str) -> Array | _OpenFile:
        if self._model_path is None:
            raise ModelError("is in an external file: pass the model's path")
        # Download caches link both the model and its data into one other folder.
        folders = self._model_path.parent.resolve(), self._model_path.resolve().parent
        try:
            path = (folders[0] / location).resolve()
            if not any(map(path.is_relative_to, folders)):
                raise ModelError("lies outside the model's folder")
            size = path.stat().st_size
            if not path.is_file():
                raise ValueError(f"{path} is not a file")
            if size <= SMALL_FILE_BYTES or self._open_count == MOST_OPEN_FILES:
                return np.frombuffer(path.read_bytes(), np.uint8)
            self._open_count += 1
            return _OpenFile(path)
        except (OSError, ValueError, RuntimeError) as error:
            raise ModelError(f"is external data that cannot be read: {error}") from None


def _location(tensor: TensorProto) -> str:
    return {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
