"""A run's arrays on their way between the host and a device."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import starmap
from typing import Any, TypeVar, cast

import numpy as np
import pyopencl as cl
from pyopencl import _cl  # pyright: ignore[reportPrivateUsage]

from ..support.dtypes import Array, TensorSpec, as_bytes

PIECE_BYTES = 2 << 20
"""The host copies some pieces while the device transfers another."""
COPYING_THREADS = 4
"""One alone is far slower than the bus."""
MOST_PINNED_BYTES = 256 << 20

T = TypeVar("T")

# `enqueue_copy` takes longer to choose between these than they take. After the array come an
# offset, events to wait for, and whether to block.
_write: Callable[..., cl.Event] = cast(Any, _cl)._enqueue_write_buffer
_read: Callable[..., cl.Event] = cast(Any, _cl)._enqueue_read_buffer


class Transfers:
    """For a device that shares the host's memory."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue
        self._pending: list[cl.Event] = []  # pyopencl would wait for one that is dropped

    def write(self, target: cl.Buffer, array: Array) -> None:
        self._pending.append(_write(self._queue, target, as_bytes(array), 0, None, False))

    def read(self, sources: Sequence[tuple[cl.Buffer, TensorSpec]]) -> list[Array]:
        """Ends a run, and waits for all of it."""
        arrays: list[Array] = []
        for buffer, spec in sources:
            arrays.append(array := np.empty(spec.shape, spec.dtype.numpy))
            if array.size:
                self._pending.append(_read(self._queue, buffer, as_bytes(array), 0, None, False))
        self._queue.finish()
        if self._pending:
            cl.wait_for_events(self._pending)  # which tells of a command that has failed
            self._pending.clear()
        return arrays


class PinnedTransfers(Transfers):
    """Through host memory that the device reaches by itself, with room for all of a run's."""

    def __init__(self, queue: cl.CommandQueue, pinned: Array) -> None:
        super().__init__(queue)
        self._pinned = pinned
        self._used = 0

    def write(self, target: cl.Buffer, array: Array) -> None:
        def staged(offset: int, piece: Array, pinned: Array) -> tuple[int, Array]:
            pinned[:] = piece
            return offset, pinned

        for offset, pinned in _mapped(staged, self._pieces(array)):
            self._pending.append(_write(self._queue, target, pinned, offset, None, False))

    def read(self, sources: Sequence[tuple[cl.Buffer, TensorSpec]]) -> list[Array]:
        arrays = [np.empty(spec.shape, spec.dtype.numpy) for _, spec in sources]
        reads = [
            (piece, pinned, _read(self._queue, buffer, pinned, offset, None, False))
            for array, (buffer, _) in zip(arrays, sources)
            for offset, piece, pinned in self._pieces(array)
        ]

        def deliver(piece: Array, pinned: Array, event: cl.Event) -> None:
            event.wait()
            piece[:] = pinned

        list(_mapped(deliver, reads))
        self._queue.finish()
        self._pending.clear()
        self._used = 0
        return arrays

    def _pieces(self, array: Array) -> list[tuple[int, Array, Array]]:
        """Each with its offset, and the pinned memory that it passes through."""
        data, pinned = as_bytes(array), self._pinned[self._used :][: array.nbytes]
        self._used += array.nbytes
        return [
            (offset, data[offset:][:PIECE_BYTES], pinned[offset:][:PIECE_BYTES])
            for offset in range(0, array.nbytes, PIECE_BYTES)
        ]


def _mapped(copy: Callable[..., T], pieces: Sequence[tuple[Any, ...]]) -> Iterable[T]:
    if sum(piece[1].nbytes for piece in pieces) <= PIECE_BYTES:
        return starmap(copy, pieces)
    return _copying_threads().map(copy, *zip(*pieces))


@cache
def _copying_threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(COPYING_THREADS, "clave-copy")


def is_apart_from_host(queue: cl.CommandQueue) -> bool:
    """Whether arrays should pass through pinned memory."""
    return not queue.device.host_unified_memory
