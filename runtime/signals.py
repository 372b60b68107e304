"""Keeping the host's signal handlers, which the LLVM inside a driver replaces with its own."""

import ctypes
import re
import signal
import sys
from collections.abc import Generator
from contextlib import contextmanager

_DRIVER_LIBRARY = re.compile(rb"(?i)(llvm|clang|ocl|opencl|comgr)[^/]*$")


class _Action(ctypes.Structure):
    """A `struct sigaction`, with room to spare."""

    _fields_ = ("handler", ctypes.c_void_p), ("rest", ctypes.c_byte * 256)


class _Symbol(ctypes.Structure):
    """A `Dl_info`."""

    _fields_ = ("library", ctypes.c_char_p), ("rest", ctypes.c_void_p * 3)


@contextmanager
def keeping_signal_handlers() -> Generator[None]:
    """Through libc, since Python knows only its own handlers, and sets them only in one thread."""
    if sys.platform == "win32":
        yield
        return
    libc = ctypes.CDLL(None)
    before = {number: _action(libc, number) for number in range(1, 32)}
    try:
        yield
    finally:
        for number, action in before.items():
            handler = _action(libc, number).handler
            # PoCL's lets a user's kernel divide by zero, and passes anything else on.
            is_welcome = number == signal.SIGFPE and not action.handler
            if handler != action.handler and _is_a_drivers(libc, handler) and not is_welcome:
                libc.sigaction(number, ctypes.byref(action), None)


def _action(libc: ctypes.CDLL, number: int) -> _Action:
    libc.sigaction(number, None, ctypes.byref(action := _Action()))
    return action


def _is_a_drivers(libc: ctypes.CDLL, handler: int | None) -> bool:
    """Another of the host's threads may have set it in the meantime."""
    is_found = libc.dladdr(ctypes.c_void_p(handler), ctypes.byref(symbol := _Symbol()))
    return bool(is_found and _DRIVER_LIBRARY.search(symbol.library or b""))
