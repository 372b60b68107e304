"""Calling the driver directly, since pyopencl's own calls always make an event."""

import ctypes
import sys
from collections.abc import Callable
from functools import cache

import pyopencl as cl
from pyopencl import _cl  # pyright: ignore[reportPrivateUsage]

from ..support.errors import DeviceError

_PLACES = {"clEnqueueReadBuffer": 48, "clEnqueueWriteBuffer": 49, "clEnqueueNDRangeKernel": 59}
"""In the table of functions that each of a driver's objects points to, as `cl_khr_icd` fixes it."""


def driver_function(name: str, queue: cl.CommandQueue) -> Callable[..., int]:
    """It gives a status, which is 0 for success.

    On Windows, pyopencl brings a loader of its own, in a library with a mangled name.
    """
    return from_dispatch_table(name, queue) if sys.platform == "win32" else _linked(name)


def from_dispatch_table(name: str, queue: cl.CommandQueue) -> Callable[..., int]:
    table = ctypes.POINTER(ctypes.c_void_p).from_address(queue.int_ptr)
    return ctypes.CFUNCTYPE(ctypes.c_int)(table[_PLACES[name]])


@cache
def _linked(name: str) -> Callable[..., int]:
    return ctypes.CDLL(_cl.__file__)[name]


def refusal(action: str, status: int) -> DeviceError:
    reason = cl.status_code.to_string(status, "error %d")
    return DeviceError(f"the OpenCL driver refused to {action}: {reason}")
