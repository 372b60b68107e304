"""Calling the driver directly, since pyopencl's own calls always make an event."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import pyopencl as cl
from pyopencl import _cl  # pyright: ignore[reportPrivateUsage]

from ..support.errors import DeviceError


@cache
def driver_function(name: str) -> Callable[..., int]:
    """From the library that pyopencl uses. It gives a status, which is 0 for success."""
    library = "OpenCL.dll" if sys.platform == "win32" else _cl.__file__
    return ctypes.CDLL(library)[name]


def refusal(action: str, status: int) -> DeviceError:
    reason = cl.status_code.to_string(status, "error %d")
    return DeviceError(f"the OpenCL driver refused to {action}: {reason}")
