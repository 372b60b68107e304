"""Real numbers as integers, with a scale and a zero point."""

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, TensorSpec
from ..definition import op_definition, op_fields, operand_field, require
from ..types import dtype_of
from .base import require_same_dtype
from .elementwise import ElementwiseOp


@op_fields
class ScaledOp(ElementwiseOp):
    input: SSAValue = operand_field()
    scale: SSAValue = operand_field()
    zero: SSAValue = operand_field()

    def codes_dtype(self) -> DType:
        dtype = dtype_of(self.zero)
        require(dtype.is_integer and dtype.bits <= 16, "zero should be an integer of up to 16 bits")
        require(dtype_of(self.scale) is DType.FLOAT32, "the scale should be float32")
        return dtype


@op_definition
class QuantizeOp(ScaledOp):
    """`round(input / scale) + zero`, held within the type of `zero`. A NaN gets the lowest code."""

    name = "graph.quantize"

    def infer(self) -> TensorSpec:
        require_same_dtype(self.input, self.scale)
        return TensorSpec(self.common_shape(), self.codes_dtype())

    def compute(self, x: Array, scale: Array, zero: Array) -> Array:
        dtype = self.spec.dtype
        codes = np.fmin(np.fmax(np.rint(x / scale) + zero, dtype.lowest), dtype.highest)
        return codes.astype(np.int32)


@op_definition
class DequantizeOp(ScaledOp):
    """`(input - zero) * scale`."""

    name = "graph.dequantize"

    def infer(self) -> TensorSpec:
        self.codes_dtype()
        require_same_dtype(self.input, self.zero)
        return TensorSpec(self.common_shape(), DType.FLOAT32)

    def compute(self, codes: Array, scale: Array, zero: Array) -> Array:
        return (codes.astype(np.float32) - zero) * scale
