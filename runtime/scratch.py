"""Memory that only a run needs, which the idle programs on a device share.

A device's pool has a workspace for each run that can be under way at once. A run borrows one, and
gets its largest block for its largest size, the next for the next, and so on. A block that is too
small is replaced, so a workspace soon suits every program, and each then always gets the same
buffers. A block lasts until the borrower that it was made for is dropped.
"""

import operator
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary, WeakValueDictionary, finalize, ref

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array
from .devices import Device
from .memory import allocate

LEAST_GROWTH = 1.125
"""Sizes that creep up from run to run should not cost an allocation each."""


class Block:
    def __init__(self, device: Device, size: int) -> None:
        self.size, self.buffer = size, allocate(device, size)
        # Idle contexts still refer to the buffer, and must not keep its memory.
        finalize(self, self.buffer.release).atexit = False


class PinnedBlock:
    """Host memory that the device reaches by itself."""

    def __init__(self, device: Device, size: int) -> None:
        queue = cl.CommandQueue(device.context)
        buffer = cl.Buffer(device.context, cl.mem_flags.ALLOC_HOST_PTR, size)
        both = cl.map_flags.READ | cl.map_flags.WRITE
        mapped = cast(Any, cl).enqueue_map_buffer(queue, buffer, both, 0, (size,), np.uint8)
        self.size, self.array = size, cast(Array, mapped[0])


B = TypeVar("B", Block, PinnedBlock)


class _Blocks(Generic[B]):
    """Of one kind, by rank."""

    def __init__(self, device: Device, make: Callable[[Device, int], B]) -> None:
        self._device, self._make = device, make
        self._ranked = WeakValueDictionary[int, B]()
        self._made_for = WeakKeyDictionary[object, dict[int, B]]()

    def at_least(self, rank: int, size: int, borrower: object) -> B:
        block = self._ranked.get(rank)
        if block is not None and block.size >= size:
            return block
        if block is not None:
            most = self._device.handle.max_mem_alloc_size
            size = max(size, min(int(block.size * LEAST_GROWTH), most))
        del block  # so that it is freed before its successor is made
        for blocks in self._made_for.values():
            blocks.pop(rank, None)
        block = self._make(self._device, size)
        self._ranked[rank] = self._made_for.setdefault(borrower, {})[rank] = block
        return block


class _Workspace:
    def __init__(self, device: Device) -> None:
        self.blocks, self.pinned = _Blocks(device, Block), _Blocks(device, PinnedBlock)


class _Loan(NamedTuple):
    """What a borrower last got. It keeps no memory alive."""

    workspace: ref[_Workspace]
    sizes: Sequence[int]
    blocks: list[ref[Block]]
    buffers: list[cl.Buffer]

    def suits(self, sizes: Sequence[int]) -> bool:
        return len(sizes) == len(self.sizes) and all(map(operator.le, sizes, self.sizes))


@cache
def _idle_workspaces(device: Device) -> dict[int, _Workspace]:
    """By their `id`. Each call on a dict is atomic, so it needs no lock."""
    return {}


class Scratch:
    """One execution context's access to the pool. What it borrows holds nothing of use.

    If it is dropped before it gives a workspace back, as after an error, that goes with it.
    """

    def __init__(self, device: Device) -> None:
        self._device, self._idle = device, _idle_workspaces(device)
        self._workspace: _Workspace | None = None
        self._last_id = 0
        self._held: list[Block | None] = []
        self._last: _Loan | None = None

    def buffers(self, sizes: Sequence[int]) -> Sequence[cl.Buffer]:
        """Distinct ones, of at least these sizes, until it is asked again or gives them back."""
        workspace, last = self._borrowed(), self._last
        if last and last.workspace() is workspace and last.suits(sizes):
            self._held = [block() for block in last.blocks]
            if all(self._held):
                return last.buffers
        self._held = []
        largest_first = sorted(range(len(sizes)), key=sizes.__getitem__, reverse=True)
        found = {
            n: workspace.blocks.at_least(r, sizes[n], self) for r, n in enumerate(largest_first)
        }
        self._held += (blocks := [found[n] for n in range(len(sizes))])
        buffers = [block.buffer for block in blocks]
        rooms = [block.size for block in blocks]
        self._last = _Loan(ref(workspace), rooms, list(map(ref, blocks)), buffers)
        return buffers

    def pinned(self, size: int) -> Array:
        return self._borrowed().pinned.at_least(0, size, self).array

    def give_back(self) -> None:
        """The device must have finished with the memory."""
        workspace, self._workspace, self._held = self._workspace, None, []
        if workspace is not None:
            self._last_id = id(workspace)
            self._idle[self._last_id] = workspace

    def _borrowed(self) -> _Workspace:
        """By preference the last one, to whose buffers the kernels are still bound."""
        if self._workspace is None:
            try:
                self._workspace = self._idle.pop(self._last_id, None) or self._idle.popitem()[1]
            except KeyError:
                self._workspace = _Workspace(self._device)
        return self._workspace
