"""Random numbers, as a hash of each position. A program is pure, so every run gets the same."""

import math
import zlib
from collections.abc import Sequence

from ...dialects import graph
from ...dialects.graph import GraphBuilder, Tensor
from ...support.dtypes import DType

_MIXING = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))  # MurmurHash3's finaliser


def uniform(b: GraphBuilder, shape: Sequence[int], seed: str) -> Tensor:
    """float32 values strictly between 0 and 1."""
    bits = b.iota([math.prod(shape)], 0, DType.UINT32)
    for round_ in "ab":
        bits ^= zlib.crc32(f"{round_}{seed}".encode())
        for shift, factor in _MIXING:
            bits = (bits ^ bits >> shift) * factor
        bits ^= bits >> 16
    return (((bits >> 9).cast(DType.FLOAT32) + 0.5) * 2**-23).reshape(shape)


def normal(b: GraphBuilder, shape: Sequence[int], seed: str) -> Tensor:
    """By the Box-Muller transform."""
    radius = (uniform(b, shape, seed).apply(graph.LogOp) * -2).apply(graph.SqrtOp)
    return radius * (uniform(b, shape, f"{seed} angle") * math.tau).apply(graph.CosOp)
