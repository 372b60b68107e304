"""Opaque handles: numbers that are never used twice, so that a stale one is always noticed."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import cffi

from ...support.errors import InputError
from .header import declarations

ffi: Any = cffi.FFI()
ffi.cdef(declarations())


class HandleError(InputError):
    """A handle is null, destroyed, or of another kind."""


@dataclass
class Entry:
    kind: str
    value: Any
    kept: dict[Hashable, Any] = field(default_factory=dict[Hashable, Any])
    """Memory that the caller was given a pointer to."""


_entries: dict[int, Entry] = {}
_numbers = count(0x1000, 0x10)

errors: dict[str, Callable[..., Any]] = {}
"""The library's own `set` and `last`, for the message of this thread."""


def address(pointer: Any) -> int:
    return int(ffi.cast("uintptr_t", pointer))


def create(kind: str, value: object) -> Any:
    _entries[number := next(_numbers)] = Entry(kind, value)
    return ffi.cast(kind, number)


def entry(kind: str | None, handle: Any) -> Entry:
    found = _entries.get(address(handle))
    if found is None:
        problem = "null" if handle == ffi.NULL else "destroyed, or not one of Clave's"
        raise HandleError(f"the {kind or 'handle'} is {problem}")
    if kind not in (None, found.kind):
        raise HandleError(f"expected a {kind}, but got a {found.kind}")
    return found


def destroy(handle: Any) -> None:
    entry(None, handle)
    discard(handle)


def discard(handle: Any) -> None:
    _entries.pop(address(handle), None)
