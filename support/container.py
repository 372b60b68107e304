"""The `.clave` container and its JSON twin: a description, and named runs of bytes."""

import base64
import json
import mmap
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np

from .dtypes import Array, as_bytes
from .errors import ModelError

FORMAT_VERSION = 1
ALIGNMENT = 64

_PIECE_BYTES = 4 << 20
_MAGIC = b"\x89CLAVE\r\n"
_PREFIX = struct.Struct("<8sIIQ")
"""The magic, the version, the CRC-32 of all that follows, and the length of the header."""


@dataclass(frozen=True)
class Container:
    description: dict[str, Any]
    blobs: Mapping[str, Array]
    """Read back, each is an array of bytes."""

    def write_binary(self, file: BinaryIO) -> None:
        places: dict[str, tuple[int, int]] = {}
        parts: list[bytes | memoryview] = []
        offset = 0
        for name, array in self.blobs.items():
            places[name] = offset, array.nbytes
            parts += [as_bytes(array).data, padding := bytes(-array.nbytes % ALIGNMENT)]
            offset += array.nbytes + len(padding)
        header = json.dumps({"description": self.description, "blobs": places}).encode()
        header += b" " * (-(_PREFIX.size + len(header)) % ALIGNMENT)
        prefix = _PREFIX.pack(_MAGIC, FORMAT_VERSION, _checksum([header, *parts]), len(header))
        file.writelines([prefix, header, *parts])

    def write_json(self, file: BinaryIO) -> None:
        document = {
            "format": "clave",
            "version": FORMAT_VERSION,
            "checksum": self.json_checksum(),
            "description": self.description,
            "blobs": {
                n: base64.b64encode(as_bytes(x).data).decode() for n, x in self.blobs.items()
            },
        }
        pieces = json.JSONEncoder(ensure_ascii=False, indent=1).iterencode(document)
        file.writelines(piece.encode() for piece in pieces)
        file.write(b"\n")

    def json_checksum(self) -> int:
        """It stays the same when a tool respaces the JSON or sorts its keys."""
        names = sorted(self.blobs)
        text = json.dumps([self.description, names], sort_keys=True).encode()
        return _checksum([text, *(as_bytes(self.blobs[name]).data for name in names)])


def read_container(path: Path, is_json: bool) -> Container:
    try:
        return _read_json(path) if is_json else _read_binary(path)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        RecursionError,
        OverflowError,
    ) as error:
        raise ModelError(f"{path} is damaged, or not a saved program: {error}") from None


def _read_binary(path: Path) -> Container:
    """The blobs are views of the mapped file."""
    with path.open("rb") as file:
        data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    if len(data) < _PREFIX.size or bytes(data[: len(_MAGIC)]) != _MAGIC:
        raise ValueError("it does not start as a .clave file does")
    (_, version, checksum, length), rest = _PREFIX.unpack_from(data), data[_PREFIX.size :]
    _require_known(path, version)
    _require_intact(checksum, _checksum(_pieces(rest)))
    header = json.loads(bytes(rest[:length]))
    blobs = {
        name: np.frombuffer(rest, np.uint8, size, length + offset)
        for name, (offset, size) in header["blobs"].items()
    }
    return Container(header["description"], blobs)


def _pieces(data: memoryview) -> Iterator[memoryview]:
    for start in range(0, len(data), _PIECE_BYTES):
        yield data[start : start + _PIECE_BYTES]
        forget_pages(data)


def forget_pages(blob: object) -> None:
    """If it views a mapped file, that takes no more memory until it is read again."""
    while isinstance(blob, np.ndarray | memoryview):
        blob = cast(object, blob.obj if isinstance(blob, memoryview) else cast(Array, blob).base)
    if isinstance(blob, mmap.mmap) and sys.platform != "win32":
        blob.madvise(mmap.MADV_DONTNEED)


def _read_json(path: Path) -> Container:
    document = json.loads(path.read_bytes())
    if "format" not in document or document["format"] != "clave":
        raise ValueError("Clave did not write it")
    _require_known(path, document["version"])
    blobs = {n: np.frombuffer(base64.b64decode(x), np.uint8) for n, x in document["blobs"].items()}
    container = Container(document["description"], blobs)
    _require_intact(document["checksum"], container.json_checksum())
    return container


def _require_known(path: Path, version: int) -> None:
    if version > FORMAT_VERSION:
        raise ModelError(
            f"{path} has format {version}; this Clave reads up to {FORMAT_VERSION}: upgrade it"
        )
    if version < 1:
        raise ValueError(f"there is no format {version}")


def _require_intact(stored: int, computed: int) -> None:
    if stored != computed:
        raise ValueError("its checksum is wrong, so it was cut short or changed")


def _checksum(parts: Iterable[bytes | memoryview]) -> int:
    checksum = 0
    for part in parts:
        checksum = zlib.crc32(part, checksum)
    return checksum
