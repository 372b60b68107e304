"""Normalisations, fused with the sums or the embeddings before them."""

import math
from collections.abc import Callable

from .....dialects import graph
from .....dialects.graph import Tensor
from .....support.dtypes import DType
from ....converting import positive
from ...node import Node
from .common import channels_first, converts, plus


def _normalized(node: Node, x: Tensor, scale: Tensor, shift: Tensor | None) -> Tensor:
    norm = graph.RmsNormOp if "Simplified" in node.op_type else graph.LayerNormOp
    rows = x.apply(norm, x.rank - 1, node.attribute("epsilon", 1e-12))
    return plus(rows * scale.cast(x.dtype), shift)


@converts("SkipLayerNormalization", "SkipSimplifiedLayerNormalization")
def skip_layer_normalization(node: Node) -> list[Tensor]:
    is_simplified, dtype = "Simplified" in node.op_type, node[0].dtype
    shift, bias = (None, 3) if is_simplified else (node.optional(3), 4)
    x = plus(plus(node[0].widened(), node.optional(bias)), node[1])
    if is_simplified:
        mean, centred = node.builder.full([*x.shape[:-1], 1], 0, x.dtype), x
    else:
        mean = x.mean([x.rank - 1], keep_axes=True)
        centred = x - mean
    variance = (centred * centred).mean([x.rank - 1], keep_axes=True)
    inverse = (variance + node.attribute("epsilon", 1e-12)).apply(graph.RsqrtOp)
    statistics = (statistic.cast(DType.FLOAT32) for statistic in (mean, inverse))
    return [_normalized(node, x, node[2], shift).cast(dtype), *statistics, x.cast(dtype)]


@converts("EmbedLayerNormalization")
def embed_layer_normalization(node: Node) -> list[Tensor]:
    node.ignore("mask_index_type")  # it only says whether the second output is used
    y, lengths, total = _embedded(node, node.optional(8), lambda _, values: values.widened())
    return [y.cast(node[2].dtype), lengths, total.cast(node[2].dtype)]


@converts("QEmbedLayerNormalization")
def quantized_embed_layer_normalization(node: Node) -> list[Tensor]:
    def real(position: int, codes: Tensor) -> Tensor:
        scale, zero = (node[position + offset].reshape([]) for offset in (6, 11))
        return codes.scaled(graph.DequantizeOp, scale, zero)

    return _embedded(node, None, real)[:2]


def _embedded(
    node: Node, positions: Tensor | None, real: Callable[[int, Tensor], Tensor]
) -> list[Tensor]:
    """The result, the lengths and the sum. `real` decodes values from the input at a position."""
    b, words, mask = node.builder, node[0], node.optional(7)
    x = real(2, node[2].gather(words))
    x += real(3, node[3].gather(positions or b.iota(words.shape[1:], 0)))
    if (segments := node.optional(1)) is not None:
        x += real(4, node[4].gather(segments))
    lengths = mask.reduce("add", [1]) if mask else b.full(words.shape[:1], 0, DType.INT32)
    return [_normalized(node, x, real(5, node[5]), real(6, node[6])), lengths, x]


@converts("GroupNorm", "SkipGroupNorm")
def group_norm(node: Node) -> list[Tensor]:
    are_last, groups = node.flag("channels_last", True), node.required("groups")
    total = node[0].widened()
    channel_axis = total.rank - 1 if are_last else 1
    if (skip := node.optional(3)) is not None:
        total = plus(
            total, skip.broadcast(total.shape, [0, channel_axis]) if skip.rank == 2 else skip
        )
    if (bias := node.optional(4)) is not None:
        total = plus(total, bias.broadcast(total.shape, [channel_axis]))

    def normalize(x: Tensor) -> Tensor:
        rows = x.reshape([x.shape[0], groups, math.prod(x.shape[1:]) // positive(groups, "groups")])
        y = rows.apply(graph.LayerNormOp, 2, node.attribute("epsilon", 1e-5)).reshape(x.shape)
        scale, shift = (node[n].cast(x.dtype).broadcast(x.shape, [1]) for n in (1, 2))
        return y * scale + shift

    y = channels_first(normalize, total, are_last)
    y = y * y.apply(graph.SigmoidOp) if node.required("activation") else y
    return [y.cast(node[0].dtype), total.cast(node[0].dtype)]
