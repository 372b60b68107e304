"""Products and tables whose weights alone are quantised."""

import math

import numpy as np

from ..onnx_cases import generator
from ..unfused import ints, judged_by, listed
from .quantized import FLOAT8, NARROW_INTEGERS, codes, microsoft, scale


@generator("com.microsoft.MatMulNBits", weight=2)
def matmul_n_bits(d):
    dtype, bits, block = d.dtype(among=["float32", "float16"]), d.choice(2, 4, 8), d.choice(16, 32)
    depth, columns = d.choice(16, 32, 40, 64, 70), d.size()
    blocks = math.ceil(depth / block)
    weights = codes(d, [columns, blocks, block * bits // 8], np.uint8)
    packed_zeros = codes(d, [columns, math.ceil(blocks * bits / 8)], np.uint8)
    zeros = d.option(
        packed_zeros, d.maybe(d.array([columns, blocks], dtype, 0, 2**bits - 1), bits < 8)
    )
    steps = d.array([columns, blocks], dtype, -(2.0**-bits), 2.0**-bits)
    if d.chance():  # as older files have them
        steps, zeros = steps.ravel(), zeros if zeros is None else zeros.ravel()
    groups = (
        np.int32(d.shuffled(np.arange(depth) // block)) if bits == 4 and d.chance(0.3) else None
    )
    return d.node(
        d.array([*d.shape(1, 2, empty=0), depth], dtype, -1, 1),
        *(weights, steps, zeros, groups, d.maybe(d.array([columns], dtype))),
        K=depth,
        N=columns,
        bits=bits,
        block_size=block,
        accuracy_level=d.option(0, 1),
    )


@microsoft("MatMulBnb4")
def matmul_bitsandbytes(d):
    depth, columns, block, is_transposed = d.choice(7, 16, 40), d.size(), d.choice(16, 32), d.flag()
    count = depth * columns
    attributes = {"K": depth, "N": columns, "block_size": block, "quant_type": d.choice(0, 1)}
    case = d.node(
        d.array([*d.shape(1, 2, empty=0), columns if is_transposed == 0 else depth]),
        *(codes(d, [math.ceil(count / 2)], np.uint8), scale(d, [math.ceil(count / block)]) * 20),
        transB=is_transposed,
        training_mode=d.flag(),
        **attributes,
    )
    if is_transposed != 0:
        return case
    # onnxruntime's CPU kernel would read beyond the weights.
    return judged_by(
        case,
        f"""{ints("size", depth, depth)}
        zeros = ConstantOfShape(size)
        identity = EyeLike(zeros)
        columns = com.microsoft.MatMulBnb4<{listed(attributes)}>(identity, x1, x2)
        rows = Transpose(columns)
        y0 = MatMul(x0, rows)""",
    )


@generator("com.microsoft.GatherBlockQuantized", weight=2)
def gather_block_quantized(d):
    dtype, rank = d.choice(np.uint8, np.uint8, *NARROW_INTEGERS, *FLOAT8), d.integer(2, 3)
    shape, is_packed = d.integers(rank, 1, 4), dtype is np.uint8
    axis, block_axis = (0, rank - 1) if is_packed else (d.axis(rank), d.axis(rank))
    bits, block = d.choice(2, 4, 8) if is_packed else 4, d.choice(16, 32, *[0] * (dtype in FLOAT8))
    shape[block_axis], blocks = d.choice(16, 40, 48, 64), list(shape)
    blocks[block_axis] = math.ceil(shape[block_axis] / block) if block else 1

    def stored(shape):
        return codes(
            d, [*shape[:-1], math.ceil(shape[-1] * bits / 8)] if is_packed else shape, dtype
        )

    zeros = None if dtype in FLOAT8 else d.maybe(stored(blocks))
    if dtype in FLOAT8 and d.chance():
        blocks = [size if n == block_axis % rank else 1 for n, size in enumerate(blocks)]
    reach = shape[axis] + d.choice(0, 0, 2)
    indices = d.array(d.shape(0, 2, empty=0), d.choice(np.int32, np.int64), -reach, reach - 1)
    return d.node(
        *(stored(shape), indices, scale(d, blocks, d.choice(np.float32, np.float16)), zeros),
        bits=bits,
        block_size=block,
        gather_axis=axis,
        quantize_axis=block_axis,
    )
