"""Products, convolutions, pools and norms."""

from typing import Any

import numpy as np

from ....dialects import graph
from ....dialects.graph import Padding, Tensor
from ....support.dtypes import DType, Shape
from ....support.errors import ModelError
from ....support.limits import checked_folding
from ...layers import functions
from ...layers.einsum import einsum
from ...layers.sampling import resample, take_clamped
from ...layers.windows import Axis, halves, window_sizes
from ..node import Node, converts


@converts("MatMul", "BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def matmul(node: Node) -> Tensor:
    flags = ("transpose_a", "transpose_b") if node.op_type == "MatMul" else ("adj_x", "adj_y")
    a, b = (
        x.move_axis(-1, -2) if node.attribute(flag, False) else x
        for x, flag in zip(node.inputs, flags)
    )
    dtype = node.dtype("Tout", a.dtype)
    return a.cast(dtype) @ b.cast(dtype)


@converts("Einsum")
def einstein_sum(node: Node) -> Tensor:
    return einsum(node.required("equation"), node.inputs)


@converts("BiasAdd", "BiasAddV1")
def bias_add(node: Node) -> Tensor:
    return node[0] + node[1].broadcast(node[0].shape, [node.channel_axis])


class Window:
    """The attributes that convolutions and pools share. They list the batch and channels too."""

    def __init__(self, node: Node, shape: Shape, window: Shape | None = None) -> None:
        self.channel_axis = 1 if node.channel_axis == 1 else len(shape) - 1

        def spatial(values: list[int]) -> Shape:
            if values[0] != 1 or values[self.channel_axis] != 1:
                raise ModelError("a window cannot move or reach over the batch or the channels")
            return graph.without_axes(tuple(values), [0, self.channel_axis])

        self.shape = window or spatial(node.required("ksize"))
        self.strides = spatial(node.required("strides"))
        self.dilations = spatial(node.attribute("dilations", [1] * len(shape)))
        image = graph.without_axes(shape, [0, self.channel_axis])
        self.axes = list(map(Axis, image, self.shape, self.strides, self.dilations))
        is_same = node.required("padding") == "SAME"
        self.padding: Padding = tuple(halves(axis.same_padding * is_same) for axis in self.axes)
        if listed := node.attribute("explicit_paddings", list[int]()):
            lows, highs = (
                graph.without_axes(tuple(listed[n::2]), [0, self.channel_axis]) for n in (0, 1)
            )
            self.padding = tuple(zip(lows, highs))

    @property
    def settings(self) -> dict[str, Any]:
        names = "strides", "dilations", "padding", "channel_axis"
        return {name: getattr(self, name) for name in names}


@converts("Conv2D", "Conv3D", "DepthwiseConv2dNative")
def conv(node: Node) -> Tensor:
    x, weights = node[0], node[1]
    if node.op_type == "DepthwiseConv2dNative":
        weights = weights.reshape([*weights.shape[:2], 1, -1])
    window, groups = (
        Window(node, x.shape, weights.shape[:-2]),
        x.shape[node.channel_axis] // weights.shape[-2],
    )
    return x.apply(graph.ConvOp, _channels_first(weights).value, groups, **window.settings)


@converts("Conv2DBackpropInput", "Conv3DBackpropInputV2")
def conv_transpose(node: Node) -> Tensor:
    """Its attributes are those of the convolution that it undoes."""
    shape, weights, x = tuple(node.integers(0)), node[1], node[2]
    window = Window(node, shape, weights.shape[:-2])
    steps = graph.without_axes(x.shape, [0, window.channel_axis])
    window.padding = tuple(
        (low, (n - 1) * axis.stride + axis.reach - low - axis.size)
        for (low, _), n, axis in zip(window.padding, steps, window.axes)
    )
    groups = shape[window.channel_axis] // weights.shape[-2]
    return x.apply(graph.ConvTransposeOp, _channels_first(weights).value, groups, **window.settings)


def _channels_first(weights: Tensor) -> Tensor:
    return weights.transpose([weights.rank - 1, weights.rank - 2, *range(weights.rank - 2)])


@converts("MaxPool", "MaxPool3D")
def max_pool(node: Node) -> Tensor:
    window = Window(node, node[0].shape)
    return node[0].apply(graph.PoolOp, "max", window.shape, **window.settings)


@converts("AvgPool", "AvgPool3D")
def average_pool(node: Node) -> Tensor:
    window = Window(node, node[0].shape)
    sums = node[0].widened().apply(graph.PoolOp, "add", window.shape, **window.settings)
    outputs = graph.without_axes(sums.shape, [0, window.channel_axis])
    sizes = window_sizes(window.axes, window.padding, outputs)
    return (sums / np.expand_dims(sizes, (0, window.channel_axis))).cast(node[0].dtype)


@converts("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(node: Node) -> Tensor:
    """In training mode it uses the batch's own statistics, which is how Keras spells layer norm."""
    x, axis, epsilon = node[0].widened(), node.channel_axis, node.attribute("epsilon", 1e-4)
    if not node.attribute("is_training", True):
        scale, offset, mean, variance = (v.value for v in node.inputs[1:5])
        result = x.apply(graph.BatchNormOp, scale, offset, mean, variance, epsilon, axis)
    else:
        channels = x.move_axis(axis, 0)
        rows = channels.reshape([x.shape[axis], -1]).apply(graph.LayerNormOp, 1, epsilon)
        rows = rows * node[1].unsqueeze([1]) + node[2].unsqueeze([1])
        result = rows.reshape(channels.shape).move_axis(0, axis)
    return result.cast(node[0].dtype)


@converts("Softmax")
def softmax(node: Node) -> Tensor:
    return node[0].apply(graph.SoftmaxOp, node[0].rank - 1)


@converts("LogSoftmax")
def log_softmax(node: Node) -> Tensor:
    return functions.log_softmax(node[0].widened(), node[0].rank - 1).cast(node[0].dtype)


@converts("LRN")
def local_response_norm(node: Node) -> Tensor:
    size = 2 * node.attribute("depth_radius", 5) + 1
    settings = (
        node.attribute("alpha", 1.0),
        node.attribute("bias", 1.0),
        node.attribute("beta", 0.5),
    )
    return functions.local_response_norm(node[0].widened(), 3, size, *settings).cast(node[0].dtype)


@converts("ResizeBilinear", "ResizeBicubic", "ResizeNearestNeighbor")
def resize(node: Node) -> Tensor:
    x, is_nearest = node[0], node.op_type == "ResizeNearestNeighbor"
    corners, centres = (
        node.attribute(name, False) for name in ("align_corners", "half_pixel_centers")
    )
    for axis, size in enumerate(node.integers(1), 1):
        old = x.shape[axis]
        scale = np.float32((old - 1) / (size - 1) if corners and size > 1 else old / size)
        sources = (np.arange(checked_folding(size), dtype=np.float32) + 0.5 * centres) * scale
        if is_nearest:
            x = take_clamped(x, axis, np.floor(sources + 0.5 * corners))
        elif node.op_type == "ResizeBilinear":
            x = resample(x.cast(DType.FLOAT32), axis, sources - 0.5 * centres)
        else:  # TensorFlow looks its weights up in a table of 1,024 steps
            sources = np.round((sources - 0.5 * centres) * 1024) / 1024
            x = resample(
                x.cast(DType.FLOAT32), axis, sources, -0.5 if centres else -0.75, 1, centres
            )
    return x
