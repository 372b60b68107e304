"""Operators that sort, filter and count."""

import math
from functools import reduce

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.limits import checked_folding, checked_pieces
from ....support.sizes import highest, maximum, minimum, same
from ...converting import from_front
from ...layers.counts import count_of
from ...layers.selection import top_k, true_coordinates, true_positions
from ..node import Node, converts


@converts("TopK")
def top(node: Node) -> tuple[Tensor, Tensor]:
    node.ignore("sorted")  # without it, any order will do
    k = node.required("k") if node.opset < 10 else count_of(node.builder, node[1])
    return top_k(node[0], k, node.axis(-1), node.flag("largest", True))


@converts("NonZero")
def non_zero(node: Node) -> Tensor:
    return true_coordinates(node.builder, node[0].cast(DType.BOOL))


def _along_axis(node: Node) -> tuple[Tensor, int]:
    """Without an axis, the input is flattened."""
    return (
        (node[0], node.axis(0)) if node.has("axis") else (node[0].reshape([node[0].spec.size]), 0)
    )


@converts("Compress")
def compress(node: Node) -> Tensor:
    x, axis = _along_axis(node)
    flags = node[1].narrow(0, 0, minimum(node[1].spec.size, x.shape[axis]))
    return x.gather(true_positions(node.builder, flags), axis=axis)


@converts("Unique")
def unique(node: Node) -> list[Tensor]:
    b, (x, axis) = node.builder, _along_axis(node)
    count, is_sorted = x.shape[axis], node.flag("sorted", True)
    if same(count, 0):
        return [x, *[b.full([0], 0, DType.INT64)] * 3]
    width = math.prod(graph.without_axes(x.shape, [axis]))
    rows = x.move_axis(axis, 0).reshape([count, width])
    rows = b.full([count, 1], 0, x.dtype) if same(width, 0) else rows
    order = _lexical_order(rows)
    second = minimum(1, count)
    now, before = (rows.gather(order).narrow(0, start, count - second) for start in (second, 0))
    differs = now.compare("ne", before) & (now.compare("eq", now) | before.compare("eq", before))
    is_first = differs.reduce("max", [1]).pad([(1, 0)], True).narrow(0, 0, count)
    starts = true_positions(b, is_first)
    firsts, counts = order.gather(starts), starts.pad([(-1, 1)], count) - starts
    groups = is_first.cast(DType.INT64).apply(graph.ScanOp, "add", 0) - 1
    if not is_sorted:
        as_met = firsts.apply(graph.SortOp, "ascending", 0)
        firsts, counts = firsts.gather(as_met), counts.gather(as_met)
        groups = as_met.apply(graph.SortOp, "ascending", 0).gather(groups)
    return [x.gather(firsts, axis=axis), firsts, order.scatter(groups, order), counts]


def _lexical_order(rows: Tensor) -> Tensor:
    """Stable sorts by each column, from the last to the first."""
    count, width = rows.shape

    def by_column(step: Tensor, state: list[Tensor]) -> tuple[bool, list[Tensor], list[Tensor]]:
        keys = rows.gather(width - 1 - step, axis=1).gather(state[0])
        return True, [state[0].gather(keys.apply(graph.SortOp, "ascending", 0))], []

    return graph.loop(rows.builder, by_column, [rows.builder.iota([count], 0)], width)[1][0]


@converts("TfIdfVectorizer")
def tf_idf(node: Node) -> Tensor:
    """Every n-gram of the input is compared with every one of the pool."""
    b, pool = node.builder, np.array(node.required("pool_int64s"))
    last = from_front(-1, node[0].rank)
    x = node[0].cast(DType.INT64).reshape([math.prod(node[0].shape[:last]), node[0].shape[last]])
    parts, (batch, length) = np.split(pool, node.required("ngram_counts")[1:]), x.shape
    lengths = range(node.required("min_gram_length"), node.required("max_gram_length") + 1)
    gaps = range(1, checked_pieces(int(min(node.required("max_skip_count") + 2, highest(length)))))
    counts: list[Tensor] = []
    for n, part in enumerate(parts, 1):
        if len(part) % n:
            raise ModelError(f"ngram_counts leaves {len(part)} words for the n-grams of {n}")
        grams = part.reshape(-1, n)
        counts.append(b.full([batch, len(grams)], 0, DType.FLOAT32))
        if n not in lengths:
            continue
        for gap in [1] if n == 1 else gaps:
            if highest(starts := maximum(length - (n - 1) * gap, 0)) > 0:
                padded = x.pad([(0, 0), (0, starts + (n - 1) * gap - length)])
                words = (padded.narrow(1, i * gap, starts).unsqueeze([2]) for i in range(n))
                found = reduce(Tensor.__and__, (w.compare("eq", g) for w, g in zip(words, grams.T)))
                counts[-1] += found.cast(DType.FLOAT32).reduce("add", [1])
    places, found = node.required("ngram_indexes"), b.concat(counts, 1)
    if min(places, default=-1) < 0:
        raise ModelError("ngram_indexes should give each n-gram a place that is not negative")
    size = checked_folding(max(places) + 1)
    result = b.full([size, batch], 0, DType.FLOAT32)
    result = result.scatter(found.move_axis(0, 1), b.constant(places), kind="add").move_axis(0, 1)
    weights = np.ones(size)
    weights[places] = node.attribute("weights", [1.0] * len(places))
    if (mode := node.choice("mode", "TF", "IDF", "TFIDF")) != "TF":
        result = (result.minimum(1) if mode == "IDF" else result) * weights
    return result.reshape([*node[0].shape[:-1], size])
