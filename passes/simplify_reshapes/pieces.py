"""Concats, and the slices and gathers that take tensors apart."""

import math
from itertools import accumulate

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ...support.dtypes import Array
from ...support.sizes import Span, highest, is_open
from ..matching import is_used_once, producer, replace, sole_producer, tensor


class FlattenConcats(RewritePattern):
    """concat(a, concat(b, c)) -> concat(a, b, c), along one axis."""

    exact = True
    open_sizes = True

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
    open_sizes = True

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


def _joined(left: graph.SliceOp, right: graph.SliceOp, axis: int) -> list[Span] | None:
    spans, first, second = left.spans, left.spans[axis], right.spans[axis]
    spans[axis] = second
    follows = (first.last + first.step, first.step) == (second.start, second.step)
    if left.input is not right.input or spans != right.spans or not follows:
        return None
    spans[axis] = Span(first.start, first.count + second.count, first.step)
    return spans


class SliceConcat(RewritePattern):
    """slice(concat(a, b, c)) -> concat(slice(a), slice(b)), if that leaves a piece out."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if (concat := producer(op.input, graph.ConcatOp)) is None:
            return
        axis, wanted = concat.axis, op.spans[concat.axis]
        sizes = [graph.shape_of(piece)[axis] for piece in concat.inputs]
        parts: list[tuple[SSAValue, list[Span]]] = []
        for piece, start, size in zip(concat.inputs, accumulate(sizes, initial=0), sizes):
            _, inside = wanted.part_within(start, size)
            if highest(inside.count) > 0:
                parts.append((piece, [*op.spans[:axis], inside, *op.spans[axis + 1 :]]))
        if sum(spans[axis].count for _, spans in parts) != wanted.count:
            return  # open sizes leave it unclear where the slice falls
        if len(parts) == 1 or (0 < len(parts) < len(sizes) and is_used_once(op.input)):
            b = graph.GraphBuilder(rewriter)
            replace(rewriter, op, b.concat([b.tensor(x).slice(spans) for x, spans in parts], axis))


class GatherAsSlice(RewritePattern):
    """A gather at constant indices is a slice, if they run evenly through a box, in order."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GatherOp, rewriter: PatternRewriter) -> None:
        if is_open(op.index_shape()):
            return
        positions: list[Array] = []
        for index, size in zip(map(graph.constant_of, op.indices), op.indexed_sizes):
            if (
                index is None
                or not index.size
                or not -size <= int(index.min()) <= int(index.max()) < size
            ):
                return
            along = index.ravel().astype(np.int64)
            positions.append(along % size if along.min() < 0 else along)
        box = [_as_range(list(dict.fromkeys(along.tolist()))) for along in positions]
        if math.prod(map(len, box)) != positions[0].size:
            return
        if np.array_equal(np.reshape(np.meshgrid(*box, indexing="ij"), (len(box), -1)), positions):
            x = tensor(rewriter, op.input)
            spans = x.spans
            spans[op.axis : op.axis + len(box)] = map(Span.of, box)
            replace(rewriter, op, x.slice(spans).reshape(op.spec.shape))


def _as_range(values: list[int]) -> range:
    """The range that starts like `values`, and is as long."""
    step = values[1] - values[0] if values[1:] else 1
    return range(values[0], values[0] + step * len(values), step)
