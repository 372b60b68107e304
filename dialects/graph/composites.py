"""Well-known layers that are kept whole, so that they can be recognised and scheduled as one."""

import math
from typing import Literal

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, TensorSpec
from ..definition import (
    op_definition,
    op_fields,
    operand_field,
    require,
    setting_field,
)
from ..types import shape_of
from .base import CompositeOp, require_axes, require_float, require_same_dtype
from .elementwise import ErfOp, ExpOp, IdentityOp, RsqrtOp, TanhOp, erf
from .tensor import Tensor


@op_definition
class BatchNormOp(CompositeOp):
    """`(input - mean) / sqrt(variance + epsilon) * scale + bias`, by channel along `axis`."""

    name = "graph.batch_norm"
    input: SSAValue = operand_field()
    scale: SSAValue = operand_field()
    bias: SSAValue = operand_field()
    mean: SSAValue = operand_field()
    variance: SSAValue = operand_field()
    epsilon: float = setting_field(default=1e-5)
    axis: int = setting_field(default=1)

    def infer(self) -> TensorSpec:
        spec = require_float(self.input)
        require_same_dtype(*self.operands)
        require_axes([self.axis], spec.rank)
        channels = spec.shape[self.axis]
        require(
            all(shape_of(operand) == (channels,) for operand in self.operands[1:]),
            f"scale, bias, mean and variance should each have shape [{channels}]",
        )
        return spec

    def compute(self, x: Array, scale: Array, bias: Array, mean: Array, variance: Array) -> Array:
        x = np.moveaxis(x, self.axis, -1)
        y = (x - mean) / np.sqrt(variance + self.epsilon) * scale + bias
        return np.moveaxis(y, -1, self.axis)

    def decompose(
        self, x: Tensor, scale: Tensor, bias: Tensor, mean: Tensor, variance: Tensor
    ) -> Tensor:
        factor = scale * (variance + self.epsilon).apply(RsqrtOp)
        mean, factor, bias = (v.broadcast(x.shape, [self.axis]) for v in (mean, factor, bias))
        return (x - mean) * factor + bias


@op_fields
class RowOp(CompositeOp):
    """Normalises each row along `axis` by itself."""

    input: SSAValue = operand_field()
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        spec = require_float(self.input)
        require_axes([self.axis], spec.rank)
        return spec

    def row_mean(self, x: Array) -> Array:
        return x.sum(self.axis, np.float64, keepdims=True) / x.shape[self.axis]


@op_definition
class SoftmaxOp(RowOp):
    """`exp(x) / sum(exp(x))` along `axis`."""

    name = "graph.softmax"

    def compute(self, x: Array) -> Array:
        powers = np.exp(x - x.max(self.axis, keepdims=True, initial=-np.inf))
        return powers / powers.sum(self.axis, np.float64, keepdims=True)

    def decompose(self, x: Tensor) -> Tensor:
        powers = (x - x.reduce("max", [self.axis], keep_axes=True)).apply(ExpOp)
        return powers / powers.reduce("add", [self.axis], keep_axes=True)


@op_definition
class LayerNormOp(RowOp):
    """`(x - mean) / sqrt(variance + epsilon)` along `axis`. Scale and bias are separate ops."""

    name = "graph.layer_norm"
    epsilon: float = setting_field(default=1e-5)

    def compute(self, x: Array) -> Array:
        centred = x - self.row_mean(x)
        return centred / np.sqrt(self.row_mean(centred * centred) + self.epsilon)

    def decompose(self, x: Tensor) -> Tensor:
        return _over_root_mean_square(x - x.mean([self.axis], True), self.axis, self.epsilon)


@op_definition
class RmsNormOp(RowOp):
    """`x / sqrt(mean(x²) + epsilon)` along `axis`. The scale is a separate op."""

    name = "graph.rms_norm"
    epsilon: float = setting_field(default=1e-5)

    def compute(self, x: Array) -> Array:
        return x / np.sqrt(self.row_mean(x * x) + self.epsilon)

    def decompose(self, x: Tensor) -> Tensor:
        return _over_root_mean_square(x, self.axis, self.epsilon)


@op_definition
class GroupNormOp(CompositeOp):
    """On `[batch, pixels, channels]`, a layer norm over all the pixels of each group of channels.

    Unless it is `centred`, it is an RMS norm.
    """

    name = "graph.group_norm"
    input: SSAValue = operand_field()
    groups: int = setting_field()
    epsilon: float = setting_field(default=1e-5)
    centred: bool = setting_field(default=True)

    def infer(self) -> TensorSpec:
        spec = require_float(self.input)
        require(spec.rank == 3, "the operand should have a batch, pixels and channels")
        splits = self.groups > 0 and spec.shape[2] % self.groups == 0
        require(splits, f"{spec.shape[2]} channels do not split into {self.groups} groups")
        return spec

    def compute(self, x: Array) -> Array:
        batch, pixels, channels = x.shape
        x = x.reshape(batch, pixels, self.groups, channels // self.groups)

        def mean(terms: Array) -> Array:
            return terms.sum((1, 3), np.float64, keepdims=True) / (pixels * terms.shape[3])

        x = x - mean(x) if self.centred else x
        return (x / np.sqrt(mean(x * x) + self.epsilon)).reshape(self.spec.shape)

    def decompose(self, x: Tensor) -> Tensor:
        """Each channel is summed by itself first, so that all the large ops work on whole rows."""
        batch, _, channels = x.shape
        grouped = batch, self.groups, channels // self.groups

        def mean(terms: Tensor) -> Tensor:
            return terms.mean([1]).reshape(grouped).mean([2])

        def spread(statistic: Tensor) -> Tensor:
            by_channel = statistic.broadcast(grouped, [0, 1]).reshape([batch, channels])
            return by_channel.apply(IdentityOp).broadcast(x.shape, [0, 2])

        # Spelled twice, the difference is computed twice, and not stored.
        def centred() -> Tensor:
            return x - means if self.centred else x

        means = spread(mean(x))
        deviations = centred()
        scales = spread((mean(deviations * deviations) + self.epsilon).apply(RsqrtOp))
        return centred() * scales


def _over_root_mean_square(x: Tensor, axis: int, epsilon: float) -> Tensor:
    return x * ((x * x).mean([axis], keep_axes=True) + epsilon).apply(RsqrtOp)


GELU_TANH_SCALE = math.sqrt(2 / math.pi)
GELU_TANH_CUBIC = 0.044715


@op_definition
class GeluOp(CompositeOp):
    """`x * Φ(x)`, with the normal distribution's Φ from `erf`, or approximated with `tanh`."""

    name = "graph.gelu"
    input: SSAValue = operand_field()
    kind: Literal["erf", "tanh"] = setting_field(leading=True)

    def infer(self) -> TensorSpec:
        return require_float(self.input)

    def compute(self, x: Array) -> Array:
        if self.kind == "erf":
            return 0.5 * x * (1 + erf(x * math.sqrt(0.5)))
        return 0.5 * x * (1 + np.tanh(GELU_TANH_SCALE * (x + GELU_TANH_CUBIC * x * x * x)))

    def decompose(self, x: Tensor) -> Tensor:
        if self.kind == "erf":
            curve = (x * math.sqrt(0.5)).apply(ErfOp)
        else:
            curve = ((x + x * x * x * GELU_TANH_CUBIC) * GELU_TANH_SCALE).apply(TanhOp)
        return x * 0.5 * (curve + 1)
