"""Operators that read and write at computed positions, or that sort, filter and count."""

import math

import numpy as np

from ..onnx_cases import generator, int64
from .shapes import data


def filled(d, least=1, most=4):
    return d.array(d.shape(least, most, empty=0), d.dtype())


def indices(d, shape, size):
    """From opset 11, they may count from the end."""
    return d.array(shape, d.choice(np.int32, np.int64), -size * (d.opset >= 11), size - 1)


def coordinates(d, shape, sizes):
    return np.stack([indices(d, shape, size) for size in sizes], -1).astype(np.int64)


def reduction(d):
    kinds = ["none", "add", "mul", "max", "min"][: 5 if d.opset >= 18 else 3]
    return d.option(*kinds) if d.opset >= 16 else None


@generator("Gather")
def gather(d):
    x = d.array(d.shape(1, empty=0.2), d.dtype())
    axis = d.maybe(d.axis(x.ndim), 0.8)
    size = x.shape[axis or 0]
    return d.node(x, indices(d, d.shape(0, 2), size) if size else int64([]), axis=axis)


@generator("GatherElements")
def gather_elements(d):
    x = filled(d)
    axis, shape = d.maybe(d.axis(x.ndim), 0.8), [d.integer(1, size) for size in x.shape]
    shape[axis or 0] = d.integer(0, 6)
    return d.node(x, indices(d, shape, x.shape[axis or 0]), axis=axis)


@generator("GatherND")
def gather_nd(d):
    x = filled(d)
    batch = d.integer(0, x.ndim - 1) if d.opset >= 12 else 0
    sizes = x.shape[batch : d.integer(batch + 1, x.ndim)]
    places = coordinates(d, [*x.shape[:batch], *d.shape(0, 2)], sizes)
    return d.node(x, places, batch_dims=batch or None)


@generator("Scatter", "ScatterElements", weight=2)
def scatter_elements(d):
    """Without a reduction, an element that is written twice has no defined value."""
    x, kind = filled(d, 1, 3), reduction(d)
    axis, shape = (
        d.maybe(d.axis(x.ndim), 0.8),
        [d.integer(not d.chance(0.1), size) for size in x.shape],
    )
    size = x.shape[axis or 0]
    places = indices(d, shape, size)
    if kind in (None, "none"):
        places = d.array(shape).argsort(axis or 0) - size * (places < 0)
    updates = d.array(shape, x.dtype, -2, 2)
    return d.node(x, places, updates, axis=axis, reduction=kind)


@generator("ScatterND", weight=2)
def scatter_nd(d):
    x, kind = filled(d), reduction(d)
    sizes = x.shape[: d.integer(1, x.ndim)]
    places = coordinates(d, [2 * d.batch() for _ in range(d.integer(0, 2))], sizes)
    if kind in (None, "none"):
        places = np.unique(places.reshape(-1, len(sizes)) % sizes, axis=0)
        places -= d.choice(0, np.array(sizes))
    updates = d.array([*places.shape[:-1], *x.shape[len(sizes) :]], x.dtype, -2, 2)
    return d.node(x, places, updates, reduction=kind)


@generator("TensorScatter")
def tensor_scatter(d):
    cache, mode = filled(d, 3), d.option("linear", "circular")
    axis, shape = d.maybe(d.choice(-1, *range(1, cache.ndim))), list(cache.shape)
    size = shape[axis or -2]
    shape[axis or -2] = length = d.integer(1, size)
    starts = d.array(shape[:1], np.int64, 0, 2 * size if mode == "circular" else size - length)
    return d.node(cache, d.array(shape, cache.dtype), d.maybe(starts, 0.8), axis=axis, mode=mode)


@generator("ReverseSequence")
def reverse_sequence(d):
    x, time = data(d, 2), d.option(0, 1)
    lengths = d.array([x.shape[1 - (time or 0)]], np.int64, 0, x.shape[time or 0])
    return d.node(x, lengths, time_axis=time, batch_axis=None if time is None else 1 - time)


@generator("OneHot", weight=2)
def one_hot(d):
    index_type, depth_type, dtype = d.choice(  # onnxruntime has few of the combinations
        *(("i8", "i8", "i8"), ("f4", "i8", "i8"), ("i8", "i8", "f4"), ("f4", "f4", "f4")),
        *(("i8", "i4", "f4"), ("i8", "f4", "i8"), ("i8", "f4", "f4")),
    )
    places = d.array(d.shape(1, 3), np.int64, -7 * (d.opset >= 11), 7).astype(index_type)
    depth = np.full(d.choice([], [1]), d.integer(1, 5), depth_type)
    return d.node(places, depth, d.array([2], dtype), axis=d.maybe(d.axis(places.ndim + 1)))


@generator("Trilu")
def trilu(d):
    return d.node(data(d, 2), d.maybe(d.array(d.choice([], [1]), np.int64)), upper=d.flag())


@generator("TopK", weight=2)
def top(d):
    x = d.choice(d.tied, d.array)(d.shape(1), d.dtype())
    axis = d.maybe(d.axis(x.ndim))
    k = d.integer(0, x.shape[-1 if axis is None else axis])
    if d.opset < 10:
        return d.node(x, k=k, axis=axis, outputs=2)
    return d.node(x, int64([k]), axis=axis, largest=d.flag(), sorted=d.option(1), outputs=2)


@generator("NonZero")
def non_zero(d):
    return d.node(d.choice(d.tied, d.extreme)(d.shape(), d.dtype()))


@generator("Compress")
def compress(d):
    x = data(d, 1)
    axis = d.maybe(d.axis(x.ndim, negative=d.opset >= 11))
    size = x.size if axis is None else x.shape[axis]
    return d.node(x, d.array([d.choice(size, d.integer(0, size))], bool), axis=axis)


@generator("Unique")
def unique(d):
    x = d.tied(d.shape(1, 3), d.dtype())
    axis = d.maybe(d.axis(x.ndim)) if x.size else None  # an empty slice aborts onnxruntime
    return d.node(x, axis=axis, sorted=d.flag(), outputs=d.integer(1, 4))


@generator("TfIdfVectorizer", weight=2)
def tf_idf(d):
    longest = d.integer(1, 3)
    grams = [np.unique(d.array([3, n + 1], np.int64, 0, 2), axis=0) for n in range(longest)]
    count = sum(map(len, grams))
    return d.node(
        d.array(d.shape(1, 2, empty=0), d.dtype(), 0, 3),
        mode=d.choice("TF", "IDF", "TFIDF"),
        min_gram_length=d.integer(1, longest),
        max_gram_length=longest,
        max_skip_count=d.integer(0, 3),
        pool_int64s=np.concatenate(grams, None).tolist(),
        ngram_counts=[sum(math.prod(g.shape) for g in grams[:n]) for n in range(longest)],
        ngram_indexes=d.shuffled(range(count)),
        weights=d.maybe(d.array([count]).tolist()),
    )
