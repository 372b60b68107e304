"""Enqueuing kernels without events, each of which would hold a GPU up for about 2 µs."""

import ctypes
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import numpy as np
import pyopencl as cl

from ..support.sizes import Size, is_open
from ..support.sizes.values import SizeValues
from .eventless import driver_function, refusal
from .run_sizes import RunSizes


@dataclass(frozen=True)
class BoundKernel:
    kernel: cl.Kernel
    groups: Size
    group_size: int
    open_arguments: Mapping[int, Size]
    """By position, those that change with the sizes."""

    def items_at(self, values: SizeValues) -> int:
        """Prepares it for these sizes, and gives the number of its work-items, which may be 0."""
        for position, size in self.open_arguments.items():
            self.kernel.set_arg(position, np.int32(values(size)))
        return values(self.groups) * self.group_size


class Launcher:
    """Calling it enqueues some kernels in order, with no Python code between them."""

    def __init__(
        self, queue: cl.CommandQueue, kernels: Sequence[BoundKernel], sizes: RunSizes, only_if: Size
    ) -> None:
        self._queue, self._kernels, self._sizes, self._only_if = queue, kernels, sizes, only_if
        self._is_open = any(x.open_arguments or is_open([x.groups, only_if]) for x in kernels)
        self._items = [ctypes.c_size_t() for _ in kernels]
        self._all_calls = list(map(self._call, kernels, self._items))
        self._enqueue = driver_function("clEnqueueNDRangeKernel", queue)
        self._values: SizeValues | None = None
        self._calls: list[tuple[Any, ...]] = []

    def __call__(self) -> None:
        if self._values is None or (self._is_open and self._values is not self._sizes.values):
            self._resize(self._sizes.values)
        for status in filter(None, starmap(self._enqueue, self._calls)):
            raise refusal("launch a kernel", status)

    def _resize(self, values: SizeValues) -> None:
        self._values, self._calls = values, []
        if values(self._only_if):
            for kernel, items in zip(self._kernels, self._items):
                items.value = kernel.items_at(values)
            self._calls = [call for call, items in zip(self._all_calls, self._items) if items.value]

    def _call(self, bound: BoundKernel, items: ctypes.c_size_t) -> tuple[Any, ...]:
        handles = ctypes.c_void_p(self._queue.int_ptr), ctypes.c_void_p(bound.kernel.int_ptr)
        group_size = ctypes.c_size_t(bound.group_size)
        return *handles, 1, None, ctypes.byref(items), ctypes.byref(group_size), 0, None, None
