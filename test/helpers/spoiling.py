"""For models with one thing wrong, which should import or be refused by a check.

Random damage seldom reaches a given rank or attribute of a given operator. This reaches them all.
"""

import traceback
import warnings
from contextlib import suppress

import numpy as np

import clave

SMALL = 50
"""An array of fewer elements may hold sizes, axes or steps."""


def spoiled_arrays(array):
    shape = array.shape
    emptied = ((*shape[:axis], 0, *shape[axis + 1 :]) for axis in range(len(shape)))
    for other in {(), shape[:1], shape[1:], shape[:-1], (*shape, 2), *emptied} - {shape}:
        yield np.resize(array, other)
    if array.dtype.kind in "fi" and array.size < SMALL:
        odd = (np.inf, np.nan) if array.dtype.kind == "f" else ()
        yield from (np.full_like(array, value) for value in (0, -1, *odd))


def spoiled_values(value):
    match value:
        case bool():
            return [not value]
        case int():
            return [0, -1, 99]
        case float():
            return [0.0, -1.0, np.inf, np.nan]
        case bytes():
            return [b""]
        case [int() | float(), *_]:
            return [[], value[1:], value * 2, [0 * x for x in value], [0 * x - 1 for x in value]]
        case [bytes(), *_]:
            return [[], value[1:], value * 2]
    return []


def was_checked(error):
    """Python's and NumPy's own messages, as on too few values to unpack, tell a user nothing."""
    if type(cause := error.__cause__) is not ValueError:
        return True
    origin = traceback.extract_tb(cause.__traceback__)[-1]
    return origin.line.startswith("raise") and "site-packages" not in origin.filename


def imports(parse, *arguments, **options):
    with suppress(clave.Error), warnings.catch_warnings(action="ignore"):
        return bool(parse(*arguments, **options))
    return False


def unforeseen(parse, *arguments, **options):
    """What an import raises, unless that is nothing or the error of a check."""
    try:
        with warnings.catch_warnings(action="ignore"):
            parse(*arguments, **options)
    except clave.Error as error:
        return None if was_checked(error) else error.__cause__
    except Exception as error:
        return error
    return None
