"""Dots and convolutions with constant weights, seen alike: as maps from channels to channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.graph.deferred import Elements, array_of
from ...dialects.graph.folding import elements_of
from ...dialects.locations import fused_location
from ...support.dtypes import Array, DType, Shape
from ..matching import is_private, producer

LayerOp = graph.DotOp | graph.ConvOp | graph.ConvTransposeOp


@dataclass(frozen=True)
class WeightsForm:
    """How a layer stores its matrices."""

    groups: int
    outputs_first: bool
    window_shape: Shape
    dtype: DType

    def matrices(self, weights: Array) -> Array:
        """The weights as `[groups, outputs, inputs, window]`, in float32 or wider."""
        first, second, *_ = weights.shape
        wide = weights.astype(self.dtype.widened.numpy, copy=False)
        grouped = wide.reshape(self.groups, first // self.groups, second, -1)
        return grouped if self.outputs_first else grouped.swapaxes(1, 2)

    def weights(self, matrices: Array) -> Array:
        """The inverse of `matrices`, for any number of channels."""
        grouped = matrices if self.outputs_first else matrices.swapaxes(1, 2)
        weights = grouped.reshape(-1, grouped.shape[2], *self.window_shape)
        with np.errstate(over="ignore"):
            return weights.astype(self.dtype.numpy, copy=False)


@dataclass(frozen=True)
class Layer:
    op: LayerOp
    input_axis: int
    output_axis: int
    groups: int
    outputs_first: bool
    """Whether the weights' first axis is for output channels, and the second for input channels."""

    @property
    def input(self) -> SSAValue:
        return self.op.operands[0]

    @property
    def weights(self) -> Elements:
        return cast(Elements, elements_of(self.op.operands[1]))

    @property
    def window_shape(self) -> Shape:
        return graph.shape_of(self.op.operands[1])[2:]

    @property
    def form(self) -> WeightsForm:
        return WeightsForm(self.groups, self.outputs_first, self.window_shape, self.op.spec.dtype)

    @property
    def matrices(self) -> Array:
        return self.form.matrices(array_of(self.weights))

    @property
    def depth(self) -> int:
        """The products in each sum."""
        channels = graph.shape_of(self.input)[self.input_axis]
        return channels // self.groups * math.prod(self.window_shape)

    @property
    def is_pointwise(self) -> bool:
        """Whether each pixel or row of the result depends only on the same one of the input."""
        if isinstance(op := self.op, graph.DotOp):
            return not op.transpose_lhs
        return {*op.window_shape, *op.strides} == {1} and not any(map(graph.is_padded, op.padding))

    def rebuilt(self, b: graph.GraphBuilder, x: SSAValue, weights: Elements) -> graph.Tensor:
        return b.insert(self.op.with_operands([x, b.constant(weights).value]))


def is_in_range(weights: Array) -> bool:
    """Whether new weights have neither overflowed, nor sunk to where their type loses digits."""
    limits = DType.of(weights.dtype).limits
    largest = max(-float(weights.min()), float(weights.max()))
    return limits.smallest_normal / limits.epsilon**0.5 <= largest < np.inf


def mark_as_from(merged: graph.Tensor, sources: Sequence[Operation]) -> None:
    if isinstance(op := merged.value.owner, Operation):
        op.location = fused_location(sources)


def weighted_layer(op: object) -> Layer | None:
    """`op` as a layer, if it has floating-point weights that can change without a second copy."""
    if not isinstance(op, LayerOp) or not op.spec.dtype.is_float:
        return None
    if graph.dtype_of(op.operands[1]) is not op.spec.dtype:
        return None
    weights = producer(op.operands[1], graph.ConstantOp)
    if weights is None or not weights.spec.size or not is_private(weights.result):
        return None
    if isinstance(op, graph.WindowOp):
        return Layer(op, op.channel_axis, op.channel_axis, op.groups, isinstance(op, graph.ConvOp))
    last = op.spec.rank - 1
    return None if op.batch_shape else Layer(op, last - op.transpose_lhs, last, 1, op.transpose_rhs)
