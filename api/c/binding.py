"""Calls from C: their arguments become Python's, and their results and errors C's.

`clave_x` is the function `x` in `functions/`. The types and names in `clave.h` say how to convert:
`result` and `outputs` take what it returns, and a `count` or a `rank` sizes the arrays after it.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ...support import errors
from . import handles, header
from .functions import arguments, building, custom_ops, importing, programs, states
from .handles import HandleError, ffi

_STATUSES: dict[type[BaseException], str] = {
    HandleError: "CLAVE_BAD_HANDLE",
    errors.InputError: "CLAVE_BAD_INPUT",
    errors.DeviceError: "CLAVE_DEVICE_ERROR",
    errors.FileError: "CLAVE_FILE_ERROR",
    errors.CustomOpError: "CLAVE_CUSTOM_OP_ERROR",
    errors.Error: "CLAVE_BAD_MODEL",
    BaseException: "CLAVE_INTERNAL_ERROR",
}
_MODULES = handles, arguments, building, custom_ops, importing, programs, states
_callbacks: list[object] = []


def install(names: str, table: int, set_error: int, last_error: int) -> None:
    """Fills the library's table. It goes by name, so a library outlasts a release of Clave."""
    handles.errors["set"] = ffi.cast("void (*)(const char *)", set_error)
    handles.errors["last"] = ffi.cast("const char *(*)(void)", last_error)
    declared, slots = header.functions(), ffi.cast("void **", table)
    for number, name in enumerate(names.split()):
        own, parameters = name.removeprefix("clave_"), declared[name]
        function = next(vars(module)[own] for module in _MODULES if own in vars(module))
        signature = f"clave_status({', '.join(each.type for each in parameters)})"
        _callbacks.append(ffi.callback(signature, _Binding(function, parameters)))
        slots[number] = _callbacks[-1]


class _Binding:
    """A pointer may be null where the Python function has a default."""

    def __init__(
        self, function: Callable[..., Any], parameters: Sequence[header.Parameter]
    ) -> None:
        self._function, self._parameters = function, parameters
        own = inspect.signature(function).parameters.values()
        self._optional = {each.name for each in own if each.default is not each.empty}
        self._wanted = {each.name for each in own}

    def __call__(self, *given: Any) -> int:
        try:
            self._call(given)
        except BaseException as error:
            kind = next(kind for kind in _STATUSES if isinstance(error, kind))
            message = repr(error) if kind is BaseException else str(error)
            handles.errors["set"](message.encode(errors="replace"))
            return ffi.typeof("clave_status").relements[_STATUSES[kind]]
        return 0

    def _call(self, given: Sequence[Any]) -> None:
        values: dict[str, Any] = {}
        deliver: Callable[[Any], None] | None = None
        count = 0
        for (type_, name), raw in zip(self._parameters, given):
            count = raw if name in ("count", "rank") else count
            if raw == ffi.NULL and name in self._optional:
                continue
            if name in ("result", "outputs"):
                _require_pointer(raw, name)
                deliver = partial(self._deliver, type_.removesuffix("*").strip(), name, raw, given)
            elif name in self._wanted:
                values[name] = _converted(type_, name, raw, count)
        found = self._function(**values)
        if deliver:
            deliver(found)

    def _deliver(
        self, type_: str, name: str, target: Any, given: Sequence[Any], found: Any
    ) -> None:
        for position, value in enumerate(found if name == "outputs" else [found]):
            if _is_handle(type_):
                value = handles.create(type_, value)
            elif type_.startswith("const"):
                data = os.fsencode(value) if isinstance(value, str) else value
                kept = handles.entry(None, given[1]).kept
                value = kept.setdefault(data, ffi.new(type_.replace("*", "[]"), data))
            elif type_ == "void *":
                value = ffi.cast(type_, value)
            target[position] = value


def _converted(type_: str, name: str, raw: Any, count: int) -> Any:
    if _is_handle(type_):
        return handles.entry(type_, raw).value
    if type_ == "const char *":
        _require_pointer(raw, name)
        return os.fsdecode(ffi.string(raw))
    if type_.startswith("const") and type_ != "const void *":
        if count:
            _require_pointer(raw, name)
        item = "const char *" if "char" in type_ else type_.split()[1]
        return [_converted(item, f"an entry of {name}", raw[n], 0) for n in range(count)]
    return raw


def _is_handle(type_: str) -> bool:
    return type_.isidentifier() and ffi.typeof(type_).cname.endswith("_handle *")


def _require_pointer(raw: Any, name: str) -> None:
    if raw == ffi.NULL:
        raise errors.InputError(f"{name} is a null pointer")
