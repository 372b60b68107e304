"""The matrix product."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, Shape, TensorSpec
from ..definition import op_definition, operand_field, require, setting_field
from ..types import shape_of
from .base import GraphOp, product_dtype, summable


@op_definition
class DotOp(GraphOp):
    """`[batch..., m..., k]` times `[batch..., k, n]` gives `[batch..., m..., n]`.

    `transpose_lhs` and `transpose_rhs` say that an operand has its last two axes swapped. With
    `integer`, ui8 times i8 gives exact sums in i32. With `widens`, a half type gives f32.
    """

    name = "graph.dot"
    LATER_SETTINGS = ("widens",)
    lhs: SSAValue = operand_field()
    rhs: SSAValue = operand_field()
    transpose_lhs: bool = setting_field(default=False)
    transpose_rhs: bool = setting_field(default=False)
    integer: bool = setting_field(default=False)
    widens: bool = setting_field(default=False)

    @property
    def lhs_shape(self) -> Shape:
        """The shape of `lhs`, with `k` last."""
        return _swap_last(shape_of(self.lhs), self.transpose_lhs)

    @property
    def rhs_shape(self) -> Shape:
        """The shape of `rhs`, with `n` last."""
        return _swap_last(shape_of(self.rhs), self.transpose_rhs)

    @property
    def batch_shape(self) -> Shape:
        return shape_of(self.rhs)[:-2]

    def infer(self) -> TensorSpec:
        dtype = product_dtype(self.lhs, self.rhs, self.integer, self.widens)
        ranks = len(shape_of(self.lhs)), len(shape_of(self.rhs))
        require(ranks[0] >= ranks[1] >= 2, f"ranks {ranks} should be at least 2, lhs the larger")
        lhs, rhs, batch = self.lhs_shape, self.rhs_shape, self.batch_shape
        require(lhs[: len(batch)] == batch, f"{list(lhs)} and {list(rhs)} differ in batch axes")
        require(lhs[-1] == rhs[-2], f"the inner sizes {lhs[-1]} and {rhs[-2]} differ")
        return TensorSpec((*lhs[:-1], rhs[-1]), dtype)

    def compute(self, lhs: Array, rhs: Array) -> Array:
        lhs, rhs = summable(lhs, self.integer), summable(rhs, self.integer)
        # Contiguous, since BLAS rounds differently for each layout.
        lhs = np.ascontiguousarray(lhs.mT if self.transpose_lhs else lhs)
        rhs = np.ascontiguousarray(rhs.mT if self.transpose_rhs else rhs)
        rows = math.prod(lhs.shape[len(self.batch_shape) : -1])
        return (lhs.reshape(*self.batch_shape, rows, lhs.shape[-1]) @ rhs).reshape(self.spec.shape)


def _swap_last(shape: Shape, swapped: bool) -> Shape:
    return (*shape[:-2], shape[-1], shape[-2]) if swapped else shape
