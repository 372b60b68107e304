"""Clave's dialects: `graph` for tensors, `kernel` for device code, `host` for launches."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from xdsl.ir import Dialect


def _load(name: str) -> Dialect:
    return getattr(import_module(f".{name}", __name__), name.title())


DIALECTS: dict[str, Callable[[], Dialect]] = {
    name: partial(_load, name) for name in ("graph", "kernel", "host")
}
"""Each is imported when IR first mentions it."""
