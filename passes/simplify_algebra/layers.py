"""Dots and convolutions with constant weights, seen alike: as maps from channels to channels."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.graph.deferred import Elements, array_of
from ...dialects.graph.folding import elements_of
from ...support.dtypes import Array, Shape
from ..matching import is_private, producer

LayerOp = graph.DotOp | graph.ConvOp | graph.ConvTransposeOp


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
    def matrices(self) -> Array:
        """The weights as `[groups, outputs, inputs, window]`, in float32 or wider."""
        weights = array_of(self.weights).astype(self.op.spec.dtype.widened.numpy, copy=False)
        first, second, *_ = weights.shape
        grouped = weights.reshape(self.groups, first // self.groups, second, -1)
        return grouped if self.outputs_first else grouped.swapaxes(1, 2)

    def as_weights(self, matrices: Array) -> Array:
        """The inverse of `matrices`, for any number of channels."""
        grouped = matrices if self.outputs_first else matrices.swapaxes(1, 2)
        weights = grouped.reshape(-1, grouped.shape[2], *self.window_shape)
        with np.errstate(over="ignore"):
            return weights.astype(self.op.spec.dtype.numpy, copy=False)

    def rebuilt(self, b: graph.GraphBuilder, x: SSAValue, weights: Elements) -> graph.Tensor:
        return b.insert(self.op.with_operands([x, b.constant(weights).value]))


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
