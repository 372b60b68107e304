"""Names for contents, which change whenever a byte does."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Protocol

from blake3 import blake3

PIECE_BYTES = 4 << 20
MOST_THREADS = 8

_COMPILER_FOLDERS = "api", "dialects", "frontends", "lowering", "passes", "runtime", "support"
_COMPILER_LIBRARIES = "clave", "numpy", "onnx", "xdsl"


class Sliceable(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, span: slice, /) -> Any: ...


def digest_of(data: Sliceable) -> str:
    """Large contents are hashed in pieces, side by side. One core is left for other work."""

    def of_piece(start: int) -> bytes:
        return blake3(data[start : min(start + PIECE_BYTES, len(data))]).digest()

    starts = range(0, len(data), PIECE_BYTES)
    if len(starts) > 1:
        threads = min(max((os.cpu_count() or 1) - 1, 1), MOST_THREADS)
        with suppress(RuntimeError), ThreadPoolExecutor(threads, "clave-hash") as pool:
            return key_of(*pool.map(of_piece, starts))
    return key_of(*map(of_piece, starts))  # a process that is ending gets no threads


def key_of(*parts: object) -> str:
    """For plain data, whose `repr` tells all."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@cache
def compiler_digest() -> str:
    """Of Clave's source too, since that changes more often than its version."""
    root, found = Path(__file__).parents[1], hashlib.sha256()
    for folder, _, names in sorted(x for top in _COMPILER_FOLDERS for x in os.walk(root / top)):
        for name in sorted(name for name in names if name.endswith((".py", ".cl"))):
            found.update(Path(folder, name).read_bytes())
    libraries = (x for name in _COMPILER_LIBRARIES for x in metadata.distributions(name=name))
    # The text starts with the version, and is slow to parse.
    return key_of(found.digest(), *(library.read_text("METADATA") for library in libraries))
