"""Calibration data from files, in the batches that a program takes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from ...api.array_files import array_sets, read_arrays
from ...support.dtypes import Array, Shape, TensorSpec
from ...support.errors import InputError
from ...support.sizes import highest, lowest, same, typical
from ..size_flags import allows

Sample = dict[str, Array]

OPEN_BATCH = 16
"""The most rows in a batch of open size, unless it typically has more."""


def calibration_batches(paths: Sequence[Path], specs: Mapping[str, TensorSpec]) -> Iterator[Sample]:
    """A file may hold any number of rows. Those of one shape are grouped into batches, and a last
    batch that is too short repeats its own."""
    batch = next((spec.shape[0] for spec in specs.values() if spec.shape), 1)
    most = min(max(typical(batch), OPEN_BATCH), highest(batch))
    has_rows = all(spec.rank > 1 and same(spec.shape[0], batch) for spec in specs.values())
    waiting: defaultdict[tuple[Shape, ...], list[Sample]] = defaultdict(list)
    for path in (found for given in paths for found in _sets(given.expanduser())):
        arrays = read_arrays([str(path)], list(specs), "input")
        if all(
            name in specs
            and allows(specs[name].shape, x.shape)
            and (not has_rows or lowest(batch) <= len(x) <= most)
            for name, x in arrays.items()
        ):
            yield arrays
            continue
        for row in _rows(path, arrays, specs):
            shapes = tuple(row[name].shape for name in specs if name in row and specs[name].is_open)
            waiting[shapes].append(row)
            if len(waiting[shapes]) == most:
                yield _stacked(waiting.pop(shapes))
    for rows in waiting.values():
        yield _stacked(list(islice(cycle(rows), max(len(rows), lowest(batch)))))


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
        row_shape = array.shape[max(array.ndim - len(shape) + 1, 0) :]
        if not shape or not allows(shape[1:], row_shape):
            raise InputError(f"{path} has {name!r} of shape {list(array.shape)}, not {list(shape)}")
        rows[name] = array.reshape(
            math.prod(array.shape[: array.ndim - len(row_shape)]), *row_shape
        )
    if len({len(array) for array in rows.values()}) > 1:
        raise InputError(f"the arrays in {path} have different numbers of rows")
    return (dict(zip(rows, row)) for row in zip(*rows.values()))


def _stacked(rows: Sequence[Sample]) -> Sample:
    shared = (name for name in rows[0] if all(name in row for row in rows))
    return {name: np.stack([row[name] for row in rows]) for name in shared}
