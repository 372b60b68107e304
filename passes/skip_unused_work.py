"""The `skip-unused-work` pass."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..support.dtypes import Shape
from ..support.sizes import Size, lowest, typical
from .driver import PatternPass
from .independent_axes import on_other_rows, operand_axes
from .matching import producer, replace, sole_producer, tensor
from .simplify_algebra.layers import weighted_layer

LEAST_SAVING = 2
"""The ratio of rows before and after. For less, a strided read costs what the fewer rows save."""


class SliceBeforeWork(RewritePattern):
    """op(x)[rows] -> op(x[rows]), if op treats each row by itself and nothing needs the others."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if (work := sole_producer(op.input, graph.GraphOp)) is None:
            return
        for axis, span in enumerate(op.spans):
            if not _saves(work.spec.shape[axis], span.count) or not _leads_to_work(work, axis, 1):
                continue

            def rows(x: graph.Tensor, own: int, axis: int = axis) -> graph.Tensor:
                return x.slice([*x.spans[:own], op.spans[axis], *x.spans[own + 1 :]])

            few = _on_rows(graph.GraphBuilder(rewriter), work, axis, (span.count,), rows)
            rest = [*op.spans[:axis], few.spans[axis], *op.spans[axis + 1 :]]
            replace(rewriter, op, few.slice(rest))
            return


class GatherBeforeWork(RewritePattern):
    """The same for rows that are looked up, as a classifier looks up each text's last token."""

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GatherOp, rewriter: PatternRewriter) -> None:
        work, depth = sole_producer(op.input, graph.GraphOp), len(op.indices)
        count = graph.spec_of(op.indices[0]).size
        if work is None or not _leads_to_work(work, op.axis, depth):
            return
        if not _saves(math.prod(op.indexed_sizes), count):
            return
        # Without a gather, a wrong index would no longer be an error.
        sources = zip(work.operands, _first_axes(work, op.axis, depth) or ())
        if all(own is None or _repeats(x, own, depth) for x, own in sources):
            return
        b, sizes = graph.GraphBuilder(rewriter), (count, *[1] * (depth - 1))
        indices = [b.tensor(index).reshape(sizes) for index in op.indices]
        few = _on_rows(b, work, op.axis, sizes, lambda x, own: x.gather(*indices, axis=own))
        replace(rewriter, op, few.reshape(op.spec.shape))


class WorkBeforeUpsampling(RewritePattern):
    """conv1×1(upsample(x)) -> upsample(conv1×1(x)), for nearest upsampling, and likewise for a dot.

    The bias and the activation follow, so that they stay in the layer's kernel.
    """

    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self,
        op: graph.ConvOp | graph.DotOp | graph.ElementwiseOp | graph.GeluOp,
        rewriter: PatternRewriter,
    ) -> None:
        upsampling = next(filter(None, map(_upsampling, op.operands)), None)
        if upsampling is None or not (_is_layer(op) or _follows_layer(upsampling)):
            return
        axis, upsampled = upsampling.axis, upsampling.result
        if (axes := operand_axes(op, axis)) is None or not all(
            own == axis if x is upsampled else own is None or _repeats(x, own, 1)
            for x, own in zip(op.operands, axes)
        ):
            return
        small = tensor(rewriter, upsampling.input)
        few = _on_rows(small.builder, op, axis, upsampling.indexed_sizes, lambda x, own: small)
        replace(rewriter, op, upsampling.with_(input=few.value))


def _upsampling(value: SSAValue) -> graph.GatherOp | None:
    """The gather that makes it, if that repeats the rows along one axis."""
    op = sole_producer(value, graph.GatherOp)
    if op is None or len(op.indices) > 1 or graph.is_constant(op.input):
        return None
    shape = op.index_shape()
    return op if len(shape) == 1 and _saves(shape[0], op.indexed_sizes[0]) else None


def _is_layer(op: graph.GraphOp) -> bool:
    return isinstance(op, graph.ConvOp | graph.DotOp)


def _follows_layer(op: graph.GraphOp | None) -> bool:
    while isinstance(op, graph.GatherOp | graph.ElementwiseOp | graph.GeluOp):
        op = sole_producer(op.operands[0], graph.GraphOp)
    return op is not None and _is_layer(op)


def _saves(whole: Size, part: Size) -> bool:
    return lowest(part) > 0 and typical(whole) >= LEAST_SAVING * typical(part)


def _first_axes(op: graph.GraphOp, axis: int, depth: int) -> Sequence[int | None] | None:
    """Like `operand_axes`, for `depth` neighbouring axes that stay neighbours."""
    first = operand_axes(op, axis)
    for step in range(1, depth) if first else ():
        moved = [None if own is None else own + step for own in first or ()]
        if operand_axes(op, axis + step) != moved:
            return None
    return first


def _leads_to_work(op: graph.GraphOp | None, axis: int, depth: int) -> bool:
    """Whether fewer rows mean less arithmetic, in this op or behind its views."""
    while op is not None and (axes := _first_axes(op, axis, depth)):
        if isinstance(op, graph.DotOp) and axes[0] is None:
            return weighted_layer(op) is not None  # packed and shared weights stay whole
        if not isinstance(op, graph.ViewOp):
            return not all(map(graph.is_constant, op.operands))
        if axes[0] is None:
            return False
        op, axis = sole_producer(op.input, graph.GraphOp), axes[0]
    return False


def _repeats(value: SSAValue, axis: int, depth: int) -> bool:
    """Whether all its rows are the same."""
    spread = producer(value, graph.BroadcastOp)
    is_spread = spread is not None and set(spread.axes).isdisjoint(range(axis, axis + depth))
    return is_spread or graph.splat_of(value) is not None


def _on_rows(
    b: graph.GraphBuilder,
    op: graph.GraphOp,
    axis: int,
    sizes: Shape,
    rows: Callable[[graph.Tensor, int], graph.Tensor],
) -> graph.Tensor:
    """`op` on the `rows` of each operand, which give the axes from `axis` on these sizes."""

    def resized(shape: Shape, first: int) -> Shape:
        return *shape[:first], *sizes, *shape[first + len(sizes) :]

    def operand(x: SSAValue, own: int | None) -> SSAValue:
        if own is None:
            return x
        if not _repeats(x, own, len(sizes)):
            return rows(b.tensor(x), own).value
        shape = resized(graph.shape_of(x), own)
        if (number := graph.splat_of(x)) is not None:
            return b.full(shape, number, graph.dtype_of(x)).value
        spread = cast(graph.BroadcastOp, x.owner)
        return b.tensor(spread.input).broadcast(shape, spread.axes).value

    sources = list(zip(op.operands, _first_axes(op, axis, len(sizes)) or ()))
    few = {source: operand(*source) for source in dict.fromkeys(sources)}
    return on_other_rows(b, op, [few[source] for source in sources], resized(op.spec.shape, axis))


@dataclass(frozen=True)
class SkipUnusedWork(PatternPass):
    """Moves slices and lookups ahead of the work that makes their rows, and upsampling after it."""

    name = "skip-unused-work"
    patterns = (SliceBeforeWork(), GatherBeforeWork(), WorkBeforeUpsampling())
