"""The fused operators that onnxruntime's optimiser writes into transformer models."""

import math

import numpy as np

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ....support.errors import ModelError
from ...layers import attention as heads
from ..node import Node, converts
from .quantized import unpack_bits


def _names(*op_types: str) -> list[str]:
    return [f"com.microsoft.{op_type}" for op_type in op_types]


def _plus(x: Tensor, bias: Tensor | None) -> Tensor:
    return x if bias is None else x + bias.cast(x.dtype)


def _refuse(node: Node, *flags: str) -> None:
    for flag in flags:
        if node.flag(flag):
            raise ModelError(f"{flag} is not supported")


@converts(*_names("Gelu", "BiasGelu", "FastGelu"))
def gelu(node: Node) -> Tensor:
    kind = "tanh" if node.op_type == "FastGelu" else "erf"
    return _plus(node[0].widened(), node.optional(1)).apply(graph.GeluOp, kind).cast(node[0].dtype)


@converts(*_names("QuickGelu"))
def quick_gelu(node: Node) -> Tensor:
    x = node[0].widened()
    return (x * (x * node.attribute("alpha", 1.702)).apply(graph.SigmoidOp)).cast(node[0].dtype)


def _normalized(node: Node, x: Tensor, scale: Tensor, shift: Tensor | None) -> Tensor:
    norm = graph.RmsNormOp if "Simplified" in node.op_type else graph.LayerNormOp
    rows = x.apply(norm, x.rank - 1, node.attribute("epsilon", 1e-12))
    return _plus(rows * scale.cast(x.dtype), shift).cast(scale.dtype)


@converts(*_names("SkipLayerNormalization", "SkipSimplifiedLayerNormalization"))
def skip_layer_normalization(node: Node) -> list[Tensor]:
    shift, bias = (None, 3) if "Simplified" in node.op_type else (node.optional(3), 4)
    x = _plus(_plus(node[0].widened(), node.optional(bias)), node[1])
    mean = x.mean([x.rank - 1], keep_axes=True)
    centred = x if "Simplified" in node.op_type else x - mean
    variance = (centred * centred).mean([x.rank - 1], keep_axes=True)
    inverse = (variance + node.attribute("epsilon", 1e-12)).apply(graph.RsqrtOp)
    return [_normalized(node, x, node[2], shift), mean, inverse, x.cast(node[0].dtype)]


@converts(*_names("EmbedLayerNormalization"))
def embed_layer_normalization(node: Node) -> list[Tensor]:
    b, words, mask = node.builder, node[0], node.optional(7)
    positions = node.optional(8) or b.iota(words.shape[1:], 0)
    x = _plus(node[2].gather(words).widened(), node[3].gather(positions))
    if (segments := node.optional(1)) is not None:
        x = _plus(x, node[4].gather(segments))
    lengths = mask.reduce("add", [1]) if mask else b.full(words.shape[:1], 0, DType.INT32)
    return [_normalized(node, x, node[5], node[6]), lengths, x.cast(node[2].dtype)]


@converts(*_names("FusedMatMul"))
def fused_matmul(node: Node) -> Tensor:
    def operand(x: Tensor, side: str) -> Tensor:
        x = x.move_axis(0, -2) if node.flag(f"transBatch{side}") else x
        return x.move_axis(-1, -2) if node.flag(f"trans{side}") and x.rank > 1 else x

    return (operand(node[0], "A") @ operand(node[1], "B")) * node.attribute("alpha", 1.0)


@converts(*_names("MatMulNBits"))
def matmul_n_bits(node: Node) -> Tensor:
    if node.optional(4) is not None:
        raise ModelError("g_idx is not supported")
    x, bits, size = node[0], node.attribute("bits", 4), node.required("block_size")
    depth, columns = node.required("K"), node.required("N")
    blocks = math.ceil(depth / size)
    codes = _codes(node[1].reshape([columns, blocks, -1]), bits)
    if (zero := node.optional(3)) is None:
        zero = node.builder.full([columns, blocks], 1 << bits - 1, codes.dtype)
    elif zero.dtype is DType.UINT8:
        zero = _codes(zero.reshape([columns, -1]), bits).narrow(1, 0, blocks)
    zero, scale = (v.reshape([columns, blocks, 1]) for v in (zero, node[2].cast(DType.FLOAT32)))
    if zero.dtype is codes.dtype:
        weights = codes.scaled(graph.DequantizeOp, scale, zero)
    else:
        weights = (codes.cast(scale.dtype) - zero.cast(scale.dtype)) * scale
    weights = weights.reshape([columns, -1]).narrow(1, 0, depth).move_axis(0, 1)
    return _plus(x.widened() @ weights.cast(x.dtype.widened), node.optional(5)).cast(x.dtype)


def _codes(packed: Tensor, bits: int) -> Tensor:
    """In a type of that many bits. Weights are unpacked at once, so that they stay constants."""
    dtype = DType(f"ui{bits}")
    if packed.array is None:
        return unpack_bits(packed, bits).cast(dtype)
    numbers = packed.array[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & (1 << bits) - 1
    return packed.builder.constant(numbers.reshape(*packed.shape[:-1], -1), dtype)


@converts(*_names("Attention"))
def attention(node: Node) -> list[Tensor]:
    _refuse(node, "do_rotary", "past_present_share_buffer")
    joined = _plus(node[0] @ node[1], node.optional(2))
    sizes = node.attribute("qkv_hidden_sizes", [joined.shape[2] // 3] * 3)
    query, key, value = (
        heads.split_heads(joined.narrow(2, sum(sizes[:part]), size), node.required("num_heads"))
        for part, size in enumerate(sizes)
    )
    if (past := node.optional(4)) is not None:
        key, value = map(heads.with_past, past.unstack(0), (key, value))
    result = _attend(node, query, key, value, node.optional(3))
    return [result, node.builder.stack([key, value], 0)] if node.wants(1) else [result]


@converts(*_names("MultiHeadAttention"))
def multi_head_attention(node: Node) -> list[Tensor]:
    if node.optional(8) is not None:
        raise ModelError("a shared buffer for the past and the present is not supported")
    count, bias, start = node.required("num_heads"), node.optional(3), 0
    given = [x for x in map(node.optional, range(3)) if x is not None]
    if given[-1].rank == 5:  # the rest are packed
        given[-1:] = [part.reshape([*part.shape[:2], -1]) for part in given[-1].unstack(3)]
    parts: list[Tensor] = []
    for x in given:
        if x.rank == 3:
            own = bias and bias.narrow(0, start, x.shape[2])
            start, x = start + x.shape[2], heads.split_heads(_plus(x, own), count)
        parts.append(x)
    key, value = map(heads.with_past, (node.optional(6), node.optional(7)), parts[1:])
    return [_attend(node, parts[0], key, value, node.optional(4)), key, value]


def _attend(node: Node, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
    biases = [bias] if (bias := node.optional(5)) is not None else []
    if mask is not None:
        masked = max(node.attribute("mask_filter_value", -10000.0), -query.dtype.limits.largest)
        biases.append(heads.as_bias(_kept_keys(mask, key), query, masked))
    if node.flag("unidirectional"):
        distances = heads.distances(query, key, key.shape[2] - query.shape[2])
        biases.append(heads.as_bias(distances >= 0, query))
    scale = node.attribute("scale", 0.0) or query.shape[3] ** -0.5
    return heads.join_heads(heads.attend(query, key, value, scale, biases))


def _kept_keys(mask: Tensor, key: Tensor) -> Tensor:
    """A mask has ones for the keys that count, or else their ends and then their starts."""
    batch, _, length, _ = key.shape
    if mask.rank in (2, 3):
        return (mask > 0).reshape([mask.shape[0], 1, -1, mask.shape[-1]])
    if mask.shape not in ((batch,), (2 * batch,)):
        raise ModelError(f"a mask of shape {list(mask.shape)} is not supported")
    end, *start = mask.reshape([-1, batch, 1, 1, 1]).unstack(0)
    positions = mask.builder.iota([length], 0, mask.dtype)
    return (positions < end) & (positions >= start[0]) if start else positions < end
