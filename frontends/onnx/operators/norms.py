"""Normalisations."""

import math

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...converting import from_front
from ...layers.functions import local_response_norm
from ..node import Node, converts


def _epsilon(node: Node) -> float:
    return node.attribute("epsilon", 1e-5)


def _rows_from(x: Tensor, axis: int) -> Tensor:
    """Merges the axes from `axis` on."""
    return x.reshape([*x.shape[:axis], math.prod(x.shape[axis:])])


@converts("BatchNormalization")
def batch_normalization(node: Node) -> Tensor:
    if node.flag("training_mode") or not node.flag("spatial", True):
        raise ModelError("only inference with one set of statistics a channel is supported")
    node.ignore("momentum")  # only training uses it
    x = node[0]
    dtype = x.dtype if all(v.dtype is x.dtype for v in node.inputs) else x.dtype.widened
    scale, bias, mean, variance = (node[position].cast(dtype).value for position in range(1, 5))
    result = x.cast(dtype).apply(graph.BatchNormOp, scale, bias, mean, variance, _epsilon(node))
    return result.cast(x.dtype)


@converts("LayerNormalization")
def layer_normalization(node: Node) -> list[Tensor]:
    x, axis = node[0].widened(), node.axis(-1)
    result = _rows_from(x, axis).apply(graph.LayerNormOp, axis, _epsilon(node)).reshape(x.shape)
    result = result * node[1].widened()
    if (bias := node.optional(2)) is not None:
        result = result + bias.widened()
    results = [result.cast(node[0].dtype)]
    if node.wants(1):
        mean = x.mean(range(axis, x.rank), keep_axes=True)
        variance = ((x - mean) * (x - mean)).mean(range(axis, x.rank), keep_axes=True)
        statistics = mean, (variance + _epsilon(node)).apply(graph.RsqrtOp)
        results += [statistic.cast(DType.FLOAT32) for statistic in statistics]
    return results


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(node: Node) -> Tensor:
    x, axis = node[0].widened(), node.axis(-1)
    result = _rows_from(x, axis).apply(graph.RmsNormOp, axis, _epsilon(node)).reshape(x.shape)
    return (result * node[1].cast(x.dtype)).cast(node[1].dtype)


@converts("InstanceNormalization", "GroupNormalization")
def group_normalization(node: Node) -> Tensor:
    x = node[0].widened()
    batch, channels, *image = x.shape
    groups = node.attribute("num_groups", channels)
    rows = x.reshape([batch, groups, channels // groups * math.prod(image)])
    result = rows.apply(graph.LayerNormOp, 2, _epsilon(node))
    if node[1].shape == (channels,):  # before opset 21 there is one scale a group
        result = result.reshape(x.shape)
    scale, bias = (node[position].widened().broadcast(result.shape, [1]) for position in (1, 2))
    return (result * scale + bias).reshape(x.shape).cast(node[0].dtype)


@converts("LpNormalization")
def lp_normalization(node: Node) -> Tensor:
    x, axes = node[0].widened(), [node.axis(-1)]
    if node.attribute("p", 2) == 1:
        norm = abs(x).reduce("add", axes, keep_axes=True)
    else:
        norm = (x * x).reduce("add", axes, keep_axes=True).apply(graph.SqrtOp)
    return norm.compare("eq", 0).select(0, x / norm).cast(node[0].dtype)


@converts("LRN")
def local_response_normalization(node: Node) -> Tensor:
    size = node.required("size")
    settings = (
        node.attribute("alpha", 1e-4) / size,
        node.attribute("bias", 1.0),
        node.attribute("beta", 0.75),
    )
    return local_response_norm(node[0].widened(), 1, size, *settings).cast(node[0].dtype)


@converts("MeanVarianceNormalization")
def mean_variance_normalization(node: Node) -> Tensor:
    """ONNX's own definition subtracts the squared mean, which cancels badly."""
    x = node[0].widened()
    axes = sorted(from_front(axis, x.rank) for axis in node.attribute("axes", [0, 2, 3])) or range(
        x.rank
    )
    centred = x - x.mean(axes, keep_axes=True)
    deviation = (centred * centred).mean(axes, keep_axes=True).apply(graph.SqrtOp)
    return (centred / (deviation + node.attribute("epsilon", 1e-9))).cast(node[0].dtype)
