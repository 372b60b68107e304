"""Seeded inputs that are valid for their use."""

from collections.abc import Iterator

import numpy as np
from xdsl.ir import SSAValue

from ..support.dtypes import Array
from . import graph, host


def sample(value: SSAValue, random: np.random.Generator) -> Array:
    """Floats are normally distributed. Integers span the table that they index, or are 0 and 1."""
    spec = graph.spec_of(value)
    if spec.dtype.is_float:
        return np.asarray(random.standard_normal(spec.shape, np.float32)).astype(spec.dtype.numpy)
    limit = min(index_limit(value) or 2, int(spec.dtype.highest) + 1)
    return np.asarray(random.integers(limit, size=spec.shape)).astype(spec.dtype.numpy)


def index_limit(value: SSAValue) -> int | None:
    """The size of the smallest axis that the elements of `value` index, if they index any."""
    return min(_indexed_sizes(value), default=None)


def _indexed_sizes(value: SSAValue) -> Iterator[int]:
    pending, seen = [value], {value}
    while pending:
        for use in pending.pop().uses:
            match op := use.operation:
                case graph.IndexedOp() if use.index >= len(op.operands) - len(op.index_operands):
                    yield op.indexed_sizes[use.index - len(op.operands)]
                    continue
                case host.DispatchOp():
                    same_numbers = op.body.block.args[use.index]
                case graph.ViewOp() | graph.ConcatOp() | graph.CastOp() | graph.IdentityOp():
                    same_numbers = op.result
                case _:
                    continue
            if same_numbers not in seen:
                seen.add(same_numbers)
                pending.append(same_numbers)
