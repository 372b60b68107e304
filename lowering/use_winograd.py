"""The `use-winograd` pass."""

import math
from dataclasses import dataclass

import numpy as np
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.graph.winograd import winograd_transforms
from ..dialects.host import target_device
from ..passes.driver import PatternPass
from ..passes.matching import replace, tensor
from ..support.dtypes import DType
from ..support.sizes import is_open, typical

TRANSFORM_COST = 10
"""In multiply-adds, for one element of a patch."""
WEIGHT_COST = 20
"""For fetching a weight, of which Winograd's form has up to four times as many."""
FEWEST_CHANNELS = 16
CLEAR_GAIN = 0.85


class ConvAsWinograd(RewritePattern):
    """A plain 3 × 3 convolution takes a quarter of the multiplications, in patches of 6 × 6."""

    spreads_nan = True
    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        weights = graph.constant_of(op.weights)
        if weights is None or target_device(op).kind != "cpu" or not _is_plain(op):
            return
        step = min((2, 4), key=lambda step: _cost(op, step))
        direct = (typical(math.prod(op.spec.shape[:-1])) + WEIGHT_COST) * weights.size
        if _cost(op, step) > CLEAR_GAIN * direct or not np.isfinite(weights).all():
            return
        matrix = winograd_transforms(step).weights
        taps = weights.transpose(2, 3, 1, 0).reshape(9, -1)
        spread = (np.kron(matrix, matrix) @ taps).reshape(-1, weights.shape[1], len(weights))
        x = tensor(rewriter, op.input)
        constant = x.builder.constant(spread, DType.FLOAT32)
        replace(rewriter, op, x.apply(graph.WinogradConvOp, constant.value, op.padding, op.groups))


def _is_plain(op: graph.ConvOp) -> bool:
    return (
        (op.window_shape, op.strides, op.dilations) == ((3, 3), (1, 1), (1, 1))
        and (op.channel_axis, op.spec.dtype) == (3, DType.FLOAT32)
        and not is_open(graph.shape_of(op.weights) + sum(op.padding, ()))
        and min(op.channels, op.spec.shape[-1]) >= FEWEST_CHANNELS * op.groups
    )


def _cost(op: graph.ConvOp, step: int) -> float:
    batch, *image, outputs = op.spec.typical.shape
    patches = batch * math.prod(math.ceil(size / step) for size in image)
    products = (patches + WEIGHT_COST) * op.channels * outputs / op.groups
    return (step + 2) ** 2 * (products + TRANSFORM_COST * patches * (op.channels + outputs))


@dataclass(frozen=True)
class UseWinograd(PatternPass):
    """On a CPU and under fast math, gives Winograd's form to the 3 × 3 convolutions that gain."""

    name = "use-winograd"
    patterns = (ConvAsWinograd(),)
