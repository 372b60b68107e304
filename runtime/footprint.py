"""Keeping a driver's compiler out of the memory of a process that only runs kernels."""

import ctypes
import mmap
import re
import sys
from contextlib import suppress
from pathlib import Path

# A mapping of a compiler's code or constants, none of whose pages differs from its file.
_UNCHANGED_COMPILER = re.compile(
    rb"^(\w+)-(\w+) r-.p .*/lib(?:LLVM|clang)[^/\n]*\n(?:[A-Z].*\n)*?Anonymous: +(\d+) kB\n"
    rb"(?:[A-Z].*\n)*?Swap: +(\d+) kB",
    re.MULTILINE,
)


def forget_compiler() -> None:
    """Starting PoCL makes about 60 MB of LLVM resident. Linux maps it back if it is needed."""
    if sys.platform != "linux":
        return
    with suppress(OSError):
        for start, end, *changed in _UNCHANGED_COMPILER.findall(
            Path("/proc/self/smaps").read_bytes()
        ):
            if not any(map(int, changed)):
                address, size = int(start, 16), int(end, 16) - int(start, 16)
                span = ctypes.c_void_p(address), ctypes.c_size_t(size)
                ctypes.CDLL(None).madvise(*span, mmap.MADV_DONTNEED)
