"""The domain `com.microsoft.nchwc`, which onnxruntime saves at its highest level of optimisation.

A tensor there is declared as `[n, channels, h, w]`, but lies as `[n, blocks, h, w, block]`. The
file does not give the size of a block, so onnxruntime takes that of the processor it runs on.
"""

import warnings

import numpy as np

from .....dialects.graph import Tensor
from .....support.errors import ModelError
from ....converting import with_least_rank, with_length
from ...node import Node, converts
from ..quantized import for_each_in_block
from .common import as_standard, plus
from .fused_layers import activated_by_list, pooled


def _names(*op_types: str) -> list[str]:
    return [f"com.microsoft.nchwc.{op_type}" for op_type in op_types]


def block_size() -> int:
    """The floats in a register of AVX-512, or else of AVX2."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    return 16 if {"X86_V4", "AVX512F"} & set(found) else 8


def _blocks(channels: int) -> int:
    if channels % block_size():
        raise ModelError(
            "onnxruntime laid it out for another kind of processor: "
            "save the model again with ORT_ENABLE_EXTENDED"
        )
    return channels // block_size()


def _unblocked(x: Tensor) -> Tensor:
    batch, channels, *image = with_least_rank(x, 2).shape
    return (
        x.reshape([batch, _blocks(channels), *image, block_size()])
        .move_axis(-1, 2)
        .reshape(x.shape)
    )


def _blocked(x: Tensor) -> Tensor:
    batch, channels, *image = x.shape
    return (
        x.reshape([batch, _blocks(channels), block_size(), *image])
        .move_axis(2, -1)
        .reshape(x.shape)
    )


@converts(*_names("ReorderInput"))
def reorder_input(node: Node) -> Tensor:
    x = with_least_rank(node[0], 2)
    x = x.move_axis(-1, 1) if node.flag("channels_last") else x
    return _blocked(x.pad([(0, 0), (0, -x.shape[1] % block_size()), *[(0, 0)] * (x.rank - 2)]))


@converts(*_names("ReorderOutput"))
def reorder_output(node: Node) -> Tensor:
    x = _unblocked(node[0]).narrow(1, 0, node.required("channels"))
    return x.move_axis(1, -1) if node.flag("channels_last") else x


@converts(*_names("Conv"))
def conv(node: Node) -> Tensor:
    """An input of fewer channels than a block is plain, as are those channels of the weights."""
    x, block = with_least_rank(node[0], 2), block_size()
    outputs, inputs, *window = with_least_rank(node[1], 2, "the weights").shape
    warnings.warn(
        f"the model's layout is right only if onnxruntime saved it on a processor with "
        f"{'' if block == 16 else 'no '}AVX-512, like this one; ORT_ENABLE_EXTENDED suits all",
        stacklevel=1,
    )
    blocks, each = (inputs, 1) if inputs < block else (_blocks(inputs), block)
    weights = node[1].reshape([_blocks(outputs), blocks, *window, each, block])
    weights = weights.move_axis(-2, 2).move_axis(-1, 1).reshape(node[1].shape)
    x = x if x.shape[1] < block else _unblocked(x)
    y, skip = as_standard(node, "Conv", x, weights, node.optional(2)), node.optional(3)
    return _blocked(activated_by_list(node, plus(y, skip and _unblocked(skip))))


@converts(*_names("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"))
def pool(node: Node) -> Tensor:
    node.ignore("storage_order")  # it has no output for positions
    return _blocked(pooled(node, node.op_type, _unblocked(node[0])))


@converts(*_names("Upsample"))
def upsample(node: Node) -> Tensor:
    x, scales = _unblocked(node[0]), node.required("scales")
    if node.choice("mode", "nearest", "linear") == "linear":
        node.required("coordinate_transformation_mode")  # since Resize has another default
        factors = node.builder.constant(scales, x.dtype)
        return _blocked(as_standard(node, "Resize", x, None, factors))
    node.expect("coordinate_transformation_mode", "asymmetric")
    for axis, scale in enumerate(with_length(scales, x.rank, "scales")):
        x = for_each_in_block(x, axis, scale, x.shape[axis] * scale)
    return _blocked(x)
