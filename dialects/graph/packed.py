"""Weights of 4 or 8 bits with a scale for each block, which stay packed in memory."""

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.sizes import is_open
from ..definition import (
    op_definition,
    operand_field,
    optional_operand_field,
    require,
    setting_field,
)
from ..types import dtype_of, shape_of, spec_of
from .base import GraphOp
from .builder import GraphBuilder
from .deferred import Elements, derived
from .tensor import Tensor

STRIP = 16
"""Columns that lie together, from the first row to the last."""


@op_definition
class UnpackOp(GraphOp):
    """The matrix `(code - zero) * scale`, which has a scale for each block of rows in a column.

    Each operand has the axes `[strip, row, column]`, with 16 columns in a strip. A ui32 in `words`
    holds the codes of successive rows, from its low bits up. Without `zeros`, zero is the middle
    code. With `byte_products`, a dot may round its other operand to 8 bits, block by block.
    """

    name = "graph.unpack"
    words: SSAValue = operand_field()
    scales: SSAValue = operand_field()
    zeros: SSAValue | None = optional_operand_field(default=None)
    bits: int = setting_field(kw_only=True)
    byte_products: bool = setting_field(default=False, kw_only=True)
    shape: Shape = setting_field(from_type=shape_of, kw_only=True)
    dtype: DType = setting_field(from_type=dtype_of, kw_only=True)

    @property
    def codes_in_a_word(self) -> int:
        return 32 // self.bits

    @property
    def block(self) -> int:
        return self.shape[0] // shape_of(self.scales)[1]

    @property
    def middle_code(self) -> int:
        return 1 << self.bits - 1

    def infer(self) -> TensorSpec:
        require(self.bits in (4, 8), "bits should be 4 or 8")
        require(len(self.shape) == 2 and not is_open(self.shape), "it should be a fixed matrix")
        (rows, columns), scales = self.shape, spec_of(self.scales)
        strips, blocks = -(-columns // STRIP), scales.shape[1] if scales.rank == 3 else 0
        require(
            scales.shape == (strips, blocks, STRIP)
            and rows
            and blocks
            and rows % (16 * blocks) == 0,
            f"scales should have shape [{strips}, blocks, {STRIP}], for blocks of 16, 32, ... rows",
        )
        require(scales.dtype.is_float and self.dtype.is_float, "it should give floats, by floats")
        words = TensorSpec((strips, rows // self.codes_in_a_word, STRIP), DType.UINT32)
        require(spec_of(self.words) == words, f"words should be {words}")
        zeros = TensorSpec(scales.shape, DType.UINT8)
        require(self.zeros is None or spec_of(self.zeros) == zeros, f"zeros should be {zeros}")
        return TensorSpec(self.shape, self.dtype)

    def codes(self, words: Array) -> Array:
        """One byte for each weight, still in strips."""
        shifts = np.arange(0, 32, self.bits, dtype=np.uint32)[:, None]
        codes = words[:, :, None] >> shifts & (1 << self.bits) - 1
        return codes.astype(np.uint8).reshape(len(words), -1, STRIP)

    def compute(self, words: Array, scales: Array, zeros: Array | None = None) -> Array:
        strips, blocks, _ = scales.shape
        codes = self.codes(words).astype(np.float32).reshape(strips, blocks, self.block, STRIP)
        centred = codes - (self.middle_code if zeros is None else zeros[:, :, None])
        values = centred * scales[:, :, None]
        return out_of_strips(values.reshape(strips, -1, STRIP), self.shape[1])


def out_of_strips(strips: Array, columns: int) -> Array:
    return strips.swapaxes(0, 1).reshape(strips.shape[1], -1)[:, :columns]


def packed_matrix(
    b: GraphBuilder,
    codes: Elements,
    scales: Elements,
    zeros: Array | None,
    bits: int,
    byte_products: bool = False,
    dtype: DType = DType.FLOAT32,
) -> Tensor:
    """From arrays that have a row for each of its columns.

    `codes` are bytes, of which the low half comes first if `bits` is 4.
    """
    op = UnpackOp(
        b.constant(derived(_words_in_strips, codes)).value,
        b.constant(derived(_in_strips, scales)).value,
        None if zeros is None else b.constant(_in_strips(zeros)).value,
        bits=bits,
        byte_products=byte_products,
        shape=(codes.shape[1] * 8 // bits, codes.shape[0]),
        dtype=dtype,
    )
    return b.insert(op)


def _in_strips(rows: Array) -> Array:
    padded = np.pad(rows, [(0, -len(rows) % STRIP), (0, 0)]) if len(rows) % STRIP else rows
    return padded.reshape(-1, STRIP, rows.shape[1]).mT.copy()


def _words_in_strips(codes: Array) -> Array:
    return _in_strips(np.ascontiguousarray(codes).view("<u4"))
