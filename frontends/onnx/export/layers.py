"""Dots, convolutions, pools and layer norms as ONNX nodes, which take in their biases."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.graph.arrays import along_axis
from ....support.dtypes import DType
from ....support.sizes import is_open
from .writer import Writer


def convert_layer(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.DotOp(widens=False):
            return _dot(w, op)
        case graph.ConvOp(widens=False):
            return _convolution(w, op)
        case graph.ConvTransposeOp():
            return _convolution(w, op)
        case graph.BatchNormOp():
            norm = partial(w.node, "BatchNormalization", epsilon=op.epsilon)
            return _moving_axis(w, op, op.axis, 1, lambda x: norm(x, *op.operands[1:]))
        case graph.MulOp():
            return _scaled_norm(w, op)
        case graph.PoolOp() if not is_open(op.window):
            return _pool(w, op)
        case graph.LayerNormOp():
            return _layer_norm(w, op)
        case graph.AddOp():
            return _with_bias(w, op)
        case _:
            return None


def _with_bias(w: Writer, op: graph.AddOp) -> str | None:
    """The bias of a sum of layers goes into one of them."""
    if not op.spec.dtype.is_float or not graph.is_constant(op.rhs):
        return None
    if not isinstance(total := op.lhs.owner, graph.AddOp) or not op.lhs.has_one_use():
        return _biased(w, op.lhs, op.rhs)
    for term, other in (total.operands, reversed(total.operands)):
        if biased := _biased(w, term, op.rhs):
            return w.node("Add", biased, other)
    return None


def _biased(w: Writer, value: SSAValue, shift: SSAValue) -> str | None:
    match layer := value.owner if value.has_one_use() else None:
        case graph.ConvOp(widens=False) | graph.ConvTransposeOp():
            bias = _along(w, shift, layer.channel_axis)
            return bias and _convolution(w, layer, bias)
        case graph.DotOp(widens=False) if layer.spec.rank == 2:
            flags = {"transA": int(layer.transpose_lhs), "transB": int(layer.transpose_rhs)}
            bias = _along(w, shift, 1)
            return bias and w.node("Gemm", *layer.operands, bias, **flags)
        case graph.MulOp():
            return _scaled_norm(w, layer, shift)
        case _:
            return None


def _scaled_norm(w: Writer, op: graph.MulOp, *shift: SSAValue) -> str | None:
    if not isinstance(norm := op.lhs.owner, graph.LayerNormOp) or not op.lhs.has_one_use():
        return None
    weights = [_along(w, x, norm.axis) for x in (op.rhs, *shift)]
    return _layer_norm(w, norm, *filter(None, weights)) if all(weights) else None


def _along(w: Writer, value: SSAValue, axis: int) -> str | None:
    """A constant's values along `axis`, if it is the same along every other."""
    array, spec = graph.constant_of(value), graph.spec_of(value)
    is_known = array is not None and not is_open([spec.shape[axis]])
    values = along_axis(np.asarray(array), axis) if is_known else None
    return None if values is None else w.constant(values, spec.dtype)


def _moving_axis(w: Writer, op: Any, axis: int, place: int, layer: Callable[[str], str]) -> str:
    """Runs a layer that wants the input's `axis` at `place`."""
    order = [other for other in range(op.spec.rank) if other != axis]
    order.insert(place, axis)
    return w.transpose(layer(w.transpose(op.input, order)), graph.inverse_permutation(order))


def _layer_norm(w: Writer, op: graph.LayerNormOp, *weights: str) -> str:
    dtype, length = op.spec.dtype, op.spec.shape[op.axis]
    if not weights and is_open([length]):
        weights = (w.node("Expand", w.constant(1, dtype), w.vector([length])),)
    parameters = weights or (w.constant(np.ones(length), dtype),)

    def norm(x: str) -> str:
        return w.node("LayerNormalization", x, *parameters, epsilon=op.epsilon)

    return _moving_axis(w, op, op.axis, op.spec.rank - 1, norm)


def _dot(w: Writer, op: graph.DotOp) -> str:
    def operand(x: SSAValue, is_swapped: bool) -> str:
        *batch, row, column = range(graph.spec_of(x).rank)
        return w.transpose(x, [*batch, column, row]) if is_swapped else w.names[x]

    lhs, rhs = operand(op.lhs, op.transpose_lhs), operand(op.rhs, op.transpose_rhs)
    kind, *rest = ("MatMulInteger", *_unsigned(w, rhs)) if op.integer else ("MatMul", rhs)
    if not (batch := op.batch_shape) or len(op.lhs_shape) == len(op.rhs_shape):
        return w.node(kind, lhs, *rest)
    rows = w.reshape(lhs, [*batch, math.prod(op.lhs_shape[len(batch) : -1]), op.lhs_shape[-1]])
    return w.reshape(w.node(kind, rows, *rest), op.spec.shape)


def _unsigned(w: Writer, weights: SSAValue | str) -> tuple[str, str, str]:
    """With both zero points. Under AVX2, onnxruntime's products with signed bytes saturate."""
    shifted = w.node("Add", w.cast(weights, DType.INT32), w.constant(128, DType.INT32))
    return w.cast(shifted, DType.UINT8), w.constant(0, DType.UINT8), w.constant(128, DType.UINT8)


def _windowed(
    w: Writer, op: graph.WindowOp, fill: float, kind: str, *rest: Any, **more: Any
) -> str:
    pads = [pair[end] for end in (0, 1) for pair in op.padding]
    settings = {"strides": op.strides, "dilations": op.dilations, "kernel_shape": op.window_shape}
    # onnxruntime refuses a pool whose window may hold nothing but padding.
    is_wide = isinstance(op, graph.PoolOp) and not is_open(pads) and max(pads) >= min(op.window)

    def layer(x: str) -> str:
        if not (is_open(pads) or is_wide):
            return w.node(kind, x, *rest, pads=pads, **settings, **more)
        value, axes = w.constant(fill, graph.dtype_of(op.input)), range(2, op.spec.rank)
        padded = w.node("Pad", x, w.vector(pads), value, w.vector(axes))
        return w.node(kind, padded, *rest, **settings, **more)

    return _moving_axis(w, op, op.channel_axis, 1, layer)


def _convolution(w: Writer, op: graph.ConvOp | graph.ConvTransposeOp, *bias: str) -> str:
    if isinstance(op, graph.ConvTransposeOp):
        return _windowed(w, op, 0, "ConvTranspose", op.weights, *bias, group=op.groups)
    if op.integer:
        return _windowed(w, op, 0, "ConvInteger", *_unsigned(w, op.weights), group=op.groups)
    return _windowed(w, op, 0, "Conv", op.weights, *bias, group=op.groups)


def _pool(w: Writer, op: graph.PoolOp) -> str | None:
    dtype = op.spec.dtype
    if op.kind == "max" and (dtype.is_float or dtype in (DType.INT8, DType.UINT8)):
        return _windowed(w, op, dtype.lowest, "MaxPool")
    if not dtype.is_float:
        return None
    return w.node("Mul", average_pool(w, op), w.constant(math.prod(op.window), dtype))


def average_pool(w: Writer, op: graph.PoolOp) -> str:
    return _windowed(w, op, 0, "AveragePool", count_include_pad=1)
