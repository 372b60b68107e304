"""Products and norms."""

import math
import string

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.sizes import maximum
from ...converting import positive, with_rank
from ...layers import functions
from ...layers.counts import as_real
from ...layers.einsum import einsum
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
    """A label that repeats in the output puts the result on a diagonal."""
    inputs, arrow, output = node.required("equation", "s").replace(" ", "").partition("->")
    distinct = "".join(c for n, c in enumerate(output) if c == "." or c not in output[:n])
    result = einsum(inputs + arrow + distinct, node.inputs)
    if distinct == output:
        return result
    batch = string.digits[: result.rank - len(distinct.replace("...", ""))]
    output, distinct = (labels.replace("...", batch) for labels in (output, distinct))
    shape = [result.shape[distinct.index(label)] for label in output]
    result = result.broadcast(shape, [output.index(label) for label in distinct])
    for axis, label in enumerate(output):
        if (first := output.index(label)) != axis:
            rows, columns = node.builder.iota(shape, first), node.builder.iota(shape, axis)
            result = rows.compare("eq", columns).select(result, 0)
    return result


@converts("BiasAdd", "BiasAddV1")
def bias_add(node: Node) -> Tensor:
    return node[0] + node[1].broadcast(node[0].shape, [node.channel_axis])


@converts("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3")
def batch_norm(node: Node) -> list[Tensor]:
    """In training mode it uses the batch's own statistics, which is how Keras spells layer norm.

    It also gives the running mean and variance.
    """
    x, axis, epsilon = node[0].widened(), node.channel_axis, node.attribute("epsilon", 1e-4)
    share = node.attribute("exponential_avg_factor", 1.0)
    if not node.attribute("is_training", True):
        scale, offset, mean, variance = (v.value for v in node.inputs[1:5])
        result = x.apply(graph.BatchNormOp, scale, offset, mean, variance, epsilon, axis)
        return [result.cast(node[0].dtype), node[3], node[4]]
    channels = x.move_axis(axis, 0)
    rows = channels.reshape([x.shape[axis], math.prod(channels.shape[1:])])
    result = rows.apply(graph.LayerNormOp, 1, epsilon)
    result = result * node[1].unsqueeze([1]) + node[2].unsqueeze([1])
    statistics = _mean_and_sample_variance(rows)
    if share != 1:
        statistics = [new * share + node[n] * (1 - share) for n, new in enumerate(statistics, 3)]
    return [result.reshape(channels.shape).move_axis(0, axis).cast(node[0].dtype), *statistics]


def _mean_and_sample_variance(rows: Tensor) -> list[Tensor]:
    count, mean = rows.shape[1], rows.mean([1])
    centred = rows - mean.unsqueeze([1])
    correction = as_real(count, rows) / as_real(maximum(count - 1, 1), rows)
    return [mean, (centred * centred).mean([1]) * correction]


@converts("Softmax")
def softmax(node: Node) -> Tensor:
    return node[0].apply(graph.SoftmaxOp, node[0].rank - 1)


@converts("LogSoftmax")
def log_softmax(node: Node) -> Tensor:
    return functions.log_softmax(node[0].widened(), node[0].rank - 1).cast(node[0].dtype)


@converts("LRN")
def local_response_norm(node: Node) -> Tensor:
    size = positive(2 * node.attribute("depth_radius", 5) + 1, "the window's size")
    settings = (
        node.attribute("alpha", 1.0),
        node.attribute("bias", 1.0),
        node.attribute("beta", 0.5),
    )
    x = with_rank(node[0], 4)
    return functions.local_response_norm(x.widened(), 3, size, *settings).cast(x.dtype)
