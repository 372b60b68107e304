"""The `split-transposed-convs` pass."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass
from ..passes.matching import replace, tensor
from ..support.sizes import highest, is_open
from .schedules.base import ceil_div

FEWEST_OUTPUTS = 8
"""Of a group, when there are several. Fewer would be stored an element at a time."""


class ConvolveByPhases(RewritePattern):
    """conv_transpose(x, w) -> interleave(conv(x, phases(w))), or sub-pixel convolution.

    With a stride of s, the result at s · q + p meets only the taps p, s + p, 2s + p and so on. Each
    phase p is thus a short convolution of x itself, and becomes a set of output channels. The
    plain decomposition puts zeros between the pixels, and takes s times the products on each axis.
    """

    spreads_nan = True  # an infinite weight meets the zeros of the padding
    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvTransposeOp, rewriter: PatternRewriter) -> None:
        if not _has_phases(op):
            return
        x, groups, count = tensor(rewriter, op.input), op.groups, len(op.strides)
        padding, crops = list[tuple[int, int]](), list[tuple[int, int]]()
        for window, stride, (low, high) in zip(op.window_shape, op.strides, op.padding):
            taps = ceil_div(window, stride)
            # Whole pixels that would be cropped are not computed.
            ends = low, high + taps * stride - window
            first, last = (min(end // stride, taps - 1) for end in ends)
            padding.append((taps - 1 - first, taps - 1 - last))
            crops.append((first * stride - ends[0], last * stride - ends[1]))
        weights = _phases(tensor(rewriter, op.weights), op).value
        y = x.apply(graph.ConvOp, weights, groups, padding=tuple(padding), channel_axis=count + 1)

        (batch, *image, _), channels = y.shape, op.spec.shape[-1]
        y = y.reshape([batch, *image, groups, *op.strides, channels // groups])
        pairs = (axis for n in range(1, count + 1) for axis in (n, count + 1 + n))
        y = y.transpose([0, *pairs, count + 1, y.rank - 1])
        y = y.reshape([batch, *(n * stride for n, stride in zip(image, op.strides)), channels])
        replace(rewriter, op, y.pad([(0, 0), *crops, (0, 0)]))


def _has_phases(op: graph.ConvTransposeOp) -> bool:
    weights = graph.spec_of(op.weights)
    is_fixed = not is_open([*weights.shape, *(end for ends in op.padding for end in ends)])
    is_plain = set(op.dilations) == {1} and op.channel_axis == op.spec.rank - 1
    is_empty = not highest(op.spec.size) or not highest(graph.spec_of(op.input).size)
    is_wide = is_fixed and (op.groups == 1 or weights.shape[1] >= FEWEST_OUTPUTS)
    return is_wide and is_plain and not is_empty


def _phases(weights: graph.Tensor, op: graph.ConvTransposeOp) -> graph.Tensor:
    """[group × input, output, tap × phase...] -> [group × phase... × output, input, tap...]."""
    inputs, outputs, *window = weights.shape
    taps = [ceil_div(size, stride) for size, stride in zip(window, op.strides)]
    weights = weights.pad([(0, 0)] * 2 + [(0, -n % s) for n, s in zip(window, op.strides)])
    split = (size for pair in zip(taps, op.strides) for size in pair)
    weights = weights.reshape([op.groups, inputs // op.groups, outputs, *split])
    tap_axes, phase_axes = range(3, weights.rank, 2), range(4, weights.rank, 2)
    weights = weights.reverse(tap_axes).transpose([0, *phase_axes, 2, 1, *tap_axes])
    return weights.reshape([-1, inputs // op.groups, *taps])


@dataclass(frozen=True)
class SplitTransposedConvs(PatternPass):
    """Turns a transposed convolution into a plain one, with a set of channels for each phase."""

    name = "split-transposed-convs"
    patterns = (ConvolveByPhases(),)
