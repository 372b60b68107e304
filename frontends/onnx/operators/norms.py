"""Normalisations."""

import math

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ....support.sizes import same, same_shape
from ...converting import from_front, positive, with_least_rank
from ...layers.functions import local_response_norm
from ..node import Node, converts


def _epsilon(node: Node) -> float:
    return node.attribute("epsilon", 1e-5)


def _rows_from(x: Tensor, axis: int) -> Tensor:
    """Merges the axes from `axis` on."""
    return x.reshape([*x.shape[:axis], math.prod(x.shape[axis:])])


@converts("BatchNormalization")
def batch_normalization(node: Node) -> list[Tensor]:
    x, momentum = with_least_rank(node[0], 1), node.attribute("momentum", 0.9)
    if not node.flag("spatial", True) or x.rank == 1:  # each element of a sample is a channel
        x = _rows_from(x, 1)
    dtype = x.dtype if all(v.dtype is x.dtype for v in node.inputs) else x.dtype.widened
    scale, bias, *statistics = (_rows_from(node[position], 0) for position in range(1, 5))
    running: list[Tensor] = []
    if node.flag("training_mode"):
        given, statistics = statistics, _moments(x.widened(), [0, *range(2, x.rank)])
        running = [
            (old.cast(new.dtype) * momentum + new * (1 - momentum)).cast(old.dtype)
            for old, new in zip(given, statistics)
        ]
        dtype = x.dtype.widened
    scale, bias, mean, variance = (v.cast(dtype).value for v in (scale, bias, *statistics))
    result = x.cast(dtype).apply(graph.BatchNormOp, scale, bias, mean, variance, _epsilon(node))
    return [result.reshape(node[0].shape).cast(x.dtype), *running]


def _moments(x: Tensor, axes: list[int]) -> list[Tensor]:
    centred = x - (mean := x.mean(axes)).unsqueeze(axes)
    return [mean, (centred * centred).mean(axes)]


@converts("LayerNormalization")
def layer_normalization(node: Node) -> list[Tensor]:
    """Before opset 17 it is onnxruntime's own, whose result has the type of the scale."""
    x, axis = node[0].widened(), node.axis(-1)
    result = _rows_from(x, axis).apply(graph.LayerNormOp, axis, _epsilon(node)).reshape(x.shape)
    result = result * node[1].cast(x.dtype)
    if (bias := node.optional(2)) is not None:
        result = result + bias.cast(x.dtype)
    results = [result.cast(node[0 if node.opset >= 17 else 1].dtype)]
    if node.wants(1):
        mean = x.mean(range(axis, x.rank), keep_axes=True)
        results += [_stashed(node, mean), _inverse_rms(node, x - mean, axis)]
    return results


@converts("RMSNormalization", "SimplifiedLayerNormalization")
def rms_normalization(node: Node) -> list[Tensor]:
    x, axis = node[0].widened(), node.axis(-1)
    result = _rows_from(x, axis).apply(graph.RmsNormOp, axis, _epsilon(node)).reshape(x.shape)
    result = (result * node[1].cast(x.dtype)).cast(node[1].dtype)
    return [result, _inverse_rms(node, x, axis)] if node.wants(1) else [result]


def _inverse_rms(node: Node, x: Tensor, axis: int) -> Tensor:
    squares = (x * x).mean(range(axis, x.rank), keep_axes=True)
    return _stashed(node, (squares + _epsilon(node)).apply(graph.RsqrtOp))


def _stashed(node: Node, statistic: Tensor) -> Tensor:
    return statistic.cast(node.dtype("stash_type", DType.FLOAT32))


@converts("InstanceNormalization", "GroupNormalization")
def group_normalization(node: Node) -> Tensor:
    x = with_least_rank(node[0], 2).widened()
    batch, channels, *image = x.shape
    groups = node.attribute("num_groups", 0) if node.has("num_groups") else channels
    group_size = channels // positive(groups, "the number of groups")
    rows = x.reshape([batch, groups, group_size * math.prod(image)])
    result = rows.apply(graph.LayerNormOp, 2, _epsilon(node))
    # Before opset 21 there is one scale a group.
    if same(groups, channels) or not same_shape(node[1].shape, [groups]):
        result = result.reshape(x.shape)
    scale, bias = (node[position].widened().broadcast(result.shape, [1]) for position in (1, 2))
    return (result * scale + bias).reshape(x.shape).cast(node[0].dtype)


@converts("LpNormalization")
def lp_normalization(node: Node) -> Tensor:
    x, axes = node[0].widened(), [node.axis(-1)]
    if (p := node.attribute("p", 2)) == 1:
        norm = abs(x).reduce("add", axes, keep_axes=True)
    elif p == 2:
        norm = (x * x).reduce("add", axes, keep_axes=True).apply(graph.SqrtOp)
    else:
        raise ModelError(f"p should be 1 or 2, not {p}")
    return norm.compare("eq", 0).select(0, x / norm).cast(node[0].dtype)


@converts("LRN")
def local_response_normalization(node: Node) -> Tensor:
    size = positive(node.required("size"), "size")
    settings = (
        node.attribute("alpha", 1e-4) / size,
        node.attribute("bias", 1.0),
        node.attribute("beta", 0.75),
    )
    axis = from_front(1, node[0].rank)
    return local_response_norm(node[0].widened(), axis, size, *settings).cast(node[0].dtype)


@converts("MeanVarianceNormalization")
def mean_variance_normalization(node: Node) -> Tensor:
    """ONNX's own definition subtracts the squared mean, which cancels badly."""
    x = node[0].widened()
    # Before opset 9, it has `across_channels` and `normalize_variance`, and no `axes`.
    usual = [0, 1, 2, 3] if node.flag("across_channels") else [0, 2, 3]
    axes = sorted({from_front(a, x.rank) for a in node.attribute("axes", usual)}) or range(x.rank)
    centred = x - x.mean(axes, keep_axes=True)
    if not node.flag("normalize_variance", True):
        return centred.cast(node[0].dtype)
    deviation = (centred * centred).mean(axes, keep_axes=True).apply(graph.SqrtOp)
    return (centred / (deviation + node.attribute("epsilon", 1e-9))).cast(node[0].dtype)
