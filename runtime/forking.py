"""A driver's threads do not survive `fork`, so a child that used it would wait for ever."""

import os

from ..support.errors import DeviceError

_driver_process: int | None = None


def claim_driver() -> None:
    """Notes that this process starts OpenCL."""
    global _driver_process
    _driver_process = _driver_process or os.getpid()


def driver_is_inherited() -> bool:
    """It goes by the process's id, since Python hears nothing of a `fork` in C."""
    return _driver_process not in (None, os.getpid())


def require_own_driver() -> None:
    if driver_is_inherited():
        raise DeviceError(
            "this process was forked from one that had used OpenCL, which cannot work after a "
            "fork: compile, load and run only after forking, or start workers with 'spawn' or "
            "'forkserver'"
        )
