"""Convolutions and pools."""

from typing import Any

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import Shape
from ....support.errors import ModelError
from ....support.sizes import highest, required, same
from ...converting import positive, with_length
from ...layers.windows import Axis, halves, window_sizes
from ..node import Node, converts


class Window:
    """The attributes that convolutions and pools share. They list the batch and channels too."""

    def __init__(self, node: Node, shape: Shape, window: Shape | None = None) -> None:
        self.channel_axis = 1 if node.channel_axis == 1 else len(shape) - 1

        def spatial(values: list[int], neutral: int = 1) -> Shape:
            with_length(values, max(len(shape), 3), "each of the window's attributes")
            if values[0] != neutral or values[self.channel_axis] != neutral:
                raise ModelError("a window cannot move or reach over the batch or the channels")
            return graph.without_axes(tuple(values), [0, self.channel_axis])

        self.shape = window or spatial(node.required("ksize", "list"))
        self.strides = spatial(node.required("strides", "list"))
        self.dilations = spatial(node.attribute("dilations", [1] * len(shape)))
        image = graph.without_axes(shape, [0, self.channel_axis])
        self.axes = list(map(Axis, image, self.shape, self.strides, self.dilations))
        kind = node.choice("padding", ("SAME", "VALID", "EXPLICIT"))
        self.padding: Padding = tuple(
            halves(a.same_padding if kind == "SAME" else 0) for a in self.axes
        )
        listed = node.attribute("explicit_paddings", list[int]())
        if len(listed) != (expected := 2 * len(shape) if kind == "EXPLICIT" else 0):
            raise ModelError(
                f"with {kind} padding, explicit_paddings should have {expected} entries"
            )
        if listed:
            self.padding = tuple(zip(spatial(listed[::2], 0), spatial(listed[1::2], 0)))

    @property
    def settings(self) -> dict[str, Any]:
        names = "strides", "dilations", "padding", "channel_axis"
        return {name: getattr(self, name) for name in names}

    @property
    def steps(self) -> list[int]:
        """How many places it takes along each axis."""
        return [
            (axis.size + sum(widths) - axis.reach) // axis.stride + 1
            for axis, widths in zip(self.axes, self.padding)
        ]

    def empty_result(self, x: Tensor, channels: int | None = None) -> Tensor | None:
        """What TensorFlow gives where the window just fails to fit."""
        if 0 in self.strides or min(map(highest, self.steps), default=1) != 0:
            return None
        shape = [x.shape[0], *self.steps]
        shape.insert(self.channel_axis, channels or x.shape[self.channel_axis])
        return x.builder.full(shape, 0, x.dtype)


@converts("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def conv(node: Node) -> Tensor:
    x, weights = node[0], node[1]
    if node.op_type == "DepthwiseConv2dNative":
        weights = weights.reshape([*weights.shape[:2], 1, -1])
    window = Window(node, x.shape, weights.shape[:-2])
    groups = x.shape[node.channel_axis] // positive(weights.shape[-2], "the filter's depth")
    return window.empty_result(x, weights.shape[-1]) or x.apply(
        graph.ConvOp, _channels_first(weights).value, groups, **window.settings
    )


@converts("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def conv_transpose(node: Node) -> Tensor:
    """Its attributes are those of the convolution that it undoes."""
    shape, weights, x = node.integers(0), node[1], node[2]
    if len(shape) == x.rank - 2:  # only the height and the width
        shape.insert(0, x.shape[0])
        shape.insert(1 if node.channel_axis == 1 else len(shape), weights.shape[-2])
    window = Window(node, tuple(shape), weights.shape[:-2])
    steps = graph.without_axes(x.shape, [0, window.channel_axis])
    with required():
        fits = list(steps) == window.steps
    if not fits:
        raise ModelError(f"a convolution over {shape} does not give the shape {list(x.shape)}")
    if same(x.spec.size, 0):
        return node.builder.full([x.shape[0], *shape[1:]], 0, x.dtype)
    window.padding = tuple(
        (low, (n - 1) * axis.stride + axis.reach - low - axis.size)
        for (low, _), n, axis in zip(window.padding, steps, window.axes)
    )
    groups = shape[window.channel_axis] // positive(weights.shape[-2], "the filter's depth")
    return x.apply(graph.ConvTransposeOp, _channels_first(weights).value, groups, **window.settings)


def _channels_first(weights: Tensor) -> Tensor:
    return weights.transpose([weights.rank - 1, weights.rank - 2, *range(weights.rank - 2)])


@converts("MaxPool", "MaxPool3D")
def max_pool(node: Node) -> Tensor:
    x = node[0]
    window = with_length(node.required("ksize", "list"), max(node[0].rank, 3), "ksize")
    if window[node.channel_axis] > 1:
        return _pool_over_channels(node)
    window = Window(node, x.shape)
    return window.empty_result(x) or x.apply(graph.PoolOp, "max", window.shape, **window.settings)


def _pool_over_channels(node: Node) -> Tensor:
    x, axis, window = node[0], node.channel_axis, node.required("ksize", "list")
    size = window[axis]
    is_plain = {*graph.without_axes(window, [axis])} == {1} and node.required("strides") == window
    if not is_plain or x.shape[axis] % size or node.attribute("explicit_paddings", list[int]()):
        raise ModelError("a pool over channels has to split them evenly, and keep the image")
    node.choice("padding", ("SAME", "VALID"))
    groups = x.reshape([*x.shape[:axis], x.shape[axis] // size, size, *x.shape[axis + 1 :]])
    return groups.reduce("max", [axis + 1])


@converts("AvgPool", "AvgPool3D")
def average_pool(node: Node) -> Tensor:
    window = Window(node, node[0].shape)
    if empty := window.empty_result(node[0]):
        return empty
    sums = node[0].widened().apply(graph.PoolOp, "add", window.shape, **window.settings)
    sizes = window_sizes(sums, window.axes, window.padding, window.steps)
    spatial_axes = graph.without_axes(tuple(range(sums.rank)), [0, window.channel_axis])
    return (sums / sizes.broadcast(sums.shape, spatial_axes)).cast(node[0].dtype)
