"""Scaled dot-product attention."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, TensorSpec
from ...support.sizes import is_open, lowest
from ..definition import (
    op_definition,
    operand_field,
    optional_operand_field,
    require,
    setting_field,
)
from ..types import shape_of, spec_of
from .base import CompositeOp, GraphOp, require_float, require_same_dtype
from .composites import SoftmaxOp
from .dot import DotOp
from .elementwise import TanhOp
from .tensor import Tensor


@op_definition
class AttentionOp(CompositeOp):
    """`softmax(query · keyᵀ * scale + mask) · value`, on operands of shape `[batch..., rows, n]`.

    A mask of type i1 is not added: where it is false, the score becomes `masked_score`. With
    `mask_replaces`, a float mask takes the score's place where it is at most `masked_score`.
    With `zero_nan_rows`, a row whose softmax is NaN, as when all is masked, gets weights of zero.
    With a `softcap`, a score `s` becomes `softcap * tanh(s / softcap)` before it is masked.
    """

    name = "graph.attention"
    LATER_SETTINGS = "softcap", "mask_replaces"
    query: SSAValue = operand_field()
    key: SSAValue = operand_field()
    value: SSAValue = operand_field()
    mask: SSAValue | None = optional_operand_field(default=None)
    scale: float = setting_field(default=1.0)
    masked_score: float = setting_field(default=-math.inf)
    zero_nan_rows: bool = setting_field(default=False)
    softcap: float = setting_field(default=0.0)
    mask_replaces: bool = setting_field(default=False)

    @property
    def has_fixed_heads(self) -> bool:
        """Whether a head's sizes are fixed and there is always a key, as fused kernels need."""
        *_, keys, depth = shape_of(self.key)
        return lowest(keys) > 0 and not is_open((depth, self.spec.shape[-1]))

    def infer(self) -> TensorSpec:
        spec = require_float(self.query)
        require_same_dtype(self.query, self.key, self.value)
        query, key, value = spec.shape, shape_of(self.key), shape_of(self.value)
        require(
            len(query) == len(key) >= 2
            and (*query[:-2], query[-1]) == (*key[:-2], key[-1])
            and key[:-1] == value[:-1],
            f"query {list(query)}, key {list(key)} and value {list(value)} do not fit together",
        )
        if self.mask is not None:
            mask, scores = spec_of(self.mask), (*query[:-1], key[-2])
            require(mask.shape == scores, f"the mask should have shape {list(scores)}")
            dtypes = dict.fromkeys([DType.BOOL, spec.dtype, spec.dtype.widened])
            require(mask.dtype in dtypes, f"the mask should be {' or '.join(dtypes)}")
        require(self.softcap >= 0, "softcap should not be negative")
        return spec.with_shape((*query[:-1], value[-1]))

    def compute(self, query: Array, key: Array, value: Array, mask: Array | None = None) -> Array:
        scores = query @ key.mT * self.scale
        if self.softcap:
            scores = self.softcap * np.tanh(scores / self.softcap)
        if mask is not None and mask.dtype == bool:
            scores = np.where(mask, scores, self.masked_score)
        elif mask is not None:
            scores = np.where(self.mask_replaces & (mask <= self.masked_score), mask, scores + mask)
        powers = np.exp(scores - scores.max(-1, keepdims=True, initial=-np.inf))
        weights = powers / powers.sum(-1, keepdims=True)
        return (np.nan_to_num(weights) if self.zero_nan_rows else weights) @ value

    def decompose(
        self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None = None
    ) -> Tensor:
        scores = query.apply(DotOp, key.value, transpose_rhs=True)
        scores = scores if self.scale == 1 else scores * self.scale
        if self.softcap:
            scores = (scores / self.softcap).apply(TanhOp) * self.softcap
        if mask is not None:
            is_added = mask.dtype is not DType.BOOL
            scores = scores + mask if is_added else mask.select(scores, self.masked_score)
            if is_added and self.mask_replaces:
                scores = (mask <= self.masked_score).select(mask, scores)
        weights = scores.apply(SoftmaxOp, scores.rank - 1)
        if self.zero_nan_rows:
            weights = weights.compare("ne", weights).select(0, weights)
        return weights @ value


@op_definition
class RangedMaskOp(GraphOp):
    """Attention's `mask` as it is, with a summary that lets a kernel skip most of it.

    `ranges` has four numbers for each `band` of rows: the first and the last key that any of them
    sees, and the start and the end of some keys whose scores the mask changes in none of them.
    """

    name = "graph.ranged_mask"
    MOVES_DATA = True
    mask: SSAValue = operand_field()
    ranges: SSAValue = operand_field()
    band: int = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.mask)
        require(spec.rank >= 2 and self.band > 0, "the mask should have rows, and a band some")
        bands = (spec.shape[-2] + self.band - 1) // self.band
        expected = TensorSpec((*spec.shape[:-2], bands, 4), DType.INT32)
        require(spec_of(self.ranges) == expected, f"the ranges should be {expected}")
        return spec

    def compute(self, mask: Array, ranges: Array) -> Array:
        return mask
