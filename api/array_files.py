"""Arrays in files, and summaries of them."""

import re
import zipfile
from collections.abc import Mapping, Sequence
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import write_array
from numpy.lib.npyio import NpzFile

from ..support.dtypes import Array, DType, TensorSpec
from ..support.errors import InputError
from ..support.files import replacing
from ..support.inputs import holds

SHOWN_ELEMENTS = 6


def read_arrays(arguments: Sequence[str], names: Sequence[str], role: str) -> dict[str, Array]:
    """Each is `NAME=FILE`, a `.npz` file, a test-data folder, or the file for the only name."""
    arrays: dict[str, Array] = {}
    for argument in arguments:
        # Both a name and a path may hold "=", so known names are tried first.
        known = max((n for n in names if argument.startswith(f"{n}=")), key=len, default="")
        name = known or ("" if Path(argument).exists() else argument.rpartition("=")[0])
        path = Path(argument[len(name) + 1 :] if name else argument).expanduser()
        contents = _read_folder(path, names, role) if path.is_dir() else _read_file(path)
        if isinstance(contents, dict):
            arrays |= {name: contents[name]} if name in contents else contents
        elif name or len(names) == 1:
            arrays[name or names[0]] = contents
        else:
            raise InputError(
                f"say which {role} {path} is for, as in NAME={path}, or use a .npz file"
            )
    return arrays


def array_sets(folder: Path) -> list[Path]:
    """Its `.npz` and `.npy` files and its test-data folders, with 2 before 10."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = [
        each
        for each in folder.iterdir()
        if not each.name.startswith(".")
        if each.suffix.lower() in (".npz", ".npy") or (each / "input_0.pb").exists()
    ]
    if not found:
        raise InputError(f"{folder} holds no data: .npz or .npy files, or test-data folders")
    return sorted(
        found, key=lambda each: [part.zfill(20) for part in re.split(r"(\d+)", each.name)]
    )


def holds_arrays(path: Path) -> bool:
    """Whether it is not a model."""
    is_tensor = path.suffix.lower() == ".pb" and path.name.lower().startswith("output_")
    return is_tensor or path.is_dir() or path.suffix.lower() in (".npy", ".npz")


def is_storable(dtype: DType) -> bool:
    return not dtype.is_storage and dtype is not DType.BFLOAT16


def narrowed(array: Array, spec: TensorSpec | None) -> Array:
    """A file holds the types that NumPy lacks in a wider one. Integers that do not fit stay."""
    if spec and not is_storable(spec.dtype) and array.dtype == spec.dtype.widened.numpy:
        fits = spec.dtype.is_float or holds(spec.dtype, array)
        return array.astype(spec.dtype.numpy) if fits else array
    return array


def write_arrays(path: Path, arrays: Mapping[str, Array], comment: bytes = b"") -> None:
    """Like `numpy.savez`, which cannot take every name. Types that NumPy lacks are widened."""

    def storable(array: Array) -> Array:
        dtype = DType.of(array.dtype)
        return array if is_storable(dtype) else array.astype(dtype.widened.numpy)

    is_single = path.suffix.lower() == ".npy"
    if is_single and len(arrays) != 1:
        raise InputError(f"{path} cannot hold {len(arrays)} outputs: use a .npz file")
    with replacing(path) as scratch, scratch.open("wb") as file:
        if is_single:
            write_array(file, storable(*arrays.values()))
            return
        with zipfile.ZipFile(file, "w") as archive:
            archive.comment = comment
            for name, array in arrays.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    write_array(member, storable(array))


def summary(array: Array) -> str:
    spec = TensorSpec.of(array)
    shown = [str(element) for element in array.flat[:SHOWN_ELEMENTS]]
    if array.size <= SHOWN_ELEMENTS:
        return f"{spec}  [{', '.join(shown)}]"
    values = array.astype(np.float64)
    with np.errstate(all="ignore"):
        statistics = f"min {values.min():.6g}  max {values.max():.6g}  mean {values.mean():.6g}"
    return f"{spec}  {statistics}  [{', '.join(shown)}, ...]"


def _read_folder(path: Path, names: Sequence[str], role: str) -> dict[str, Array]:
    """`input_0.pb` and so on. A tensor goes by its own name or, failing that, its number."""
    folder = path / "test_data_set_0" if (path / "test_data_set_0").is_dir() else path
    files = list(takewhile(Path.exists, (folder / f"{role}_{n}.pb" for n in count())))
    if not files or len(files) > len(names):
        raise InputError(f"{folder} has {len(files)} files {role}_N.pb, for {len(names)} {role}s")
    tensors = zip(map(_read_tensor, files), names)
    return {own if own in names else numbered: array for (own, array), numbered in tensors}


def _read_tensor(path: Path) -> tuple[str, Array]:
    from ..frontends.onnx.reading import read_tensor

    return read_tensor(path)


def _read_file(path: Path) -> Array | dict[str, Array]:
    if path.suffix.lower() == ".pb":
        return _read_tensor(path)[1]
    try:
        contents: Array | NpzFile[Any] = np.load(path)
        if not isinstance(contents, NpzFile):
            return contents
        # NumPy gives the bytes of a member that holds no array.
        members: dict[str, Array | bytes] = dict(contents)
        return {name: x for name, x in members.items() if not isinstance(x, bytes)}
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except MemoryError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except Exception:  # NumPy passes on the errors of zipfile, zlib and Python's own parser
        raise InputError(f"{path} is truncated, or not a .npy or .npz file of numbers") from None
