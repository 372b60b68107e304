"""Arrays in files, and summaries of them."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import write_array
from numpy.lib.npyio import NpzFile

from ...support.dtypes import Array, DType, TensorSpec
from ...support.errors import InputError
from ...support.files import replacing

SHOWN_ELEMENTS = 6


def read_inputs(arguments: Sequence[str], names: Sequence[str]) -> dict[str, Array]:
    """Each is `NAME=FILE.npy`, `FILE.npz`, or just `FILE.npy` for a model with one input."""
    inputs: dict[str, Array] = {}
    for argument in arguments:
        # Both a name and a path may hold "=", so known names are tried first.
        known = max(
            (name for name in names if argument.startswith(f"{name}=")), key=len, default=""
        )
        name = known or ("" if Path(argument).exists() else argument.rpartition("=")[0])
        path = Path(argument[len(name) + 1 :] if name else argument).expanduser()
        contents = _load(path)
        if isinstance(contents, dict):
            inputs |= {name: contents[name]} if name in contents else contents
        elif name or len(names) == 1:
            inputs[name or names[0]] = contents
        else:
            raise InputError(f"say which input {path} is for, as in --input NAME={path}")
    return inputs


def write_outputs(path: Path, outputs: Mapping[str, Array]) -> None:
    """Like `numpy.savez`, which cannot take every name. bfloat16 is saved as float32."""
    with replacing(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        for name, array in outputs.items():
            is_bfloat = DType.of(array.dtype) is DType.BFLOAT16
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                write_array(member, array.astype(np.float32) if is_bfloat else array)


def summary(array: Array) -> str:
    spec = TensorSpec.of(array)
    shown = [str(element) for element in array.flat[:SHOWN_ELEMENTS]]
    if array.size <= SHOWN_ELEMENTS:
        return f"{spec}  [{', '.join(shown)}]"
    values = array.astype(np.float64)
    with np.errstate(all="ignore"):
        statistics = f"min {values.min():.6g}  max {values.max():.6g}  mean {values.mean():.6g}"
    return f"{spec}  {statistics}  [{', '.join(shown)}, ...]"


def _load(path: Path) -> Array | dict[str, Array]:
    try:
        contents: Array | NpzFile[Any] = np.load(path)
        return dict(contents) if isinstance(contents, NpzFile) else contents
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (ValueError, EOFError, zipfile.BadZipFile):
        raise InputError(f"{path} is truncated, or not a .npy or .npz file of numbers") from None
