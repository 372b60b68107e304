"""Products and tables whose weights alone are quantised, in blocks."""

import math
from operator import methodcaller

import numpy as np

from .....dialects import graph
from .....dialects.graph import Tensor
from .....dialects.graph.deferred import array_of, derived
from .....dialects.graph.folding import viewed_elements
from .....support.dtypes import Array, DType, Shape
from .....support.errors import ModelError
from ....converting import from_front, positive, with_least_rank
from ...node import Node
from ..quantized import for_each_in_block, unpack_bits
from .common import converts, plus

_FP4 = [0, 1 / 192, 2 / 3, 1, 1 / 3, 1 / 2, 1 / 6, 1 / 4]
# Quantiles of the normal distribution, as the QLoRA paper defines them.
_NF4 = [
    *(-1.0, -0.69619280, -0.52507305, -0.39491749, -0.28444138, -0.18477343, -0.09105004, 0.0),
    *(0.07958030, 0.16093020, 0.24611230, 0.33791524, 0.44070983, 0.56261700, 0.72295684, 1.0),
]
_BITSANDBYTES_LEVELS = {0: [*_FP4, *(-level for level in _FP4)], 1: _NF4}


def _bits(node: Node) -> int:
    if (bits := node.attribute("bits", 4)) not in (2, 4, 8):
        raise ModelError(f"bits should be 2, 4 or 8, not {bits}")
    return bits


def _codes(packed: Tensor, bits: int) -> Tensor:
    """In a type of that many bits. Weights are unpacked at once, so that they stay constants."""
    dtype = DType(f"ui{bits}")
    if packed.array is None:
        return unpack_bits(packed, bits).cast(dtype)
    return packed.builder.constant(_unpacked(packed.array, bits), dtype)


def _unpacked(packed: Array, bits: int) -> Array:
    numbers = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return numbers.reshape(*packed.shape[:-1], -1)


def _dequantized(codes: Tensor, scale: Tensor, zero: Tensor) -> Tensor:
    """Some algorithms find zero points that are not whole numbers."""
    scale = scale.cast(DType.FLOAT32)
    if zero.dtype is codes.dtype and codes.dtype.is_integer:
        return codes.scaled(graph.DequantizeOp, scale, zero)
    return (codes.cast(scale.dtype) - zero.cast(scale.dtype)) * scale


@converts("MatMulNBits")
def matmul_n_bits(node: Node) -> Tensor:
    if node.flag("weight_prepacked"):
        raise ModelError("weight_prepacked is not supported: export the weights without it")
    allows_bytes = node.attribute("accuracy_level", 0) == 4  # float32 meets the others
    shape, block = (node.required("N"), node.required("K")), node.required("block_size")
    x, operands = node[0].widened(), [node[1], node[2], node.optional(3)]
    weights = None if node.optional(4) else _packed(node, operands, shape, block, allows_bytes)
    weights = weights or _n_bit_weights(node).move_axis(0, 1)
    return plus(x @ weights.cast(x.dtype), node.optional(5)).cast(node[0].dtype)


def _packed(
    node: Node, operands: list[Tensor | None], shape: Shape, block: int, allows_bytes: bool = False
) -> Tensor | None:
    """The transposed matrix, if its codes, scales and zeros are constants in whole blocks."""
    (columns, depth), bits, given = shape, _bits(node), [x for x in operands if x]
    is_plain = all(x.dtype is DType.UINT8 for x in given[::2]) and given[1].dtype.is_float
    if not (is_plain and bits > 2 and columns and depth and block) or block % 16 or depth % block:
        return None
    found = [x for x in (viewed_elements(x.value) for x in given if x.spec.size) if x is not None]
    if len(found) < len(given):
        return None
    codes, scales, *zeros = (derived(methodcaller("reshape", columns, -1), x) for x in found)
    if (codes.shape[1] * 8, scales.shape[1] * block) != (depth * bits, depth):
        return None
    zero = _unpacked(array_of(zeros[0]), bits)[:, : depth // block] if zeros else None
    return graph.packed_matrix(node.builder, codes, scales, zero, bits, allows_bytes)


def _n_bit_weights(node: Node) -> Tensor:
    """A row for each column of the result."""
    bits, depth, columns = _bits(node), node.required("K"), node.required("N")
    blocks = math.ceil(depth / positive(node.required("block_size"), "block_size"))
    if not node[1].spec.size:  # a projection that is left out
        return node.builder.full([columns, depth], 0, DType.FLOAT32)
    codes = _codes(
        node[1].reshape([columns, blocks, node.required("block_size") * bits // 8]), bits
    )
    if (zero := node.optional(3)) is None:
        zero = node.builder.full([columns, blocks], 1 << bits - 1, codes.dtype)
    elif zero.dtype is DType.UINT8:
        zero = _codes(zero.reshape([columns, -1]), bits).narrow(1, 0, blocks)
    if (groups := node.optional(4)) is None:
        scale, zero = (x.reshape([columns, blocks, 1]) for x in (node[2], zero))
    else:
        codes, groups = codes.reshape([columns, -1]).narrow(1, 0, depth), groups.narrow(0, 0, depth)
        scale, zero = (x.reshape([columns, blocks]).gather(groups, axis=1) for x in (node[2], zero))
    return _dequantized(codes, scale, zero).reshape([columns, -1]).narrow(1, 0, depth)


@converts("MatMulBnb4")
def matmul_bitsandbytes(node: Node) -> Tensor:
    """Blocks run on from one row of weights to the next, and a byte has its high half first."""
    node.ignore("training_mode")  # it only keeps the weights for a gradient
    x, shape = node[0].widened(), (node.required("N"), node.required("K"))
    if (levels := _BITSANDBYTES_LEVELS.get(node.required("quant_type"))) is None:
        raise ModelError("quant_type should be 0 for FP4, or 1 for NF4")
    count, block = math.prod(shape), node.required("block_size")
    codes = unpack_bits(node[1].reshape([-1, 1]), 4).reverse([1]).reshape([-1]).narrow(0, 0, count)
    scales = for_each_in_block(node[2].cast(x.dtype).reshape([-1]), 0, block, count)
    weights = (node.builder.constant(levels, x.dtype).gather(codes) * scales).reshape(shape)
    return (x @ (weights.move_axis(0, 1) if node.flag("transB", True) else weights)).cast(
        node[0].dtype
    )


@converts("GatherBlockQuantized")
def gather_block_quantized(node: Node) -> Tensor:
    """Only what is gathered is dequantised. An index outside the table gives zeros."""
    table, indices, scales, zeros = node[0], node[1], node[2], node.optional(3)
    axis = from_front(node.attribute("gather_axis", 0), table.rank)
    block_axis = from_front(node.attribute("quantize_axis", 1), table.rank)
    bits, block = _bits(node), node.attribute("block_size", 128)
    is_packed, count = table.dtype is DType.UINT8, table.shape[axis]
    is_inside = (indices >= -count) & (indices < count)
    indices = is_inside.select((indices < 0).select(indices + count, indices), 0)
    if (table.rank, axis, block_axis) == (2, 0, 1) and not table.spec.is_open:
        # In the form that MatMulNBits has, so that tied weights are stored once.
        shape = count, table.shape[1] * 8 // bits
        if matrix := _packed(node, [table, scales, zeros], shape, block):
            values = matrix.move_axis(0, 1).gather(indices)
            return is_inside.unsqueeze([indices.rank]).select(values, 0).cast(scales.dtype)
    codes = table.gather(indices, axis=axis)
    codes = _codes(codes, bits) if is_packed else codes

    def for_each_code(parameter: Tensor) -> Tensor:
        if axis == block_axis:
            return parameter.gather(indices / (block or count), axis=axis)
        last = with_least_rank(parameter, axis + 1, "the scales and zero points").shape[axis] - 1
        rows = parameter.gather(indices.minimum(last), axis=axis)
        moved = block_axis + (indices.rank - 1 if block_axis > axis else 0)
        return for_each_in_block(rows, moved, block or codes.shape[moved], codes.shape[moved])

    if zeros is None:
        zero = node.builder.constant(1 << bits - 1 if is_packed else 0, codes.dtype)
    elif is_packed:
        zero = for_each_code(_codes(zeros, bits).narrow(-1, 0, scales.shape[-1]))
    else:
        zero = for_each_code(zeros)
    values = _dequantized(codes, for_each_code(scales), zero)
    is_inside = is_inside.broadcast(values.shape, range(axis, axis + indices.rank))
    return is_inside.select(values, 0).cast(scales.dtype)
