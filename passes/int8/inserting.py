"""The `quantize-int8` pass, and the pairs of ops that calibration inserts before it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.transforms.dead_code_elimination import region_dce

from ...dialects import graph
from ...support.dtypes import Array, DType
from ...support.sizes import highest
from ..driver import LossyPass
from ..matching import builder_at, producer
from ..selection import Selection

DEFAULT_KINDS = "conv", "dot"
SMALLEST_SCALE = float(np.finfo(np.float32).tiny)

Range = tuple[float, float]


@dataclass(frozen=True)
class QuantizeInt8(LossyPass):
    """Rounds the weights of dots and convolutions to int8, with a scale for each output channel.

    A dot whose input is not quantised yet gets a scale and a zero point for each row, at run time.
    It takes the kinds in `ops`, which may include `gather`, but not the nodes in `keep`.
    """

    name = "quantize-int8"
    ops: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for layer in chosen_layers(op, Selection.of(self.ops or DEFAULT_KINDS, self.keep)):
            quantize_layer(layer)
        region_dce(op.body)


def chosen_layers(module: ModuleOp, selection: Selection) -> list[graph.GraphOp]:
    """The selected float32 ops, except products and gathers without finite, constant weights."""

    def can_be_quantized(op: graph.GraphOp) -> bool:
        if (position := _weights_position(op)) is None:
            return not isinstance(op, graph.ConstantOp)
        weights = producer(op.operands[position], graph.ConstantOp)
        is_batched = isinstance(op, graph.DotOp) and bool(op.batch_shape)
        return weights is not None and not is_batched and bool(np.isfinite(weights.array).all())

    ops = (op for op in module.walk() if isinstance(op, graph.GraphOp) and selection.includes(op))
    floats = (op for op in ops if op.spec.dtype is DType.FLOAT32)
    return [op for op in floats if _has_elements(op) and can_be_quantized(op)]


def _has_elements(op: graph.GraphOp) -> bool:
    return all(highest(graph.spec_of(x).size) for x in (op.result, *op.operands))


def activations(layer: graph.GraphOp) -> list[SSAValue]:
    return [
        x
        for x in dict.fromkeys(layer.operands)
        if graph.dtype_of(x) is DType.FLOAT32 and not graph.is_constant(x)
    ]


def channel_pieces(layer: graph.GraphOp) -> list[SSAValue]:
    """The tensors that a plain convolution's input is joined from. Each may have its own scale."""
    if not isinstance(layer, graph.ConvOp) or layer.groups > 1:
        return []
    concat = producer(layer.input, graph.ConcatOp)
    return list(concat.inputs) if concat and concat.axis == layer.channel_axis else []


def insert_pair(value: SSAValue, limits: Range, is_reader: Callable[[Operation], bool]) -> None:
    """Those readers get the value through unsigned bytes that cover the `limits`."""
    owner, uses = value.owner, [use for use in value.uses if is_reader(use.operation)]
    is_op = isinstance(owner, Operation)
    point = InsertPoint.after(owner) if is_op else InsertPoint.at_start(owner)
    b, (low, high) = builder_at(point, owner if is_op else None), limits
    step = (high - low) / 255 if (high - low) / 255 >= SMALLEST_SCALE else 1
    scale, zero = b.constant(step, DType.FLOAT32), b.constant(round(-low / step), DType.UINT8)
    rounded = _through_codes(b.tensor(value), scale, zero)
    for use in uses:
        use.operation.operands[use.index] = rounded.value


def quantize_layer(layer: graph.GraphOp) -> None:
    """Depthwise weights are few and sensitive, and so stay in float32."""
    position = _weights_position(layer)
    if position is None or (isinstance(layer, graph.ConvOp) and layer.is_depthwise):
        return
    b = builder_at(InsertPoint.before(layer), layer)
    weights, axis = np.asarray(graph.constant_of(layer.operands[position])), 0
    if isinstance(layer, graph.DotOp):
        axis = int(not layer.transpose_rhs)
        if producer(layer.lhs, graph.DequantizeOp) is None:
            layer.operands[0] = _by_rows(b.tensor(layer.lhs), -1 - layer.transpose_lhs).value
    elif isinstance(layer, graph.ConvOp) and (joined := _joined_codes(b, layer)):
        layer.operands[0] = joined[0].value
        weights = weights * joined[1].reshape(-1, *(1,) * (weights.ndim - 2))
    layer.operands[position] = _by_channels(b, weights, axis).value


def _weights_position(op: graph.GraphOp) -> int | None:
    is_product = isinstance(op, graph.DotOp | graph.ConvOp)
    return 1 if is_product else 0 if isinstance(op, graph.GatherOp) else None


def _through_codes(x: graph.Tensor, scale: graph.Tensor, zero: graph.Tensor) -> graph.Tensor:
    return x.scaled(graph.QuantizeOp, scale, zero).scaled(graph.DequantizeOp, scale, zero)


def _by_rows(x: graph.Tensor, axis: int) -> graph.Tensor:
    """An outlier then coarsens only its own row."""
    low, high = (x.reduce(kind, [axis % x.rank], keep_axes=True) for kind in ("min", "max"))
    low = low.minimum(0)
    scale = ((high.maximum(0) - low) * (1 / 255)).maximum(SMALLEST_SCALE)
    zero = (-low).scaled(graph.QuantizeOp, scale, x.builder.constant(0, DType.UINT8))
    return _through_codes(x, scale, zero)


def _by_channels(b: graph.GraphBuilder, weights: Array, axis: int) -> graph.Tensor:
    others = tuple(other for other in range(weights.ndim) if other != axis)
    scale = np.maximum(np.abs(weights).max(others, keepdims=True) / 127, SMALLEST_SCALE)
    codes, zero = b.constant(np.rint(weights / scale), DType.INT8), b.constant(0, DType.INT8)
    return codes.scaled(graph.DequantizeOp, b.constant(scale, DType.FLOAT32), zero)


def _joined_codes(b: graph.GraphBuilder, conv: graph.ConvOp) -> tuple[graph.Tensor, Array] | None:
    """If its pieces share a zero point: their codes with a scale of 1, and each channel's own."""
    pieces = [producer(piece, graph.DequantizeOp) for piece in channel_pieces(conv)]
    found = [
        op for op in pieces if op and graph.splat_of(op.scale) and graph.splat_of(op.zero) == 0
    ]
    if not found or len(found) < len(pieces) or len({graph.dtype_of(op.zero) for op in found}) > 1:
        return None
    codes = b.concat([b.tensor(op.input) for op in found], conv.channel_axis)
    sizes = [op.spec.shape[conv.channel_axis] for op in found]
    scales = np.repeat([graph.splat_of(op.scale) or 0 for op in found], sizes).astype(np.float32)
    one, zero = b.constant(1, DType.FLOAT32), b.constant(0, codes.dtype)
    return codes.scaled(graph.DequantizeOp, one, zero), scales
