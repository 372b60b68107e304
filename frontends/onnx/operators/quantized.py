"""Quantised tensors, and the products of them."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ..node import Node, converts
from .casts import saturated
from .windows import convolve


def unpack_bits(packed: Tensor, bits: int) -> Tensor:
    """The numbers in each byte of the last axis, from the low bits up."""
    shifts = packed.builder.constant(range(0, 8, bits), DType.UINT8)
    numbers = packed.unsqueeze([packed.rank]) >> shifts & (1 << bits) - 1
    return numbers.reshape([*packed.shape[:-1], packed.shape[-1] * 8 // bits])


def _along(parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    """A scale or a zero point that is one for the tensor, or one for each position of an axis."""
    if parameter.spec.size == 1:
        return parameter.reshape([])
    return parameter.broadcast(x.shape, [axis % x.rank]) if parameter.rank == 1 else parameter


def _parameter(node: Node, position: int, dtype: DType) -> Tensor:
    """Of QuantizeLinear or DequantizeLinear, which may also have one for each block."""
    x, parameter = node[0], node[position].cast(dtype)
    if parameter.spec.size == 1:
        return parameter.reshape([])
    axis, block = node.axis(1), node.attribute("block_size", 0)
    if not block:
        return _along(parameter, x, axis)
    shape = list(parameter.shape)
    repeated = parameter.unsqueeze([axis + 1]).broadcast_to(
        [*shape[: axis + 1], block, *shape[axis + 1 :]]
    )
    shape[axis] *= block
    return repeated.reshape(shape).narrow(axis, 0, x.shape[axis])


def _to_integers(scaled: Tensor, zero: Tensor | None, dtype: DType) -> Tensor:
    rounded = scaled.widened().apply(graph.RoundOp)
    rounded = rounded if zero is None else rounded + zero.cast(rounded.dtype)
    return rounded.clamp(dtype.lowest, dtype.highest).cast(dtype)


@converts("QuantizeLinear", "com.microsoft.QuantizeLinear")
def quantize_linear(node: Node) -> Tensor:
    given = node.optional(2)
    dtype = given.dtype if given else node.dtype("output_dtype", DType.UINT8)
    precision = node.dtype("precision", node[1].dtype)
    precision = precision if precision.is_half else DType.FLOAT32
    scaled = (node[0].cast(precision) / _parameter(node, 1, precision)).widened()
    zero = given and _parameter(node, 2, DType.FLOAT32)
    if dtype.is_integer:
        return _to_integers(scaled, zero, dtype)
    return saturated(node, scaled + zero if zero else scaled, dtype).cast(dtype)


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(node: Node) -> Tensor:
    x, scale = node[0].cast(DType.FLOAT32), node[1].dtype
    if node.optional(2) is not None:
        x -= _parameter(node, 2, DType.FLOAT32)
    dtype = node.dtype("output_dtype", scale.widened if scale.is_storage else scale)
    return (x * _parameter(node, 1, DType.FLOAT32)).cast(dtype)


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: Node) -> list[Tensor]:
    x, axes = node[0], range(node[0].rank)
    low, high = x.reduce("min", axes).minimum(0), x.reduce("max", axes).maximum(0)
    scale = high.compare("eq", low).select(1, (high - low) / 255)
    zero = _to_integers(-low / scale, None, DType.UINT8)
    return [_to_integers(x / scale, zero, DType.UINT8), scale, zero]


def _centred(x: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    wide = DType.FLOAT32 if x.dtype.is_float else DType.INT32
    return x.cast(wide) if zero is None else x.cast(wide) - _along(zero.cast(wide), x, axis)


@converts("MatMulInteger")
def matmul_integer(node: Node) -> Tensor:
    return _centred(node[0], node.optional(2), -2) @ _centred(node[1], node.optional(3), -1)


@converts("ConvInteger")
def conv_integer(node: Node) -> Tensor:
    return convolve(
        node, _centred(node[0], node.optional(2), 1), _centred(node[1], node.optional(3), 0)
    )


@converts("QLinearMatMul")
def linear_matmul(node: Node) -> Tensor:
    sums = _centred(node[0], node[2], -2) @ _centred(node[3], node[5], -1)
    return _requantized(node, sums, -2, -1)


@converts("QLinearConv")
def linear_conv(node: Node) -> Tensor:
    sums = convolve(node, _centred(node[0], node[2], 1), _centred(node[3], node[5], 0))
    bias = node.optional(8)
    return _requantized(node, sums + _along(bias, sums, 1) if bias else sums, 1, 1)


def _requantized(node: Node, sums: Tensor, input_axis: int, weight_axis: int) -> Tensor:
    places = (1, input_axis), (4, weight_axis), (6, input_axis), (7, input_axis)
    x, weights, result, zero = (
        _along(node[n].cast(DType.FLOAT32), sums, axis) for n, axis in places
    )
    scaled, dtype = sums.cast(DType.FLOAT32) * (x * weights / result), node[7].dtype
    if dtype.is_integer:
        return _to_integers(scaled, zero, dtype)
    return saturated(node, scaled + zero, dtype).cast(dtype)
