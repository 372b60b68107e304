"""The open sizes of one run: first those of its inputs, then each that it reads from the device."""

from collections.abc import Callable, Mapping
from functools import cache, lru_cache, partial
from operator import attrgetter

import numpy as np

from ..support.dtypes import Array, Shape, TensorSpec
from ..support.manifest import Manifest, ReadSize
from ..support.signature import Signature
from ..support.sizes import Size, symbols_of
from ..support.sizes.matching import Measured, SizeMismatchError, solve
from ..support.sizes.spelling import as_tuple_function
from ..support.sizes.values import SizeValues

MOST_EXTENT = 2**31 - 2**24
"""Kernels count in 32 bits, and a last tile counts a little past the end."""
REMEMBERED_SHAPES = 256

Symbols = tuple[tuple[str, int], ...]
_shape = attrgetter("shape")


class RunSizes:
    """`values` is another object whenever a size has changed, so others can tell by identity."""

    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._entries = next((buffer.sizes for buffer in manifest.buffers if buffer.sizes), ())
        self._values_at = lru_cache(REMEMBERED_SHAPES)(_CheckedValues(manifest, self._entries))
        self._symbols_at = lru_cache(REMEMBERED_SHAPES)(partial(_symbols, manifest.signature))
        self._shape_of = cache(partial(_shape_function, manifest))
        self.values = SizeValues({})
        self.table: Array = np.zeros(len(self._entries), np.int64)
        """What kernels read."""

    def start(self, inputs: Mapping[str, Array], symbols: Mapping[str, int] | None = None) -> None:
        """`symbols` has their values, if the caller has found them already."""
        if symbols is not None:
            self.values, self.table = self._values_at(tuple(symbols.items()))
        elif self._entries:
            found = self._symbols_at(tuple(inputs), *map(_shape, inputs.values()))
            self.values, self.table = self._values_at(found)

    def learn(self, step: ReadSize, count: int) -> None:
        if self.values.knows(step.size) and self.values(step.size) == count:
            return
        measured = Measured(step.size, count, f"{step.place} {count}")
        found = solve([measured], self.values.symbols)
        self.values, self.table = self._values_at(tuple(found.items()))

    def spec(self, number: int) -> TensorSpec:
        """Of a buffer, whose size must be known by now."""
        spec = self._manifest.buffers[number].spec
        if not self._entries:
            return spec
        return TensorSpec(self._shape_of(number)(self.values.symbols), spec.dtype)


def _shape_function(manifest: Manifest, number: int) -> Callable[[Mapping[str, int]], Shape]:
    return as_tuple_function(manifest.buffers[number].spec.shape)


def _symbols(signature: Signature, names: tuple[str, ...], *shapes: Shape) -> Symbols:
    return tuple(signature.sizes_at(dict(zip(names, shapes))).items())


class _CheckedValues:
    def __init__(self, manifest: Manifest, entries: tuple[Size, ...]) -> None:
        self._extents, self._sizes = len(manifest.extents), (*manifest.extents, *entries)
        self._names = {symbol.name for symbol in symbols_of(self._sizes)}
        self._evaluate = as_tuple_function(self._sizes)

    def __call__(self, symbols: Symbols) -> tuple[SizeValues, Array]:
        """With the table for kernels, which has 0 for a size that is not known yet."""
        values = SizeValues(dict(symbols))
        if self._names <= values.symbols.keys():
            numbers = self._evaluate(values.symbols)
        else:
            numbers = [values(size) if values.knows(size) else 0 for size in self._sizes]
        if (largest := max(numbers[: self._extents], default=0)) > MOST_EXTENT:
            listed = ", ".join(f"{name} = {value}" for name, value in symbols)
            raise SizeMismatchError(
                f"at {listed}, a tensor has {largest:,} elements; "
                f"with open sizes the limit is {MOST_EXTENT:,}"
            )
        return values, np.array(numbers[self._extents :], np.int64)
