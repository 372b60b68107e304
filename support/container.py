"""The `.clave` container and its JSON twin: a description, and named runs of bytes."""

import base64
import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from .blobs import Blobs, OpenFile, Span
from .dtypes import Array, as_bytes
from .errors import ModelError

FORMAT_VERSION = 2
ALIGNMENT = 64

_MAGIC = b"\x89CLAVE\r\n"
_PREFIX = struct.Struct("<8sIIQ")
"""The magic, the version, the CRC-32 of all that follows, and the length of the header."""


@dataclass(frozen=True)
class Container:
    description: dict[str, Any]
    blobs: Mapping[str, Array]
    """Read back, they are `Blobs`."""
    version: int = 1
    """The oldest format that can hold it, so that as many releases as possible open the file."""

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
        prefix = _PREFIX.pack(_MAGIC, self.version, _checksum([header, *parts]), len(header))
        file.writelines([prefix, header, *parts])

    def write_json(self, file: BinaryIO) -> None:
        document = {
            "format": "clave",
            "version": self.version,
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
    """Each blob is read when it is asked for, so that a large program never has to fit twice."""
    file = OpenFile(path)
    prefix = file.read(0, min(_PREFIX.size, file.size)).tobytes()
    if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
        raise ValueError("it does not start as a .clave file does")
    _, version, checksum, length = _PREFIX.unpack(prefix)
    _require_known(path, version)
    rest = Span(file, _PREFIX.size, file.size - _PREFIX.size)
    _require_intact(checksum, _checksum(piece.data for _, piece in rest.pieces()))
    header = json.loads(Span(file, rest.offset, length).read().tobytes())
    blobs = {
        name: Span(file, rest.offset + length + offset, size)
        for name, (offset, size) in header["blobs"].items()
    }
    return Container(header["description"], Blobs(blobs), version)


def _read_json(path: Path) -> Container:
    document = json.loads(path.read_bytes())
    if "format" not in document or document["format"] != "clave":
        raise ValueError("Clave did not write it")
    _require_known(path, document["version"])
    blobs = {n: np.frombuffer(base64.b64decode(x), np.uint8) for n, x in document["blobs"].items()}
    container = Container(document["description"], Blobs(blobs), document["version"])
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
