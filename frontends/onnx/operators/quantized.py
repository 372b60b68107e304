"""Quantised tensors, and the products of them."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....dialects.graph.integer_layers import integer_conv, integer_dot, is_byte
from ....support.dtypes import DType
from ....support.sizes import example
from ...converting import with_least_rank, with_rank
from ..node import Node, converts
from .casts import saturated
from .windows import convolution, convolve


def unpack_bits(packed: Tensor, bits: int) -> Tensor:
    """The numbers in each byte of the last axis, from the low bits up."""
    shifts = packed.builder.constant(range(0, 8, bits), DType.UINT8)
    numbers = packed.unsqueeze([packed.rank]) >> shifts & (1 << bits) - 1
    return numbers.reshape([*packed.shape[:-1], packed.shape[-1] * 8 // bits])


def _is_single(parameter: Tensor) -> bool:
    """One whose size is open, and is not typically 1, has to match its axis."""
    return example(parameter.spec.size) == 1 and parameter.spec.size == 1


def _along(parameter: Tensor, x: Tensor, axis: int) -> Tensor:
    """A scale or a zero point that is one for the tensor, or one for each position of an axis."""
    if _is_single(parameter):
        return parameter.reshape([])
    if parameter.rank > 1:
        return parameter
    return parameter.broadcast(x.shape, [axis % with_least_rank(x, 1).rank])


def for_each_in_block(parameter: Tensor, axis: int, block: int, size: int) -> Tensor:
    """Repeats what there is one of for each block of an axis. The last block may be short."""
    shape = list(parameter.shape)
    repeated = parameter.unsqueeze([axis + 1]).broadcast_to(
        [*shape[: axis + 1], block, *shape[axis + 1 :]]
    )
    shape[axis] *= block
    return repeated.reshape(shape).narrow(axis, 0, size)


def _parameter(node: Node, position: int, dtype: DType) -> Tensor:
    """Of QuantizeLinear or DequantizeLinear, which may also have one for each block."""
    x, parameter = node[0], node[position].cast(dtype)
    if _is_single(parameter):
        return parameter.reshape([])
    axis, block = node.axis(1), node.attribute("block_size", 0)
    if not block:
        return _along(parameter, x, axis)
    parameter = with_rank(parameter, x.rank, f"with blocks, input {position}")
    return for_each_in_block(parameter, axis, block, x.shape[axis])


def _has_op(codes: DType) -> bool:
    return codes.is_integer and codes.bits <= 16


def _scaled(node: Node, op: type[graph.ScaledOp], x: Tensor, codes: DType) -> Tensor:
    zero = _parameter(node, 2, codes) if node.optional(2) else node.builder.constant(0, codes)
    return x.scaled(op, _parameter(node, 1, DType.FLOAT32), zero)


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
    if _has_op(dtype) and not precision.is_half:
        return _scaled(node, graph.QuantizeOp, node[0].cast(precision), dtype)
    scaled = (node[0].cast(precision) / _parameter(node, 1, precision)).widened()
    zero = given and _parameter(node, 2, DType.FLOAT32)
    if dtype.is_integer:
        return _to_integers(scaled, zero, dtype)
    return saturated(node, scaled + zero if zero else scaled, dtype).cast(dtype)


@converts("DequantizeLinear", "com.microsoft.DequantizeLinear")
def dequantize_linear(node: Node) -> Tensor:
    x, scale = node[0], node[1].dtype
    dtype = node.dtype("output_dtype", scale.widened if scale.is_storage else scale)
    if _has_op(x.dtype):
        return _scaled(node, graph.DequantizeOp, x, x.dtype).cast(dtype)
    x = x.cast(DType.FLOAT32)
    if node.optional(2) is not None:
        x -= _parameter(node, 2, DType.FLOAT32)
    return (x * _parameter(node, 1, DType.FLOAT32)).cast(dtype)


@converts("DynamicQuantizeLinear")
def dynamic_quantize_linear(node: Node) -> list[Tensor]:
    return dynamically_quantized(node[0])


def dynamically_quantized(x: Tensor) -> list[Tensor]:
    """The codes, the scale and the zero point."""
    axes = range(x.rank)
    low, high = x.reduce("min", axes).minimum(0), x.reduce("max", axes).maximum(0)
    scale = high.compare("eq", low).select(1, (high - low) / 255)
    zero = (-low).scaled(graph.QuantizeOp, scale, x.builder.constant(0, DType.UINT8))
    return [x.scaled(graph.QuantizeOp, scale, zero), scale, zero]


def _centred(x: Tensor, zero: Tensor | None, axis: int) -> Tensor:
    wide = DType.FLOAT32 if x.dtype.is_float else DType.INT32
    return x.cast(wide) if zero is None else x.cast(wide) - _along(zero.cast(wide), x, axis)


def _zero(x: Tensor, given: Tensor | None, axis: int) -> Tensor:
    """With as many axes as it needs to broadcast against `x`."""
    if given is None or _is_single(given):
        return x.builder.constant(0, x.dtype) if given is None else given.reshape([])
    return given.reshape([-1, *[1] * (-1 - axis)]) if given.rank == 1 else given


def multiplied(x: Tensor, x_zero: Tensor | None, w: Tensor, w_zero: Tensor | None) -> Tensor:
    if is_byte(x.dtype) and is_byte(w.dtype) and x.rank >= w.rank == 2:
        return integer_dot(x, _zero(x, x_zero, -2), w, _zero(w, w_zero, -1))
    return _centred(x, x_zero, -2) @ _centred(w, w_zero, -1)


def dynamically_multiplied(x: Tensor, w: Tensor, w_scale: Tensor, w_zero: Tensor | None) -> Tensor:
    """`x` is real, and is quantised by its own range."""
    codes, scale, zero = dynamically_quantized(x)
    return multiplied(codes, zero, w, w_zero).cast(DType.FLOAT32) * (scale * w_scale)


def _convolved(node: Node, x_zero: Tensor | None, w: Tensor, w_zero: Tensor | None) -> Tensor:
    x = node[0]
    if not (is_byte(x.dtype) and is_byte(w.dtype)) or (x_zero and not _is_single(x_zero)):
        return convolve(node, _centred(x, x_zero, 1), _centred(w, w_zero, 0))
    like = convolution(node, x, w.bitcast(x.dtype))
    like.drop_all_references()
    return integer_conv(like, x, _zero(x, x_zero, -1), w, _zero(w, w_zero, -1))


@converts("MatMulInteger")
def matmul_integer(node: Node) -> Tensor:
    return multiplied(node[0], node.optional(2), node[1], node.optional(3))


@converts("ConvInteger")
def conv_integer(node: Node) -> Tensor:
    return _convolved(node, node.optional(2), node[1], node.optional(3))


@converts("QLinearMatMul")
def linear_matmul(node: Node) -> Tensor:
    return _requantized(node, multiplied(node[0], node[2], node[3], node[5]), -2, -1)


@converts("QLinearConv")
def linear_conv(node: Node) -> Tensor:
    sums = _convolved(node, node[2], node[3], node[5])
    bias = node.optional(8)
    return _requantized(node, sums + _along(bias, sums, 1) if bias else sums, 1, 1)


def _requantized(node: Node, sums: Tensor, input_axis: int, weight_axis: int) -> Tensor:
    places = (1, input_axis), (4, weight_axis), (6, input_axis), (7, input_axis)
    x, weights, result, zero = (
        _along(node[n].cast(DType.FLOAT32), sums, axis) for n, axis in places
    )
    scaled, dtype = sums.cast(DType.FLOAT32) * (x * weights / result), node[7].dtype
    if dtype.is_integer:
        return scaled.scaled(
            graph.QuantizeOp, node.builder.constant(1, scaled.dtype), zero.cast(dtype)
        )
    return saturated(node, scaled + zero, dtype).cast(dtype)
