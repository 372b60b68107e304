"""Calibration data from files, in the batches that a program takes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from ...api.array_files import array_sets, read_arrays
from ...support.dtypes import Array, TensorSpec
from ...support.errors import InputError

Sample = dict[str, Array]


def calibration_batches(paths: Sequence[Path], specs: Mapping[str, TensorSpec]) -> Iterator[Sample]:
    """A file may hold any number of rows. A last batch that is short repeats its own."""
    batch = next((spec.shape[0] for spec in specs.values() if spec.shape), 1)
    rows: list[Sample] = []
    for path in (found for given in paths for found in _sets(given.expanduser())):
        arrays = read_arrays([str(path)], list(specs), "input")
        if all(name in specs and x.shape == specs[name].shape for name, x in arrays.items()):
            yield arrays
            continue
        for row in _rows(path, arrays, specs):
            rows.append(row)
            if len(rows) == batch:
                yield _stacked(rows)
                rows = []
    if rows:
        yield _stacked(list(islice(cycle(rows), batch)))


def _sets(path: Path) -> list[Path]:
    """A folder holds one set of tensors, or else several sets as files or as folders."""
    return [path] if not path.is_dir() or (path / "input_0.pb").exists() else array_sets(path)


def _rows(path: Path, arrays: Sample, specs: Mapping[str, TensorSpec]) -> Iterator[Sample]:
    rows: Sample = {}
    for name, array in arrays.items():
        if name not in specs:
            names = ", ".join(map(repr, specs))
            raise InputError(f"{path} holds {name!r}, but the model's inputs are {names}")
        shape = specs[name].shape
        if not shape or array.shape[max(array.ndim - len(shape) + 1, 0) :] != shape[1:]:
            raise InputError(f"{path} has {name!r} of shape {list(array.shape)}, not {list(shape)}")
        rows[name] = array.reshape(-1, *shape[1:])
    if len({len(array) for array in rows.values()}) > 1:
        raise InputError(f"the arrays in {path} have different numbers of rows")
    return (dict(zip(rows, row)) for row in zip(*rows.values()))


def _stacked(rows: Sequence[Sample]) -> Sample:
    shared = (name for name in rows[0] if all(name in row for row in rows))
    return {name: np.stack([row[name] for row in rows]) for name in shared}
