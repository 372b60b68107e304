"""What a program takes and gives."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from .dtypes import Array, TensorSpec


@dataclass(frozen=True)
class Signature:
    inputs: Mapping[str, TensorSpec]
    outputs: Mapping[str, TensorSpec]
    optional: Collection[str] = ()
    """The inputs that have a default."""
    index_limits: Mapping[str, int] = field(default_factory=dict[str, int])
    """For each input that holds indices, the size of the smallest axis that it indexes."""

    def sample_inputs(self, seed: int = 0) -> dict[str, Array]:
        """Floats are normally distributed. Integers span their table, or else are 0 and 1."""
        random = np.random.default_rng(seed)

        def sample(name: str, spec: TensorSpec) -> Array:
            if spec.dtype.is_float:
                return random.standard_normal(spec.shape, np.float32)
            limit = min(self.index_limits.get(name, 2), int(spec.dtype.highest) + 1)
            return random.integers(limit, size=spec.shape)

        return {
            name: np.asarray(sample(name, spec)).astype(spec.dtype.numpy, copy=False)
            for name, spec in self.inputs.items()
            if name not in self.optional
        }
