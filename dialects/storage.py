"""IR on disk: a `.mlir` file, and its large constants in a safetensors file beside it."""

import glob
import io
import re
import shutil
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors
import safetensors.numpy
from xdsl.dialects.builtin import ModuleOp

from ..support.dtypes import Array
from ..support.errors import FileError, IRError
from ..support.files import replacing
from ..support.formats import ir_version
from . import graph
from .text import parse_ir, print_ir

FORMAT_VERSION = 2
WEIGHTS_VERSION = 1
SEPARATOR = "// -----"
WEIGHTS_SUFFIX = ".weights.safetensors"


def write_ir(path: Path, *modules: ModuleOp, generic: bool = False, header: str = "") -> None:
    arrays = {key: _storable(x) for module in modules for key, x in stored_arrays(module).items()}
    text = f"{SEPARATOR}\n".join(print_ir(x, locations=True, generic=generic) for x in modules)
    version = max(map(ir_version, map(print_ir, modules) if generic else [text]), default=1)
    text = f"{header}\n{text}" if header else text
    # Readers look in every weights file, so at each step the text that is there finds its own.
    pending = path.with_suffix(f".pending-{uuid.uuid4().hex[:8]}{WEIGHTS_SUFFIX}")
    earlier = f"{glob.escape(path.stem)}.pending-{'[0-9a-f]' * 8}{WEIGHTS_SUFFIX}"
    abandoned = list(path.parent.glob(earlier))
    try:
        with replacing(path) as text_file:
            text_file.write_text(f"// Clave IR, format {version}\n{text}", "utf-8", newline="\n")
            if arrays and text_file != path:  # a device such as /dev/null has nothing beside it
                with replacing(pending) as weights_file:
                    _save_arrays(arrays, weights_file)
                    # Whoever may read the text may read its weights. safetensors allows nobody.
                    shutil.copymode(path if path.exists() else text_file, weights_file)
    except FileError:
        with suppress(OSError):
            pending.unlink()
        raise
    with suppress(OSError):
        pending.replace(path.with_suffix(WEIGHTS_SUFFIX))
    for file in abandoned:  # by a save that was killed
        with suppress(OSError):
            file.unlink()


def stored_arrays(module: ModuleOp) -> dict[str, Array]:
    """By digest, the constants that are too large for the text."""
    return {value.digest: value.array for value in _constants(module) if not value.is_inline}


def read_ir(path: Path) -> ModuleOp:
    return parse_ir(read_text(path), str(path), weights=weights_beside(path))


def read_text(path: Path) -> str:
    try:
        return decode_text(path.read_bytes(), str(path))
    except OSError as error:
        raise IRError(f"cannot read {path}: {error.strerror}") from None


def decode_text(data: bytes, name: str) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig").read()
    except UnicodeError:
        raise IRError(f"{name} is not UTF-8 text, so it cannot be IR") from None
    header = re.match(r"// Clave IR, format (\d{1,9})", text)
    if header and int(header[1]) > FORMAT_VERSION:
        raise IRError(
            f"{name} has format {header[1]}; this Clave reads up to {FORMAT_VERSION}: upgrade it"
        )
    return text


def weights_beside(path: Path) -> Mapping[str, Callable[[], Array]]:
    """A reader for each array stored in the folder of `path`, by digest.

    Arrays are found by content, so an edited copy of a `.mlir` file shares the original's weights.
    """
    own = path.with_suffix(WEIGHTS_SUFFIX)
    files: dict[str, tuple[Path, Any]] = {}
    for file in sorted(path.parent.glob(f"*{WEIGHTS_SUFFIX}"), key=own.__eq__):
        try:
            # Not mapped, since a mapped file that is cut short kills the process.
            stored = cast(Any, safetensors).safe_open(file, "numpy", backend="pread")
        except (OSError, safetensors.SafetensorError) as error:
            if file == own:
                raise IRError(f"cannot read the weights in {file}: {error}") from None
            continue
        files |= dict.fromkeys(stored.keys(), (file, stored))
    return _Readers(files)


class _Readers(Mapping[str, Callable[[], Array]]):
    """Looking one up reads the array, so that IR, once parsed, no longer depends on the file."""

    def __init__(self, files: Mapping[str, tuple[Path, Any]]) -> None:
        self._files, self._arrays = files, dict[str, Array]()

    def __getitem__(self, digest: str) -> Callable[[], Array]:
        file, stored = self._files[digest]
        if digest not in self._arrays:
            try:
                self._arrays[digest] = stored.get_tensor(digest)
            except (OSError, safetensors.SafetensorError) as error:
                raise IRError(f"cannot read the weights in {file}: {error}") from None
        return self._arrays[digest].view

    def __iter__(self) -> Iterator[str]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _storable(array: Array) -> Array:
    """The types that NumPy itself lacks are stored as their bits."""
    array = np.ascontiguousarray(array)
    return array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")


def _save_arrays(arrays: dict[str, Array], path: Path) -> None:
    try:
        cast(Any, safetensors.numpy).save_file(arrays, path, {"clave_format": str(WEIGHTS_VERSION)})
    except safetensors.SafetensorError as error:
        raise FileError(f"cannot write {path.name}: {error}") from None


def _constants(module: ModuleOp) -> Iterator[graph.FrozenArray]:
    for function in graph.functions(module):
        yield from graph.input_defaults(function).values()
    yield from (op.value.data for op in module.walk() if isinstance(op, graph.ConstantOp))
