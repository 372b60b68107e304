"""Enqueuing kernels without events, each of which would hold a GPU up for about 2 µs."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from functools import cache
from itertools import starmap

import pyopencl as cl
from pyopencl import _cl  # pyright: ignore[reportPrivateUsage]

from ..support.errors import DeviceError
from ..support.manifest import Kernel


class Launcher:
    """Calling it enqueues some kernels in order, with no Python code between them."""

    def __init__(self, queue: cl.CommandQueue, kernels: Sequence[tuple[cl.Kernel, Kernel]]) -> None:
        self._owners = queue, kernels
        self._calls = [
            (
                ctypes.c_void_p(queue.int_ptr),
                ctypes.c_void_p(kernel.int_ptr),
                1,
                None,
                ctypes.byref(ctypes.c_size_t(sizes.groups * sizes.group_size)),
                ctypes.byref(ctypes.c_size_t(sizes.group_size)),
                0,
                None,
                None,
            )
            for kernel, sizes in kernels
        ]

    def __call__(self) -> None:
        for status in filter(bool, starmap(_enqueue(), self._calls)):
            reason = cl.status_code.to_string(status, "error %d")
            raise DeviceError(f"the OpenCL driver refused to launch a kernel: {reason}")


@cache
def _enqueue() -> Callable[..., int]:
    """From the library that pyopencl uses, whose own call always makes an event."""
    library = "OpenCL.dll" if sys.platform == "win32" else _cl.__file__
    return ctypes.CDLL(library).clEnqueueNDRangeKernel
