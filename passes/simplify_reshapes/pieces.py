"""Concats, and the slices and gathers that take tensors apart."""

import math
from bisect import bisect_left
from itertools import accumulate

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.dtypes import Array
from ..matching import is_used_once, producer, replace, sole_producer, tensor


class FlattenConcats(RewritePattern):
    """concat(a, concat(b, c)) -> concat(a, b, c), along one axis."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConcatOp, rewriter: PatternRewriter) -> None:
        pieces: list[SSAValue] = []
        for piece in op.inputs:
            inner = sole_producer(piece, graph.ConcatOp)
            pieces += inner.inputs if inner and inner.axis == op.axis else [piece]
        if pieces != list(op.inputs):
            rewriter.replace(op, op.with_(inputs=pieces))


class JoinAdjacentSlices(RewritePattern):
    """concat(x[a:b], x[b:c]) -> x[a:c]."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.ConcatOp, rewriter: PatternRewriter) -> None:
        b = graph.GraphBuilder(rewriter)
        pieces = [b.tensor(op.inputs[0])]
        for piece in op.inputs[1:]:
            left, right = producer(pieces[-1].value, graph.SliceOp), producer(piece, graph.SliceOp)
            if left and right and (joined := _joined(left, right, op.axis)):
                pieces[-1] = b.tensor(left.input).slice(joined)
            else:
                pieces.append(b.tensor(piece))
        if len(pieces) < len(op.inputs):
            replace(rewriter, op, b.concat(pieces, op.axis))


def _joined(left: graph.SliceOp, right: graph.SliceOp, axis: int) -> list[range] | None:
    ranges, first, second = left.ranges, left.ranges[axis], right.ranges[axis]
    ranges[axis] = second
    follows = (first.stop, first.step) == (second.start, second.step)
    if left.input is not right.input or ranges != right.ranges or not follows:
        return None
    ranges[axis] = range(first.start, second.stop, first.step)
    return ranges


class SliceConcat(RewritePattern):
    """slice(concat(a, b, c)) -> concat(slice(a), slice(b)), if that leaves a piece out."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if (concat := producer(op.input, graph.ConcatOp)) is None:
            return
        axis, wanted = concat.axis, op.ranges[concat.axis]
        sizes = [graph.shape_of(piece)[axis] for piece in concat.inputs]
        parts: list[tuple[SSAValue, list[range]]] = []
        for piece, start, size in zip(concat.inputs, accumulate(sizes, initial=0), sizes):
            shifted = range(wanted.start - start, wanted.stop - start, wanted.step)
            if inside := shifted[bisect_left(shifted, 0) : bisect_left(shifted, size)]:
                parts.append((piece, [*op.ranges[:axis], inside, *op.ranges[axis + 1 :]]))
        if len(parts) == 1 or (0 < len(parts) < len(sizes) and is_used_once(op.input)):
            b = graph.GraphBuilder(rewriter)
            replace(
                rewriter, op, b.concat([b.tensor(x).slice(ranges) for x, ranges in parts], axis)
            )


class GatherAsSlice(RewritePattern):
    """A gather at constant indices is a slice, if they run evenly through a box, in order."""

    exact = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GatherOp, rewriter: PatternRewriter) -> None:
        positions: list[Array] = []
        for index, size in zip(map(graph.constant_of, op.indices), op.indexed_sizes):
            if (
                index is None
                or not index.size
                or not -size <= int(index.min()) <= int(index.max()) < size
            ):
                return
            positions.append(index.ravel().astype(np.int64) % size)
        box = [_as_range(list(dict.fromkeys(along.tolist()))) for along in positions]
        if math.prod(map(len, box)) != positions[0].size:
            return
        if np.array_equal(np.reshape(np.meshgrid(*box, indexing="ij"), (len(box), -1)), positions):
            x = tensor(rewriter, op.input)
            ranges = [range(n) for n in x.shape]
            ranges[op.axis : op.axis + len(box)] = box
            replace(rewriter, op, x.slice(ranges).reshape(op.spec.shape))


def _as_range(values: list[int]) -> range:
    """The range that starts like `values`, and is as long."""
    step = values[1] - values[0] if values[1:] else 1
    return range(values[0], values[0] + step * len(values), step)
