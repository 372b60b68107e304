"""Pools, and the operators that spread windows out again."""

import math
from typing import Any

import numpy as np

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.limits import checked_folding, checked_pieces
from ....support.sizes import Span, is_open, maximum, minimum
from ...converting import positive, with_rank
from ...layers.counts import counts_of
from ...layers.windows import window_sizes
from ..node import Node, converts
from .windows import Window


def _padding(node: Node, window: Window) -> Padding:
    """`ceil_mode` pads the end for one more window, unless that would start outside the input."""
    if not node.flag("ceil_mode") or window.auto_pad != "NOTSET":
        return window.padding
    padding: list[tuple[int, int]] = []
    for a, (low, high) in zip(window.axes, window.padding):
        high = maximum(high - 1, minimum(high + a.stride - 1, a.reach - 1))
        unused = (a.size + low + high - a.reach) % a.stride
        padding.append((low, high if is_open([unused]) else maximum(0, high - unused)))
    return tuple(padding)


def _pool(node: Node, x: Tensor) -> tuple[graph.PoolOp, Window]:
    window = Window(node, tuple(node.required("kernel_shape")))
    kind = "max" if node.op_type == "MaxPool" else "add"
    settings: dict[str, Any] = {"strides": window.strides, "dilations": window.dilations}
    return graph.PoolOp(
        x.value, kind, window.shape, padding=_padding(node, window), **settings
    ), window


@converts("AveragePool")
def average_pool(node: Node) -> Tensor:
    op, window = _pool(node, node[0].widened())
    sums, with_padding = node.builder.insert(op), node.flag("count_include_pad")
    sizes = window_sizes(sums, window.axes, window.padding, sums.shape[2:], with_padding)
    return (sums / sizes).cast(node[0].dtype)


@converts("LpPool", "GlobalLpPool")
def lp_pool(node: Node) -> Tensor:
    if (p := node.attribute("p", 2)) == 0:
        raise ModelError("p should not be 0")
    powers = abs(node[0].widened()) ** p
    if node.op_type == "LpPool":
        sums = node.builder.insert(_pool(node, powers)[0])
    else:
        sums = powers.reduce("add", range(2, powers.rank), keep_axes=True)
    return (sums ** (1 / p)).cast(node[0].dtype)


@converts("MaxPool")
def max_pool(node: Node) -> list[Tensor]:
    """The position of a maximum is that of the first tap that equals it."""
    b, x = node.builder, node[0]
    op, _ = _pool(node, x)
    is_column_major = node.flag("storage_order")
    widths, outputs, taps = [(0, 0), (0, 0), *op.padding], op.output_image_shape, op.window
    if not node.wants(1):
        return [b.insert(op)]
    checked_pieces(math.prod(taps))
    pooled = b.insert(op)
    order = [0, 1, *range(2, x.rank)[:: -1 if is_column_major else 1]]
    positions = b.iota([x.spec.size], 0).reshape([x.shape[axis] for axis in order]).transpose(order)
    x, positions, found = x.pad(widths), positions.pad(widths, -1), b.constant(-1, DType.INT64)
    for tap in reversed(list(np.ndindex(taps))):
        starts = (at * gap for at, gap in zip(tap, op.dilations))
        spans = [*x.spans[:2], *map(Span, starts, outputs, op.strides)]
        seen, position = x.slice(spans), positions.slice(spans)
        is_it = (seen.compare("eq", pooled) | seen.compare("ne", seen)) & (position >= 0)
        found = is_it.select(position, found)
    return [pooled, found]


@converts("MaxUnpool")
def max_unpool(node: Node) -> Tensor:
    x, window = node[0], Window(node, tuple(node.required("kernel_shape")))
    image = [
        (a.size - 1) * a.stride + a.window - sum(p) for a, p in zip(window.axes, window.padding)
    ]
    given = node.optional(2)
    shape = (given and counts_of(node.builder, given, x.rank)) or [*x.shape[:2], *image]
    return node.builder.full([math.prod(shape)], 0, x.dtype).scatter(x, node[1]).reshape(shape)


@converts("Col2Im")
def col2im(node: Node) -> Tensor:
    """A transposed convolution that puts each channel at its own tap."""
    x, image = with_rank(node[0], 3), node.builder.integers_of(node[1])
    block = [positive(size, "a block's size") for size in node.constant(2).ravel().tolist()]
    window, taps = Window(node, tuple(block), tuple(image)), math.prod(block)
    checked_folding(taps * taps)
    spans = [a.size + sum(pad) - a.reach for a, pad in zip(window.axes, window.padding)]
    outputs = [span // a.stride + 1 for span, a in zip(spans, window.axes)]
    batch, channels = x.shape[0], x.shape[1] // taps
    result = x.reshape([batch * channels, taps, *outputs]).apply(
        graph.ConvTransposeOp,
        node.builder.constant(np.eye(taps).reshape(taps, 1, *block), x.dtype).value,
        strides=window.strides,
        dilations=window.dilations,
        padding=tuple(
            (low, high - span % a.stride)
            for (low, high), span, a in zip(window.padding, spans, window.axes)
        ),
    )
    return result.reshape([batch, channels, *image])
