"""Convolutions and pools."""

import math
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import Shape
from ..node import Node, converts


@dataclass(frozen=True)
class Axis:
    """How the window moves along one spatial axis."""

    size: int
    window: int
    stride: int
    dilation: int

    @property
    def reach(self) -> int:
        return (self.window - 1) * self.dilation + 1


class Window:
    """The attributes that convolutions and pools share."""

    def __init__(self, node: Node, shape: Shape) -> None:
        image = node[0].shape[2:]
        self.shape = shape
        self.strides = tuple(node.attribute("strides", [1] * len(image)))
        self.dilations = tuple(node.attribute("dilations", [1] * len(image)))
        if not len(image) == len(shape) == len(self.strides) == len(self.dilations):
            raise ValueError(f"the window does not have the input's {len(image)} spatial axes")
        self.axes = list(map(Axis, image, shape, self.strides, self.dilations))
        self.auto_pad = node.choice("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
        self.is_same = self.auto_pad.startswith("SAME")
        pads = node.attribute("pads", [0] * 2 * len(image))
        self.explicit_padding = tuple(zip(pads[: len(image)], pads[len(image) :], strict=True))

    @property
    def padding(self) -> Padding:
        if not self.is_same:
            return self.explicit_padding
        return tuple(
            self.halves(max(0, (a.size - 1) // a.stride * a.stride + a.reach - a.size))
            for a in self.axes
        )

    def halves(self, total: int) -> tuple[int, int]:
        small, large = total // 2, total - total // 2
        return (small, large) if self.auto_pad == "SAME_UPPER" else (large, small)


def _with_bias(node: Node, result: Tensor) -> Tensor:
    bias = node.optional(2)
    return result + bias.broadcast(result.shape, [1]) if bias else result


@converts("Conv")
def conv(node: Node) -> Tensor:
    window = Window(node, node[1].shape[2:])
    result = node[0].apply(
        graph.ConvOp,
        node[1].value,
        groups=node.attribute("group", 1),
        strides=window.strides,
        dilations=window.dilations,
        padding=window.padding,
    )
    return _with_bias(node, result)


@converts("ConvTranspose")
def conv_transpose(node: Node) -> Tensor:
    window = Window(node, node[1].shape[2:])
    extras = node.attribute("output_padding", [0] * len(window.axes))
    padding = window.explicit_padding
    if window.is_same or node.has("output_shape"):
        wanted = node.attribute("output_shape", [a.size * a.stride for a in window.axes])
        totals = [
            (a.size - 1) * a.stride + a.reach + extra - size
            for a, extra, size in zip(window.axes, extras, wanted[-len(extras) :], strict=True)
        ]
        padding = tuple(window.halves(total) if total > 0 else (0, total) for total in totals)
    result = node[0].apply(
        graph.ConvTransposeOp,
        node[1].value,
        groups=node.attribute("group", 1),
        strides=window.strides,
        dilations=window.dilations,
        padding=tuple((low, high - extra) for (low, high), extra in zip(padding, extras)),
    )
    return _with_bias(node, result)


def _pool_padding(node: Node, window: Window) -> Padding:
    """`ceil_mode` pads the end for one more window, unless that would start outside the input."""
    if not node.flag("ceil_mode") or window.auto_pad != "NOTSET":
        return window.padding
    padding: list[tuple[int, int]] = []
    for a, (low, high) in zip(window.axes, window.padding):
        last = math.ceil((a.size + low + high - a.reach) / a.stride) * a.stride
        if last >= a.size + low:
            last -= a.stride
        padding.append((low, max(0, last + a.reach - a.size - low)))
    return tuple(padding)


@converts("MaxPool", "AveragePool")
def pool(node: Node) -> Tensor:
    window = Window(node, tuple(node.required("kernel_shape")))
    is_max = node.op_type == "MaxPool"
    pooled = (node[0] if is_max else node[0].widened()).apply(
        graph.PoolOp,
        "max" if is_max else "add",
        window.shape,
        strides=window.strides,
        dilations=window.dilations,
        padding=_pool_padding(node, window),
    )
    if is_max:
        return pooled
    counts: list[np.ndarray] = []
    for a, (low, high), outputs in zip(window.axes, window.padding, pooled.shape[2:]):
        taps = np.arange(outputs)[:, None] * a.stride + np.arange(a.window) * a.dilation - low
        first, end = (-low, a.size + high) if node.flag("count_include_pad") else (0, a.size)
        counts.append(((taps >= first) & (taps < end)).sum(1))
    return (pooled / reduce(np.multiply.outer, counts)).cast(node[0].dtype)
