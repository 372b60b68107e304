"""Element types that kernels hold in a wider type, and their bits in memory."""

import math

import numpy as np

from ...support.dtypes import DType
from .values import Value

_EXPONENT_ONLY = DType.FLOAT8_E8M0FNU


def unsigned(dtype: DType) -> DType:
    """The unsigned type that takes as much memory."""
    return DType(f"ui{8 * dtype.itemsize}")


def to_bits(value: Value, dtype: DType) -> Value:
    """The bits of the nearest `dtype`, with ties to even. Integers wrap around."""
    if dtype is DType.BOOL:
        return value.cast(DType.UINT8)
    if dtype.widened is dtype:
        return value.bitcast(unsigned(dtype))
    if dtype.is_integer:
        return value.cast(DType.UINT8) & (1 << dtype.bits) - 1
    if dtype is _EXPONENT_ONLY:
        return value.bitcast(DType.UINT32).apply("shr", 23).cast(DType.UINT8)
    if dtype is DType.BFLOAT16:
        rounded = _shift_to_even(value.bitcast(DType.UINT32), 16)
        return value.is_nan().select(rounded.like(0x7FC0), rounded).cast(DType.UINT16)
    return _SmallFloat(dtype).encode(value).cast(unsigned(dtype))


def from_bits(bits: Value, dtype: DType) -> Value:
    if dtype is DType.BOOL:
        return bits.cast(dtype)
    if dtype.widened is dtype:
        return bits.bitcast(dtype)
    if dtype.is_integer:
        spare = 32 - dtype.bits
        wide = bits.cast(DType.UINT32 if dtype.is_unsigned else DType.INT32)
        return wide.apply("shl", spare).apply("shr", spare).cast(dtype.widened)
    bits = bits.cast(DType.UINT32)
    if dtype is _EXPONENT_ONLY:
        value = bits.apply("shl", 23).apply("max", 1 << 22).bitcast(DType.FLOAT32)
        return bits.compare("eq", 255).select(value.like(math.nan), value)
    if dtype is DType.BFLOAT16:
        return bits.apply("shl", 16).bitcast(DType.FLOAT32)
    return _SmallFloat(dtype).decode(bits)


def _shift_to_even(bits: Value, shift: int) -> Value:
    return (bits + (bits.apply("shr", shift) & 1) + ((1 << shift - 1) - 1)).apply("shr", shift)


class _SmallFloat:
    """A sign, an exponent and a mantissa. Formats differ in what lies past the largest number."""

    def __init__(self, dtype: DType) -> None:
        self.dtype, self.limits = dtype, dtype.limits
        self.sign = 1 << dtype.bits - 1
        self.shift = 23 + round(math.log2(self.limits.epsilon))
        self.step = self.limits.smallest_normal * self.limits.epsilon
        self.rebias = 126 + round(math.log2(self.limits.smallest_normal)) << 23

    def code(self, number: float) -> int:
        return int(np.array(number).astype(self.dtype.numpy).view(unsigned(self.dtype).numpy))

    def encode(self, x: Value) -> Value:
        size, bits = x.apply("abs"), x.bitcast(DType.UINT32)
        normal = _shift_to_even(size.bitcast(DType.UINT32) - self.rebias, self.shift)
        subnormal = (size * (1 / self.step)).apply("round").cast(DType.UINT32)
        code = (size < self.limits.smallest_normal).select(subnormal, normal)
        code = (code > self.code(self.limits.largest)).select(code.like(self.code(math.inf)), code)
        signed = code | bits.apply("shr", 31) * self.sign
        if not self.code(-0.0):  # that code is the NaN
            signed = code.compare("eq", 0).select(code, signed)
        return x.is_nan().select(code.like(self.code(math.nan)), signed)

    def decode(self, bits: Value) -> Value:
        code = bits & self.sign - 1
        normal = (code.apply("shl", self.shift) + self.rebias).bitcast(DType.FLOAT32)
        is_subnormal = code < self.code(self.limits.smallest_normal)
        size = is_subnormal.select(code.cast(DType.FLOAT32) * self.step, normal)
        size = (code > self.code(self.limits.largest)).select(size.like(math.nan), size)
        if np.isinf(np.array(math.inf).astype(self.dtype.numpy)):
            size = code.compare("eq", self.code(math.inf)).select(size.like(math.inf), size)
        value = (bits & self.sign).cast(DType.BOOL).select(-size, size)
        if not self.code(-0.0):
            value = bits.compare("eq", self.sign).select(value.like(math.nan), value)
        return value
