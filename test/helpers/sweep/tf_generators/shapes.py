"""Operators that make tensors, or rearrange them."""

import math

import numpy as np

from ..tf_cases import FLOATS, generator


def tensor(d, least=0, most=4):
    return d.array(d.shape(least, most, empty=0.12), d.dtype())


@generator("Const", weight=3)
def constant(d):
    """A file holds the bytes, or a list of values whose last one repeats."""
    x = d.any_values(d.shape(), d.plain_type())
    listed = x.ravel()[: d.integer(1, 4)].tolist()

    def build():
        is_short = x.size and x.dtype.name != "bfloat16" and len(listed) % 2
        proto = d.tf.make_tensor_proto(listed if is_short else x, x.dtype, x.shape)
        return d.tf.raw_ops.Const(value=proto, dtype=x.dtype)

    case = d.graph(build)
    case.is_exact, case.attributes = True, {"value": x}
    return case


@generator("Shape", "Size")
def shape(d):
    return d.node(tensor(d), out_type=d.option(np.int32, np.int64))


@generator("ShapeN")
def shapes(d):
    dtype = d.dtype()
    tensors = [d.array(d.shape(), dtype) for _ in range(d.integer(1, 3))]
    return d.node(tensors, out_type=d.option(np.int32, np.int64))


@generator("Rank", "ZerosLike", "OnesLike")
def of_any_tensor(d):
    return d.node(d.any_values(d.shape(), d.dtype()))


@generator("Fill")
def fill(d):
    return d.node(d.indices(d.shape()), d.any_values([], d.dtype()))


@generator("Range", weight=6)
def arange(d):
    """Most limits are a whole number of steps away, where rounding decides the count."""
    dtype, sign = d.dtype("Tidx"), d.choice(1, 1, -1)
    if dtype.name in FLOATS:
        start, step = d.choice(0, 0, 1, -0.7), sign * d.choice(0.1, 0.1, 0.3, 0.01, 1 / 3, 1.5)
        limit = start + step * d.choice(d.integer(0, 12), d.integer(0, 12), 7.5, 300)
    else:
        step = d.choice(1, 2, 7, np.iinfo(dtype).max // 100) * (1 if dtype.kind == "u" else sign)
        start = d.integer(0, 9)
        limit = start + step * d.integer(0, 40) // 2
    return d.node(*(np.array(value, dtype) for value in (start, limit, step)))


@generator("Reshape")
def reshape(d):
    x = tensor(d)
    sizes = d.shuffled([*x.shape, *[1] * d.integer(0, 1)])
    if len(sizes) > 1 and d.chance():
        sizes[:2] = [math.prod(sizes[:2])]
    if sizes and d.chance(0.6):
        sizes[d.axis(len(sizes))] = -1
    return d.node(x, d.indices(sizes))


@generator("ExpandDims")
def expand_dims(d):
    x = tensor(d)
    return d.node(x, d.indices(d.axis(x.ndim + 1)).reshape(d.choice([], [1])))


@generator("Squeeze")
def squeeze(d):
    x = d.array([d.choice(1, size) for size in d.shape()], d.dtype())
    axes = [axis for axis in d.axes(x.ndim) * d.choice(1, 1, 2) if x.shape[axis] == 1]
    return d.node(x, axis=d.maybe(axes, 0.8))


@generator("Transpose", "ConjugateTranspose")
def transpose(d):
    x = tensor(d, 0, 5)
    return d.node(x, d.indices(d.axes(x.ndim, least=x.ndim)))


@generator("BroadcastTo")
def broadcast_to(d):
    shape = d.shape()
    return d.node(d.array(d.broadcastable(shape), d.dtype()), d.indices(shape))


@generator("Tile")
def tile(d):
    x = tensor(d, 0, 3)
    return d.node(x, d.indices([d.choice(0, 1, 1, 2, 2, 3) for _ in x.shape]))


@generator("ReverseV2")
def reverse(d):
    x = tensor(d)
    return d.node(x, d.indices(d.axes(x.ndim, least=0)))


@generator("Concat", "ConcatV2")
def concat(d):
    shape, dtype, pieces = d.shape(1), d.dtype(), []
    axis = d.axis(len(shape), negative=d.operator == "ConcatV2")
    for shape[axis] in d.integers(d.integer(2, 4), 0, 3):
        pieces.append(d.array(shape, dtype))
    if d.operator == "Concat":
        return d.node(np.int32(axis), pieces)
    return d.node(pieces, d.indices(axis))


@generator("Pack")
def pack(d):
    shape, dtype = d.shape(0, 3), d.dtype()
    pieces = [d.array(shape, dtype) for _ in range(d.integer(1, 3))]
    return d.node(pieces, axis=d.maybe(d.axis(len(shape) + 1), 0.8))


@generator("Unpack")
def unpack(d):
    x = d.array(d.shape(1, empty=0), d.dtype())
    axis = d.maybe(d.axis(x.ndim), 0.8)
    return d.node(x, num=x.shape[axis or 0], axis=axis)


@generator("Split")
def split(d):
    shape, count = d.shape(1, 3, empty=0.12), d.integer(1, 4)
    axis = d.axis(len(shape))
    shape[axis] *= count
    return d.node(np.int32(axis), d.array(shape, d.dtype()), num_split=count)


@generator("SplitV")
def split_unevenly(d):
    shape, sizes = d.shape(1, 3), d.integers(d.integer(1, 4), 0, 4)
    axis = d.axis(len(shape))
    shape[axis] = sum(sizes)
    if d.chance():
        sizes[d.axis(len(sizes))] = -1
    return d.node(d.array(shape, d.dtype()), d.indices(sizes), np.int32(axis), num_split=len(sizes))


@generator("Slice")
def slice_(d):
    x, index_type = tensor(d), d.index_type()
    starts = [d.choice(0, d.integer(0, size)) for size in x.shape]
    sizes = [d.choice(-1, d.integer(0, size - start)) for start, size in zip(starts, x.shape)]
    return d.node(x, np.array(starts, index_type), np.array(sizes, index_type))


@generator("StridedSlice", weight=6)
def strided_slice(d):
    """Masks overlap, and have bits past the last entry."""
    x, index_type = tensor(d, 1), d.index_type()
    count, far = d.integer(1, x.ndim), np.iinfo(index_type).max

    def bounds():
        return [d.choice(0, -1, d.integer(-6, 6), far, -far) for _ in range(count)]

    def mask(density):
        return sum(d.chance(density) << entry for entry in range(count + 1))

    begins, ends, shrink = bounds(), bounds(), mask(0.2)
    steps = [d.choice(1, 1, 2, 5, -1, -2) for _ in range(count)]
    for entry in range(count):
        if shrink >> entry & 1:
            begins[entry], steps[entry] = d.choice(0, -1), d.choice(1, 1, 2)
    return d.node(
        x,
        *(np.array(values, index_type) for values in (begins, ends, steps)),
        begin_mask=mask(0.4),
        end_mask=mask(0.4),
        ellipsis_mask=d.maybe(1 << d.integer(0, count - 1), 0.4),
        new_axis_mask=mask(0.2) % (1 << count),
        shrink_axis_mask=shrink,
    )


@generator("Pad", "PadV2")
def pad(d):
    x = tensor(d)
    widths = d.array([x.ndim, 2], d.index_type(), 0, 2)
    return d.node(x, widths, *[d.any_values([], x.dtype)] * (d.operator == "PadV2"))


@generator("MirrorPad", weight=2)
def mirror_pad(d):
    x, mode = tensor(d, 0, 3), d.choice("REFLECT", "SYMMETRIC")
    widths = [d.integers(2, 0, max(size - (mode == "REFLECT"), 0)) for size in x.shape]
    return d.node(x, d.indices(widths).reshape(x.ndim, 2), mode=mode)


@generator("SpaceToBatchND", "BatchToSpaceND", weight=2)
def move_blocks_to_batch(d):
    block, batch, rest = d.integers(d.integer(1, 3), 1, 3), d.choice(0, 1, 1, 2, 3), d.shape(0, 2)
    coarse = d.integers(len(block), 1, 3)
    lows = [d.integer(0, min(n * step, 2)) for n, step in zip(coarse, block)]
    edges = [(low, d.integer(0, min(n * k - low, 2))) for low, n, k in zip(lows, coarse, block)]
    if d.operator == "BatchToSpaceND":
        shape = [batch * math.prod(block), *coarse, *rest]
    else:
        shape = [batch, *(n * k - sum(edge) for n, k, edge in zip(coarse, block, edges)), *rest]
    case = d.node(d.array(shape, d.dtype()), d.indices(block), d.indices(edges))
    case.has_shapes = True  # TensorFlow has to know the number of block axes
    return case
