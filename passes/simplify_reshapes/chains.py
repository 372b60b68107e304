"""Chains of views that are one view."""

import math

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.dtypes import Shape
from ...support.sizes import highest
from ..matching import producer, replace, sole_producer, tensor


class MergeReshapes(RewritePattern):
    """reshape(reshape(x)) -> reshape(x)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReshapeOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.ReshapeOp):
            replace(rewriter, op, tensor(rewriter, inner.input).reshape(op.shape))


class MergeTransposes(RewritePattern):
    """transpose(transpose(x)) -> transpose(x), or x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.TransposeOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.TransposeOp):
            both = [inner.permutation[axis] for axis in op.permutation]
            replace(rewriter, op, tensor(rewriter, inner.input).transpose(both))


class MergeSlices(RewritePattern):
    """slice(slice(x)) -> slice(x)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.SliceOp):
            both = [first.take(second) for first, second in zip(inner.spans, op.spans)]
            replace(rewriter, op, tensor(rewriter, inner.input).slice(both))


class MergeReverses(RewritePattern):
    """reverse(reverse(x)) -> reverse(x), over the axes that only one of them has."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReverseOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.ReverseOp):
            replace(rewriter, op, tensor(rewriter, inner.input).reverse({*op.axes} ^ {*inner.axes}))


class MergeBroadcasts(RewritePattern):
    """broadcast(broadcast(x)) -> broadcast(x)."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.BroadcastOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.BroadcastOp):
            axes = [op.axes[axis] for axis in inner.axes]
            replace(rewriter, op, tensor(rewriter, inner.input).broadcast(op.shape, axes))


class TransposeAsReshape(RewritePattern):
    """A transpose that moves only axes of size 1 is a reshape."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.TransposeOp, rewriter: PatternRewriter) -> None:
        x = tensor(rewriter, op.input)
        long_axes = [axis for axis in op.permutation if x.shape[axis] != 1]
        if long_axes == sorted(long_axes):
            replace(rewriter, op, x.reshape(op.spec.shape))


class TransposeBroadcast(RewritePattern):
    """transpose(broadcast(x)) -> broadcast(transpose(x))."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.TransposeOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.BroadcastOp):
            axes = [new for new, old in enumerate(op.permutation) if old in inner.axes]
            x = tensor(rewriter, inner.input)
            x = x.transpose(inner.axes.index(op.permutation[axis]) for axis in axes)
            replace(rewriter, op, x.broadcast(op.spec.shape, axes))


class SliceBroadcast(RewritePattern):
    """slice(broadcast(x)) -> broadcast(slice(x))."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if inner := producer(op.input, graph.BroadcastOp):
            x = tensor(rewriter, inner.input).slice([op.spans[axis] for axis in inner.axes])
            replace(rewriter, op, x.broadcast(op.shape, inner.axes))


class ReshapeBroadcast(RewritePattern):
    """reshape(broadcast(x)) -> broadcast(reshape(x)), unless new axes mix with those of x."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReshapeOp, rewriter: PatternRewriter) -> None:
        if (inner := producer(op.input, graph.BroadcastOp)) is None or not highest(op.spec.size):
            return
        axes: list[int] = []
        for old, new in corresponding_axes(inner.shape, op.shape):
            if set(old) <= set(inner.axes):
                axes += new
            elif not set(old).isdisjoint(inner.axes):
                return
        x = tensor(rewriter, inner.input).reshape([op.shape[axis] for axis in axes])
        replace(rewriter, op, x.broadcast(op.shape, axes))


class TransposeBetweenReshapes(RewritePattern):
    """reshape(transpose(reshape(x))) -> reshape(transpose(x)), if the first only merges axes."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ReshapeOp, rewriter: PatternRewriter) -> None:
        transpose = sole_producer(op.input, graph.TransposeOp)
        merge = transpose and producer(transpose.input, graph.ReshapeOp)
        if not transpose or not merge or not highest(op.spec.size):
            return
        x = tensor(rewriter, merge.input)
        runs = corresponding_axes(x.shape, merge.shape)
        if any(len(new) > 1 for _, new in runs):
            return
        parts = {new[0]: old for old, new in runs}
        long_axes = iter([old for axis in transpose.permutation for old in parts.get(axis, [])])
        order = [axis if size == 1 else next(long_axes) for axis, size in enumerate(x.shape)]
        replace(rewriter, op, x.transpose(order).reshape(op.shape))


def corresponding_axes(old: Shape, new: Shape) -> list[tuple[list[int], list[int]]]:
    """The shortest runs of axes that a reshape turns into each other, without axes of size 1."""

    def by_start(shape: Shape) -> dict[int, int]:
        return {math.prod(shape[:axis]): axis for axis, size in enumerate(shape) if size != 1}

    def runs(own: dict[int, int], other: dict[int, int]) -> list[list[int]]:
        """A run begins wherever an axis of both shapes does."""
        found: list[list[int]] = []
        for start, axis in own.items():
            if start in other:
                found.append([])
            found[-1].append(axis)
        return found

    before, after = by_start(old), by_start(new)
    return list(zip(runs(before, after), runs(after, before)))
