"""Runs of bytes that stay in their file until they are needed."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from weakref import finalize

import numpy as np

from .dtypes import Array
from .errors import ModelError

PIECE_BYTES = 1 << 20


class OpenFile:
    """It is read and not mapped, since a mapped file that is cut short kills the process."""

    def __init__(self, path: Path) -> None:
        self._path, self._file = path, path.open("rb")
        finalize(self, self._file.close)
        self._opened = self._version()
        self.size = self._opened[0]

    def read(self, offset: int, size: int) -> Array:
        """The bytes that were there when it was opened, or else an error."""
        data = np.empty(size, np.uint8)
        try:
            self._file.seek(offset)
            is_whole = self._file.readinto(data.data) == size
        except OSError as error:
            raise ModelError(f"cannot read {self._path}: {error.strerror}") from None
        if not is_whole or self._version() != self._opened:
            raise ModelError(f"{self._path} was overwritten while it was being loaded")
        return data

    def _version(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class Span:
    file: OpenFile
    offset: int
    size: int

    def __post_init__(self) -> None:
        are_whole = type(self.offset) is type(self.size) is int
        if not (are_whole and 0 <= self.offset <= self.offset + self.size <= self.file.size):
            raise ValueError("a part of it lies outside the file")

    def read(self) -> Array:
        return self.file.read(self.offset, self.size)

    def pieces(self) -> Iterator[tuple[int, Array]]:
        """Each with its offset in the span."""
        for start in range(0, self.size, PIECE_BYTES):
            yield start, self.file.read(self.offset + start, min(PIECE_BYTES, self.size - start))


class Blobs(Mapping[str, Array]):
    """Arrays of bytes. One that is in a file is read at each look-up, and not kept."""

    def __init__(self, sources: Mapping[str, Span | Array]) -> None:
        self.sources = sources

    def __getitem__(self, name: str) -> Array:
        source = self.sources[name]
        return source.read() if isinstance(source, Span) else source

    def __iter__(self) -> Iterator[str]:
        return iter(self.sources)

    def __len__(self) -> int:
        return len(self.sources)

    def folder(self, name: str) -> "Blobs":
        """Those named `name/KEY`, by their keys."""
        inside = (key for key in self.sources if key.startswith(f"{name}/"))
        return Blobs({key.partition("/")[2]: self.sources[key] for key in inside})

    def blanks(self) -> dict[str, Array]:
        """Arrays of the same sizes, which take no reading and no memory."""
        zero = np.zeros((), np.uint8)
        return {name: np.broadcast_to(zero, source.size) for name, source in self.sources.items()}


class Handover(Mapping[str, Array]):
    """Lets go of each array at its one look-up, so that it is freed once it has been copied."""

    def __init__(self, arrays: Mapping[str, Array]) -> None:
        self._arrays = dict(arrays)

    def __getitem__(self, name: str) -> Array:
        return self._arrays.pop(name)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._arrays))

    def __len__(self) -> int:
        return len(self._arrays)
