"""Large pages for a CPU's buffers: fewer faults when first touched, and fewer misses of the TLB."""

import ctypes
import mmap
import sys
from typing import Any, cast

import numpy as np
import pyopencl as cl

HUGE_PAGE_BYTES = 2 << 20


def prefer_huge_pages(queue: cl.CommandQueue, buffer: cl.Buffer) -> None:
    """A hint to Linux, for a buffer that nothing has touched yet."""
    if sys.platform != "linux":
        return
    map_buffer = cast(Any, cl).enqueue_map_buffer
    array, _ = map_buffer(queue, buffer, cl.map_flags.READ, 0, (buffer.size,), np.uint8)
    with array.base:
        skipped = -array.ctypes.data % mmap.PAGESIZE
        span = ctypes.c_void_p(array.ctypes.data + skipped), ctypes.c_size_t(array.size - skipped)
        ctypes.CDLL(None).madvise(*span, mmap.MADV_HUGEPAGE)
    queue.finish()
