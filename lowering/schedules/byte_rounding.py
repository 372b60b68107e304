"""Rounding a block of a dot's inputs to bytes, so that the largest becomes ±127."""

from ...support.dtypes import DType
from ..codegen.values import Value

LARGEST_BYTE = 127
ROUNDER, ROUNDER_BITS = 1.5 * 2**23, 0x4B400000
"""Adding it rounds to an integer, and leaves that in the low bits."""
SMALLEST_BITS = 16 << 23
"""Of 2⁻¹¹¹. A block of smaller values is scaled like that, so that its factor is finite."""


def magnitude_bits(values: Value) -> Value:
    """As integers, magnitudes keep their order, and a NaN is the largest."""
    return values.bitcast(DType.INT32) & 0x7FFFFFFF


def byte_scale(largest_bits: Value) -> Value:
    return largest_bits.apply("max", SMALLEST_BITS).bitcast(DType.FLOAT32) * (1 / LARGEST_BYTE)


def as_bytes(values: Value, factor: Value) -> Value:
    """In lanes of 32 bits."""
    return (values * factor + ROUNDER).bitcast(DType.INT32) - ROUNDER_BITS


def in_word_order(codes: Value, bits: int) -> Value:
    """To meet weights of so many bits. The low halves of a word's bytes hold its even rows."""
    if bits == 8:
        return codes
    order = [word + n for word in range(0, codes.width, 8) for n in (0, 2, 4, 6, 1, 3, 5, 7)]
    return codes.builder.join([codes.extract(lane) for lane in order])
