"""Dots and convolutions of 8-bit operands with zero points, as one `integer` op and corrections."""

import math

import numpy as np

from ...support.dtypes import DType
from .dot import DotOp
from .folding import splat_of
from .tensor import Tensor
from .windows import ConvOp


def is_byte(dtype: DType) -> bool:
    return dtype in (DType.INT8, DType.UINT8)


def integer_dot(x: Tensor, x_zero: Tensor, weights: Tensor, weights_zero: Tensor) -> Tensor:
    """`(x - x_zero) @ (weights - weights_zero)` in int32, for a matrix of weights.

    The zero points broadcast against the result: one for each row, and one for each column.
    """
    x, x_zero = _recoded(x, x_zero, DType.UINT8)
    weights, weights_zero = _recoded(weights, weights_zero, DType.INT8)
    sums = x.apply(DotOp, weights.value, integer=True)
    if not _is_zero(x_zero):
        sums -= x_zero * (_total(weights, [0]) - weights_zero * x.shape[-1])
    if not _is_zero(weights_zero):
        sums -= _total(x, [x.rank - 1]).unsqueeze([x.rank - 1]) * weights_zero
    return sums


def integer_conv(
    like: ConvOp, x: Tensor, x_zero: Tensor, weights: Tensor, weights_zero: Tensor
) -> Tensor:
    """The same for a convolution with the settings of `like`, and a scalar `x_zero`."""
    b, axis, padding = x.builder, like.channel_axis, like.padding
    x, x_zero = _recoded(x, x_zero, DType.UINT8)
    weights, weights_zero = _recoded(weights, weights_zero, DType.INT8)
    if not _is_zero(x_zero):
        widths = [(0, 0), *padding]
        widths.insert(axis, (0, 0))
        x, padding = x.pad(widths, x_zero.cast(x.dtype)), ((0, 0),) * len(padding)

    def convolved(weights: Tensor) -> Tensor:
        return b.insert(
            like.with_(input=x.value, weights=weights.value, padding=padding, integer=True)
        )

    outputs, *window = weights.shape
    sums, weights_zero = convolved(weights), weights_zero.broadcast_to([outputs])
    if not _is_zero(x_zero):
        centred = _total(weights, range(1, weights.rank)) - weights_zero * math.prod(window)
        sums -= (x_zero * centred).broadcast(sums.shape, [axis])
    if not _is_zero(weights_zero):
        seen = convolved(b.full([like.groups, *window], 1, DType.INT8)).unsqueeze([axis + 1])
        shape = list(seen.shape)
        shape[axis + 1] = outputs // like.groups
        seen = seen.broadcast_to(shape).reshape(sums.shape)
        sums -= seen * weights_zero.broadcast(sums.shape, [axis])
    return sums


def _recoded(codes: Tensor, zero: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    """The same numbers with codes of that type, and their zero point in int32."""
    zero = zero.cast(DType.INT32)
    if codes.dtype is dtype:
        return codes, zero
    flipped = (codes.cast(DType.UINT8) ^ 0x80).cast(dtype)
    return flipped, zero + (128 if dtype.is_unsigned else -128)


def _total(codes: Tensor, axes: range | list[int]) -> Tensor:
    if codes.spec.is_open or codes.array is None:
        return codes.cast(DType.INT32).reduce("add", axes)
    return codes.builder.constant(codes.array.sum(tuple(axes), np.int32))


def _is_zero(x: Tensor) -> bool:
    return splat_of(x.value) == 0 or (x.array is not None and not x.array.any())
