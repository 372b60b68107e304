"""Large constants that are in memory only while something reads them.

The weights of a large model stay in its files. What a pass makes of them is kept as the function
that makes it, so that no stage of the compiler holds a copy of the model.
"""

import weakref
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ...support.dtypes import Array, TensorSpec, as_bytes
from .arrays import FrozenArray, compact

SMALLEST_DEFERRED = 64 * 1024
"""In bytes."""


class DeferredArray(FrozenArray):
    """`compute` gives the same elements each time, and they are not all equal."""

    def __init__(self, spec: TensorSpec, compute: Callable[[], Array]) -> None:
        self.spec, self.is_splat, self._compute = spec, False, compute
        self._in_use: Callable[[], Array | None] = lambda: None

    @property
    def array(self) -> Array:
        """Readers share it for as long as one of them keeps it, or a view of it."""
        if (memory := self._in_use()) is None:
            if not (array := self._compute()).flags.c_contiguous:
                return np.broadcast_to(array, array.shape)
            # NumPy makes this, and not the array behind the buffer, the base of every view.
            memory = np.frombuffer(as_bytes(array).data.toreadonly(), np.uint8)
            self._in_use = weakref.ref(memory)
        return memory.view(self.spec.dtype.numpy).reshape(self.spec.shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.spec.shape

    @property
    def stored_bytes(self) -> int:
        return self.spec.nbytes


Elements: TypeAlias = Array | DeferredArray


def array_of(elements: Elements) -> Array:
    return elements.array if isinstance(elements, DeferredArray) else elements


def deferring(array: Array, again: Callable[[], Array]) -> Elements:
    """Lets go of `array` if it is large, since `again` gives it back."""
    frozen, stored = FrozenArray(array), compact(array)
    if frozen.is_splat:
        return frozen.array
    if stored.nbytes < max(array.nbytes, SMALLEST_DEFERRED):
        return np.broadcast_to(stored.copy(), array.shape)  # a view would keep its large source
    deferred = DeferredArray(frozen.spec, again)
    deferred.digest = frozen.digest
    return deferred


def derived(
    compute: Callable[..., Array], *sources: Elements, known: Array | None = None
) -> Elements:
    """`compute` of the sources' arrays, which is deferred if one of them is.

    `compute` is kept then, and so should refer to no IR. `known` is its result, if that is at hand.
    """

    def again() -> Array:
        return compute(*map(array_of, sources))

    array = again() if known is None else known
    is_deferred = any(isinstance(source, DeferredArray) for source in sources)
    return deferring(array, again) if is_deferred else array
