"""What a program takes and gives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from .dtypes import Array, Shape, TensorSpec
from .sizes import Symbol, example, symbols_of
from .sizes.matching import measure, solve


@dataclass(frozen=True)
class Cache:
    """The output `present` is the input `past`, with more rows along `axis`."""

    past: str
    present: str
    axis: int


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    optional: Collection[str] = ()
    """The inputs that have a default."""
    index_limits: Mapping[str, int] = field(default_factory=dict[str, int])
    """For each input that holds indices, the size of the smallest axis that it indexes."""
    caches: Sequence[Cache] = ()

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        """The open dimensions of the inputs."""
        return symbols_of(size for spec in self.inputs.values() for size in spec.shape)

    def sizes_for(self, arrays: Mapping[str, Array]) -> dict[str, int]:
        """The value of each open dimension, for inputs whose ranks and fixed sizes are right."""
        return self.sizes_at({name: array.shape for name, array in arrays.items()})

    def sizes_at(self, shapes: Mapping[str, Shape]) -> dict[str, int]:
        measured = (measure(name, self.inputs[name].shape, shape) for name, shape in shapes.items())
        return solve(each for sizes in measured for each in sizes) if self.symbols else {}

    def sample_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Floats are normally distributed. Integers span their table, or else are 0 and 1.

        Open dimensions have their typical size.
        """
        random = np.random.default_rng(seed)

        def sample(name: str, spec: TensorSpec) -> Array:
            spec = spec.with_shape([example(size) for size in spec.shape])
            if spec.dtype.is_float:
                return random.standard_normal(spec.shape, np.float32)
            limit = min(self.index_limits.get(name, 2), int(spec.dtype.highest) + 1)
            return random.integers(limit, size=spec.shape)

        return {
            name: np.asarray(sample(name, spec)).astype(spec.dtype.numpy, copy=False)
            for name, spec in self.inputs.items()
            if name not in self.optional
        }
