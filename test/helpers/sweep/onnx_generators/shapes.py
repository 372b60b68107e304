"""Operators that rearrange elements in a way that is fixed at compile time."""

import math

import numpy as np

from ..onnx_cases import generator, int64


def data(d, least=0, most=4):
    return d.array(d.shape(least, most), d.dtype())


def with_list(d, x, name, values, **attributes):
    """For a list that is an attribute in early opsets, and the second input in later ones."""
    if name in d.schema.attributes:
        return d.node(x, **{name: values}, **attributes)
    return d.node(x, int64(values), **attributes)


@generator("Reshape")
def reshape(d):
    x, allows_zero = data(d), d.flag() if d.opset >= 14 else None
    sizes = d.shuffled([*x.shape, *[1] * d.integer(0, 1)])
    shape = [math.prod(sizes[:2]), *sizes[2:]] if d.chance() else sizes
    if not allows_zero:
        shape = [0 if x.shape[n : n + 1] == (s,) and d.chance() else s for n, s in enumerate(shape)]
    if shape and d.chance():
        shape[d.axis(len(shape))] = -1
    return d.node(x, int64(shape), allowzero=allows_zero)


@generator("Flatten")
def flatten(d):
    x = data(d)
    return d.node(x, axis=d.maybe(d.integer(-x.ndim * (d.opset >= 11), x.ndim), 0.8))


@generator("Squeeze")
def squeeze(d):
    x = data(d)
    axes = [axis for axis in d.axes(x.ndim, negative=d.opset >= 11) if x.shape[axis] == 1]
    return with_list(d, x, "axes", axes if axes or d.chance(0.3) else None)


@generator("Unsqueeze")
def unsqueeze(d):
    x, count = data(d), d.integer(1, 3)
    return with_list(d, x, "axes", d.axes(x.ndim + count, 9, d.opset >= 11)[:count])


@generator("Transpose")
def transpose(d):
    x = data(d, 0, 5)
    return d.node(x, perm=d.maybe(d.shuffled(range(x.ndim)) or None, 0.8))


@generator("Expand")
def expand(d):
    shape = d.shape()
    return d.node(d.array(d.broadcastable(shape), d.dtype()), int64(d.broadcastable(shape)))


@generator("Tile")
def tile(d):
    x = data(d, 0, 3)
    return d.node(x, int64([d.choice(0, 1, 1, 1, 2, 2, 3) for _ in x.shape]))


@generator("Concat")
def concat(d):
    shape, dtype, pieces = d.shape(1), d.dtype(), []
    axis = d.axis(len(shape), negative=d.opset >= 11)
    for _ in range(d.integer(1, 4)):
        shape[axis] = d.integer(0, 4)
        pieces.append(d.array(shape, dtype))
    return d.node(*pieces, axis=axis)


@generator("Split", weight=2)
def split(d):
    shape, count = d.shape(1), d.integer(1, 4)
    axis, sizes = d.maybe(d.axis(len(shape), d.opset >= 11), 0.8), d.maybe(d.integers(count, 0, 3))
    uneven = d.integer(0, count - 1) if d.opset >= 18 else 0
    shape[axis or 0] = sum(sizes) if sizes else count * d.integer(2, 5) - uneven
    settings = {"axis": axis, "num_outputs": None if sizes else count, "outputs": count}
    return with_list(d, d.array(shape, d.dtype()), "split", sizes, **settings)


@generator("Slice", weight=3)
def slice_(d):
    x, index_type = data(d, 1), d.choice(np.int32, np.int64)
    axes = d.maybe(d.axes(x.ndim, negative=d.opset >= 11), 0.7)
    count, limits = len(axes) if axes else d.integer(1, x.ndim), np.iinfo(index_type)
    starts, ends = (
        [d.choice(0, -1, limits.min, limits.max, *d.integers(4, -6, 6)) for _ in range(count)]
        for _ in range(2)
    )
    if d.opset < 10:
        return d.node(x, starts=starts, ends=ends, axes=axes)
    steps = d.maybe([d.choice(1, 2, 3, -1, -1, -2, 100) for _ in range(count)], 0.7)
    return d.node(x, *(each and np.array(each, index_type) for each in (starts, ends, axes, steps)))


@generator("Pad", weight=4)
def pad(d):
    x = data(d, 1)
    mode = d.option("constant", "edge", "reflect", *["wrap"] * (d.opset >= 19))
    axes = d.maybe(d.axes(x.ndim)) if d.opset >= 18 else None
    sizes = [x.shape[axis] for axis in axes or range(x.ndim)]
    most = [max(size - 2, 0) if mode == "reflect" else 3 for size in sizes]
    pads = [d.integer(-(size > 2), high) for _ in range(2) for size, high in zip(sizes, most)]
    if d.opset < 11:
        return d.node(x, pads=pads, mode=mode, value=d.option(1.5))
    value = d.maybe(d.array(d.choice([], [1]), x.dtype))
    return d.node(x, int64(pads), value, int64(axes), mode=mode)


@generator("CenterCropPad")
def centre_crop_pad(d):
    x = data(d, 1)
    axes = d.maybe(d.axes(x.ndim))
    shape = int64(d.integers(len(axes or x.shape), 1, 6))
    return d.node(x, shape, axes=axes)


@generator("DepthToSpace", "SpaceToDepth")
def move_blocks(d):
    block = d.integer(1, 3)
    factors = [1, block**2, 1, 1] if d.operator == "DepthToSpace" else [1, 1, block, block]
    x = d.array(np.multiply(d.integers(4, 1, 3), factors), d.dtype())
    return d.node(x, blocksize=block, mode=d.option("DCR", "CRD"))
