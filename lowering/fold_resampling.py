"""The `fold-resampling` pass."""

from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import is_private, producer, replace, tensor
from ..support.sizes import is_open
from .pair_gates import is_tiled_layer

FEWEST_PIXELS = 24
"""Along each axis of the image before it is doubled. The phases need one more."""
_PHASES = np.array([[[1, 1, 0], [0, 0, 1]], [[1, 0, 0], [0, 1, 1]]], np.float32)
"""For the odd and the even pixels of a doubled row: which of three taps meet each of two pixels."""


class ConvolveBeforeDoubling(RewritePattern):
    """conv3×3(upsample(x)) -> interleave(conv2×2(x)), with 4/9 of the products.

    Of three neighbours in a doubled row, two are the same pixel, so their weights are added. Odd
    and even pixels have other sums of weights, and become two sets of output channels.
    """

    may_overflow = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConvOp, rewriter: PatternRewriter) -> None:
        is_plain = op.window_shape == (3, 3) and {*op.strides, *op.dilations} == {1}
        if not is_plain or op.padding != ((1, 1),) * 2 or not is_tiled_layer(op):
            return
        source = op.input
        for _ in range(2):
            gather = producer(source, graph.GatherOp)
            if gather is None or _repeats(gather) != 2 or gather.axis not in op.spatial_axes:
                return
            source = gather.input
        x, weights = tensor(rewriter, source), graph.constant_of(op.weights)
        batch, height, width, _ = x.shape
        if (
            weights is None
            or not is_private(op.weights)
            or op.image_shape != (2 * height, 2 * width)
        ):
            return
        if min(height, width) < FEWEST_PIXELS:
            return
        summed = np.einsum(
            "pay,qbx,oiyx->pqoiab", _PHASES, _PHASES, weights.astype(np.float32), optimize=True
        )
        summed = x.builder.constant(summed.reshape(-1, *summed.shape[3:]), x.dtype)
        phases = x.builder.insert(op.with_operands([source, summed.value]))
        outputs = len(weights)
        phases = phases.reshape([batch, height + 1, width + 1, 2, 2, outputs]).move_axis(3, 2)
        image = phases.reshape([batch, 2 * height + 2, 2 * width + 2, outputs])
        replace(rewriter, op, image.pad([(0, 0), (-1, -1), (-1, -1), (0, 0)]))


class RepeatAsView(RewritePattern):
    """A gather at 0, 0, 1, 1, ..., as in nearest upsampling, is a view that its reader applies."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GatherOp, rewriter: PatternRewriter) -> None:
        x, axis = tensor(rewriter, op.input), op.axis
        if (times := _repeats(op)) > 1 and axis < x.rank - 1:
            shape = *x.shape[: axis + 1], times, *x.shape[axis + 1 :]
            repeated = x.broadcast(shape, [n for n in range(x.rank + 1) if n != axis + 1])
            replace(rewriter, op, repeated.reshape(op.spec.shape))


def _repeats(op: graph.GatherOp) -> int:
    """How often it takes each position in turn, or 0 if it does something else."""
    size, positions = graph.shape_of(op.input)[op.axis], graph.constant_of(op.indices[0])
    if positions is None or len(op.indices) > 1 or is_open([size, *op.index_shape()]):
        return 0
    times = positions.size // max(size, 1)
    return times if np.array_equal(positions, np.arange(size).repeat(times)) else 0


class RollAsWrap(RewritePattern):
    """concat(x[n:], x[:n]) -> pad(x, wrap)[n:], which reads x in one place and so fuses with it."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConcatOp, rewriter: PatternRewriter) -> None:
        axis, size = op.axis, op.spec.shape[op.axis]
        if len(op.inputs) != 2 or axis == op.spec.rank - 1 or is_open([size]):
            return
        (source, shift), head = _run(op.inputs[0], axis), _run(op.inputs[1], axis)
        is_whole = source.type == op.result.type and shift == graph.shape_of(op.inputs[1])[axis]
        if head == (source, 0) and is_whole and shift > 0:
            widths = [(0, shift if n == axis else 0) for n in range(op.spec.rank)]
            wrapped = tensor(rewriter, source).pad(widths, mode="wrap")
            replace(rewriter, op, wrapped.narrow(axis, shift, size))


def _run(value: SSAValue, axis: int) -> tuple[SSAValue, int]:
    """What it is a run of along `axis`, and from where."""
    cut = producer(value, graph.SliceOp)
    return (cut.input, cut.starts[axis]) if cut and set(cut.steps) == {1} else (value, -1)


@dataclass(frozen=True)
class FoldResampling(PatternPass):
    """Leaves nearest upsampling and rolls to the kernels that read them."""

    name = "fold-resampling"
    patterns = (RepeatAsView(), RollAsWrap())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [ConvolveBeforeDoubling()])
        super().apply(ctx, op)
