"""The open sizes of one run: first those of its inputs, then each that it reads from the device."""

from collections.abc import Mapping
from functools import lru_cache, partial
from operator import attrgetter

import numpy as np
import pyopencl as cl

from ..support.dtypes import Array, DType, Shape, TensorSpec
from ..support.manifest import Manifest, ReadSize
from ..support.signature import Signature
from ..support.sizes import Size, symbols_of
from ..support.sizes.matching import Measured, SizeMismatchError, solve
from ..support.sizes.values import SizeValues
from .devices import Device
from .memory import aligned_array, allocate, over

MOST_EXTENT = 2**31 - 2**24
"""Kernels count in 32 bits, and a last tile counts a little past the end."""
REMEMBERED_SHAPES = 256

Symbols = tuple[tuple[str, int], ...]
_shape = attrgetter("shape")


class RunSizes:
    """`values` is another object whenever a size has changed, so others can tell by identity."""

    def __init__(
        self, device: Device, queue: cl.CommandQueue, manifest: Manifest, is_coherent: bool
    ) -> None:
        self._queue, self._manifest = queue, manifest
        self._entries = next((buffer.sizes for buffer in manifest.buffers if buffer.sizes), ())
        self._values_at = lru_cache(REMEMBERED_SHAPES)(_CheckedValues(manifest, self._entries))
        self._symbols_at = lru_cache(REMEMBERED_SHAPES)(partial(_symbols, manifest.signature))
        self._write: cl.Event | None = None
        spec = TensorSpec((len(self._entries),), DType.INT64)
        self._image = aligned_array(spec) if is_coherent and self._entries else None
        self.table = (
            allocate(device, spec.nbytes) if self._image is None else over(device, self._image)
        )
        self.values = SizeValues({})

    def start(self, inputs: Mapping[str, Array], symbols: Mapping[str, int] | None = None) -> None:
        """`symbols` has their values, if the caller has found them already."""
        if symbols is not None:
            self._change(tuple(symbols.items()))
        elif self._entries:
            self._change(self._symbols_at(tuple(inputs), *map(_shape, inputs.values())))

    def learn(self, step: ReadSize, count: int) -> None:
        if self.values.knows(step.size) and self.values(step.size) == count:
            return
        measured = Measured(step.size, count, f"{step.place} {count}")
        self._change(tuple(solve([measured], self.values.symbols).items()))

    def spec(self, number: int) -> TensorSpec:
        """Of a buffer, whose size must be known by now."""
        spec = self._manifest.buffers[number].spec
        return spec.with_shape([*map(self.values, spec.shape)]) if self._entries else spec

    def _change(self, symbols: Symbols) -> None:
        """The queue is idle: a run is starting, or has just waited for a size."""
        values, table = self._values_at(symbols)
        if values is self.values:
            return
        if self._image is None:
            self._write = cl.enqueue_copy(self._queue, self.table, table, is_blocking=False)
        else:
            self._image[:] = table
        self.values = values


def _symbols(signature: Signature, names: tuple[str, ...], *shapes: Shape) -> Symbols:
    return tuple(signature.sizes_at(dict(zip(names, shapes))).items())


class _CheckedValues:
    def __init__(self, manifest: Manifest, entries: tuple[Size, ...]) -> None:
        self._extents, self._entries = manifest.extents, entries
        self._names = {symbol.name for symbol in symbols_of([*manifest.extents, *entries])}

    def __call__(self, symbols: Symbols) -> tuple[SizeValues, Array]:
        """With the table for kernels, which has 0 for a size that is not known yet."""
        values = SizeValues(dict(symbols))
        knows_all = self._names <= values.symbols.keys()
        for extent in self._extents if knows_all else filter(values.knows, self._extents):
            if values(extent) > MOST_EXTENT:
                listed = ", ".join(f"{name} = {value}" for name, value in symbols)
                raise SizeMismatchError(
                    f"at {listed}, a tensor has {values(extent):,} elements; "
                    f"with open sizes the limit is {MOST_EXTENT:,}"
                )
        table = [values(size) if knows_all or values.knows(size) else 0 for size in self._entries]
        return values, np.array(table, np.int64)
