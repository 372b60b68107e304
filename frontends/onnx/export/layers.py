"""Dots, convolutions, pools and layer norms as ONNX nodes, which take in their biases."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from ....dialects import graph
from ....dialects.graph.arrays import along_axis
from ....support.dtypes import Array, DType
from ....support.sizes import is_open
from .writer import Writer


def convert_layer(w: Writer, op: Operation) -> str | None:
    match op:
        case graph.DotOp(widens=False):
            return _dot(w, op)
        case graph.ConvOp(widens=False):
            return _convolution(w, op)
        case graph.PoolOp() if not is_open(op.window):
            return _pool(w, op)
        case graph.LayerNormOp():
            return _layer_norm(w, op)
        case graph.AddOp():
            return _with_bias(w, op)
        case _:
            return None


def _with_bias(w: Writer, op: graph.AddOp) -> str | None:
    layer = op.lhs.owner if op.lhs.has_one_use() else None
    if isinstance(layer, graph.ConvOp) and not (layer.integer or layer.widens):
        bias = _along(op.rhs, layer.channel_axis)
        return None if bias is None else _convolution(w, layer, w.constant(bias, op.spec.dtype))
    if isinstance(layer, graph.MulOp) and isinstance(norm := layer.lhs.owner, graph.LayerNormOp):
        scale, bias = (_along(x, norm.axis) for x in (layer.rhs, op.rhs))
        if layer.lhs.has_one_use() and scale is not None and bias is not None:
            return _layer_norm(w, norm, *(w.constant(x, op.spec.dtype) for x in (scale, bias)))
    return None


def _along(value: SSAValue, axis: int) -> Array | None:
    """A constant's values along `axis`, if it is the same along every other."""
    array, length = graph.constant_of(value), graph.shape_of(value)[axis]
    return None if array is None or is_open([length]) else along_axis(np.asarray(array), axis)


def _transposed(w: Writer, x: SSAValue | str, order: list[int]) -> str:
    if order == sorted(order):
        return x if isinstance(x, str) else w.names[x]
    return w.node("Transpose", x, perm=order)


def _moving_axis(w: Writer, op: Any, axis: int, place: int, layer: Callable[[str], str]) -> str:
    """Runs a layer that wants the input's `axis` at `place`."""
    order = [other for other in range(op.spec.rank) if other != axis]
    order.insert(place, axis)
    result = layer(_transposed(w, op.input, order))
    return _transposed(w, result, [order.index(n) for n in range(len(order))])


def _layer_norm(w: Writer, op: graph.LayerNormOp, *weights: str) -> str:
    ones = w.node("Expand", w.constant(1, op.spec.dtype), w.vector([op.spec.shape[op.axis]]))

    def norm(x: str) -> str:
        return w.node("LayerNormalization", x, *(weights or [ones]), epsilon=op.epsilon)

    return _moving_axis(w, op, op.axis, op.spec.rank - 1, norm)


def _dot(w: Writer, op: graph.DotOp) -> str:
    def operand(x: SSAValue, is_swapped: bool) -> str:
        array, rank = graph.constant_of(x), graph.spec_of(x).rank
        if is_swapped and array is not None and isinstance(x.owner, graph.ConstantOp):
            return w.constant(np.asarray(array).mT, graph.dtype_of(x))
        return _transposed(w, x, [*range(rank - 2), rank - 1, rank - 2] if is_swapped else [])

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


def _convolution(w: Writer, op: graph.ConvOp, *bias: str) -> str:
    if op.integer:
        return _windowed(w, op, 0, "ConvInteger", *_unsigned(w, op.weights), group=op.groups)
    return _windowed(w, op, 0, "Conv", op.weights, *bias, group=op.groups)


def _pool(w: Writer, op: graph.PoolOp) -> str | None:
    dtype = op.spec.dtype
    if op.kind == "max" and (dtype.is_float or dtype in (DType.INT8, DType.UINT8)):
        return _windowed(w, op, dtype.lowest, "MaxPool")
    if not dtype.is_float:
        return None
    mean = _windowed(w, op, 0, "AveragePool", count_include_pad=1)
    return w.node("Mul", mean, w.constant(math.prod(op.window), dtype))
