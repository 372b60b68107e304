"""The inputs of a job, and its results in memory and on disk."""

import hashlib
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np

from ...support.dtypes import Array, TensorSpec
from ...support.errors import Error, InputError
from ...support.files import make_folder
from ..array_files import array_sets, narrowed, read_arrays, write_arrays


@dataclass(frozen=True)
class JobResult:
    name: str
    """The input's file or folder, or else its position."""
    outputs: dict[str, Array] | None
    error: str | None = None
    """Why there are no outputs."""


@dataclass(frozen=True)
class Item:
    name: str
    arrays: dict[str, Array]
    error: str | None = None


def items_of(inputs: object, specs: Mapping[str, TensorSpec]) -> tuple[Iterator[Item], int | None]:
    """Each is read only when its turn comes. Also gives their number, if that is known."""
    if isinstance(inputs, str | os.PathLike):
        paths = array_sets(Path(cast(str, inputs)).expanduser())
        return (_from_file(path, specs) for path in paths), len(paths)
    if isinstance(inputs, Mapping) or not isinstance(inputs, Iterable):
        raise InputError("the inputs should be a folder, or an iterable of dicts of arrays")
    total = len(inputs) if isinstance(inputs, Sized) else None
    return (_from_dict(str(n), x) for n, x in enumerate(cast(Iterable[object], inputs))), total


def _from_file(path: Path, specs: Mapping[str, TensorSpec]) -> Item:
    try:
        arrays = read_arrays([str(path)], list(specs), "input")
    except Error as error:
        return Item(path.name, {}, str(error))
    return Item(path.name, {name: narrowed(x, specs.get(name)) for name, x in arrays.items()})


def _from_dict(name: str, given: object) -> Item:
    """It copies, since a generator may fill the same arrays again."""
    try:
        return Item(name, {key: np.array(x) for key, x in cast(Any, given).items()})
    except (AttributeError, TypeError, ValueError) as error:
        return Item(name, {}, f"the input is not a dict of arrays: {error}")


class Store:
    """A `.npz` file for each result. Its comment is a digest of the program and of the input."""

    def __init__(self, folder: Path, program: str, specs: Mapping[str, TensorSpec]) -> None:
        self._folder, self._program, self._specs = folder.expanduser(), program, specs
        make_folder(self._folder)

    def recall(self, item: Item) -> JobResult | None:
        """None for a result that is missing, damaged, or of another program or input."""
        path = self._path(item)
        with suppress(OSError, zipfile.BadZipFile, InputError):
            arrays = read_arrays([str(path)], [], "output")
            with zipfile.ZipFile(path) as archive:
                is_current = archive.comment == self._stamp(item)
            # No checksum covers an archive's list of members.
            if is_current and arrays.keys() == self._specs.keys():
                return JobResult(
                    item.name, {n: narrowed(x, self._specs[n]) for n, x in arrays.items()}
                )
        return None

    def keep(self, item: Item, result: JobResult) -> None:
        if result.outputs is not None:
            write_arrays(self._path(item), result.outputs, self._stamp(item))

    def _path(self, item: Item) -> Path:
        return self._folder / (item.name if item.name.endswith(".npz") else f"{item.name}.npz")

    def _stamp(self, item: Item) -> bytes:
        digest = hashlib.sha256(self._program.encode())
        for name, array in item.arrays.items():
            digest.update(repr((name, array.shape, array.dtype.name)).encode() + array.tobytes())
        return f"clave-result 1 {digest.hexdigest()}".encode()
