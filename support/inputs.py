"""Checking the arrays that a user gives to a run."""

from collections.abc import Collection, Mapping
from typing import cast

import numpy as np

from .dtypes import Array, DType, TensorSpec
from .errors import InputError


def checked_inputs(
    given: object, expected: Mapping[str, TensorSpec], optional: Collection[str]
) -> dict[str, Array]:
    """Returns `given` as contiguous arrays, or raises an error that names what is wrong."""
    names = ", ".join(map(repr, expected)) or "none"
    if not isinstance(given, Mapping):
        raise InputError(f"inputs must be a dict from name to array; the names are {names}")
    given = cast(Mapping[str, object], given)
    for name in given:
        if name not in expected:
            raise InputError(f"the model has no input {name!r}; its inputs are {names}")
    for name, spec in expected.items():
        if name not in given and name not in optional:
            raise InputError(f"input {name!r} is missing; it should be {spec}")
    return {name: _checked(name, value, expected[name]) for name, value in given.items()}


def is_device_array(value: object) -> bool:
    """Whether it is one of pyopencl's arrays, which are slow to import just for asking."""
    return hasattr(value, "base_data")


def as_array(name: str, value: object, dtype: DType, convert: bool = False) -> Array:
    """Unless asked to `convert`, it refuses elements of another type."""
    try:
        wanted = dtype.numpy if convert else None
        array = cast(Array, value) if is_device_array(value) else np.asarray(value, wanted)
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"input {name!r} is not an array: {error}") from None
    if array.dtype.name != dtype.numpy.name:
        raise InputError(
            f"input {name!r} has type {array.dtype.name}, but should be {dtype.numpy.name}"
        )
    return array


def _checked(name: str, value: object, spec: TensorSpec) -> Array:
    array = as_array(name, value, spec.dtype)
    if array.shape != spec.shape:
        raise InputError(
            f"input {name!r} has shape {list(array.shape)}, but should be {list(spec.shape)}"
        )
    return array if is_device_array(array) else np.asarray(array, spec.dtype.numpy, order="C")
