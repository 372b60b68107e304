"""Checking the arrays that a user gives to a run."""

import math
from collections.abc import Collection, Hashable, Mapping
from operator import attrgetter
from typing import Any, Generic, TypeVar, cast

import numpy as np

from .dtypes import Array, DType, TensorSpec
from .errors import InputError
from .sizes import Dim

REMEMBERED_FORMS = 512

T = TypeVar("T")
_form = attrgetter("__class__", "dtype", "shape", "strides")


class KnownForms(Generic[T]):
    """What was found out about inputs that needed no conversion, for others of the same form.

    A form is all that checks look at: names, types, shapes and strides.
    """

    def __init__(self) -> None:
        self._known: dict[Hashable, T] = {}

    def get(self, given: Any) -> T | None:
        try:
            return self._known.get(_form_of(given))
        except (AttributeError, TypeError):  # not a dict of arrays
            return None

    def add(self, given: Mapping[str, Any], checked: Mapping[str, Array], found: T) -> None:
        if all(name in checked and checked[name] is given[name] for name in given):
            if len(self._known) >= REMEMBERED_FORMS:
                self._known.clear()
            self._known[_form_of(given)] = found


def _form_of(given: Mapping[str, Any]) -> Hashable:
    return type(given), *given, *map(_form, given.values())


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
    """Unless asked to `convert`, it refuses elements of another type. Only floats are rounded."""
    try:
        if is_device_array(value):
            array = cast(Array, value)
        else:
            array = _converted(name, value, dtype) if convert else np.asarray(value)
    except (ValueError, TypeError, RuntimeError, OverflowError) as error:
        raise InputError(f"input {name!r} is not an array: {error}") from None
    # Names ignore the order of bytes, but are slow to get.
    if array.dtype != dtype.numpy and array.dtype.name != dtype.numpy.name:
        raise InputError(
            f"input {name!r} has type {array.dtype.name}, but should be {dtype.numpy.name}"
        )
    return array


def _converted(name: str, value: object, dtype: DType) -> Array:
    given = np.asarray(value)
    if given.dtype.kind not in ("biuf" if dtype.is_float else "biu"):
        given = np.asarray(value, object)  # as floats, large integers would be rounded
    elif dtype.is_float or holds(dtype, given):
        return np.asarray(value, dtype.numpy)
    for element in given.flat:
        if not _fits(element, dtype):
            shown = np.asarray(element).tolist()
            raise InputError(
                f"input {name!r} should be {dtype.numpy.name}, which cannot hold {shown!r:.40}"
            )
    return given.astype(dtype.widened.numpy).astype(dtype.numpy, copy=False)


def holds(dtype: DType, integers: Array) -> bool:
    """Whether they are all in its range."""
    return (
        dtype.lowest
        <= int(integers.min(initial=0))
        <= int(integers.max(initial=0))
        <= dtype.highest
    )


def _fits(element: Any, dtype: DType) -> bool:
    if not hasattr(element, "__float__") or isinstance(element, str | bytes | np.complexfloating):
        return False
    if dtype.is_float:
        return True
    is_whole = math.isfinite(element) and int(element) == element
    return is_whole and dtype.lowest <= int(element) <= dtype.highest


def _has_fixed_sizes(array: Array, spec: TensorSpec) -> bool:
    """The open ones are checked together, by `Signature.sizes_for`."""
    pairs = zip(spec.shape, array.shape)
    return array.ndim == spec.rank and all(isinstance(n, Dim) or n == own for n, own in pairs)


def _checked(name: str, value: object, spec: TensorSpec) -> Array:
    array = as_array(name, value, spec.dtype)
    if array.shape != spec.shape and not _has_fixed_sizes(array, spec):
        raise InputError(
            f"input {name!r} has shape {list(array.shape)}, but should be {list(spec.shape)}"
        )
    return array if is_device_array(array) else np.asarray(array, spec.dtype.numpy, order="C")
