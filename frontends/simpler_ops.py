"""Spelling the ops that another format lacks with those that it has, before a graph is written."""

import math
from collections.abc import Callable

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import region_dce

from ..dialects import graph
from ..dialects.graph import Tensor
from ..support.dtypes import DType
from ..support.sizes import Span


def spell_out(function: FuncOp, is_native: Callable[[graph.GraphOp], bool]) -> None:
    """An op that has no simpler spelling stays, for the writer to take or to refuse."""
    pending = list(function.walk())
    while pending:
        if not isinstance(op := pending.pop(), graph.GraphOp) or is_native(op):
            continue
        builder = Builder(InsertPoint.before(op), operation_insertion_handler=[pending.append])
        if spelled := _spelled(graph.GraphBuilder(builder), op):
            Rewriter.replace_op(op, [], [spelled.value])
    region_dce(function.body)


def _spelled(b: graph.GraphBuilder, op: graph.GraphOp) -> Tensor | None:
    x = list(map(b.tensor, op.operands))
    match op:
        case graph.CompositeOp():
            return b.decompose(op)
        case graph.IdentityOp() | graph.RangedMaskOp():
            return x[0]
        case graph.Expm1Op() | graph.Log1pOp():
            return _near_zero(x[0].widened(), isinstance(op, graph.Expm1Op)).cast(op.spec.dtype)
        case graph.BitcastOp(dtype=DType.INT32) if x[0].dtype is DType.FLOAT32:
            return _bits_of(x[0])
        case graph.BitcastOp(dtype=DType.FLOAT32) if x[0].dtype is DType.INT32:
            return _from_bits(x[0])
        case graph.BitcastOp() if op.dtype.is_integer and not x[0].dtype.is_float:
            return x[0].cast(op.dtype)
        case graph.ReluOp():
            return x[0].maximum(0)
        case graph.QuantizeOp():
            dtype = op.spec.dtype
            codes = (x[0] / x[1]).apply(graph.RoundOp) + x[2].cast(DType.FLOAT32)
            inside = (codes > dtype.lowest).select(codes, dtype.lowest)  # also for a NaN
            return inside.minimum(dtype.highest).cast(dtype)
        case graph.DequantizeOp():
            return (x[0].cast(DType.FLOAT32) - x[2].cast(DType.FLOAT32)) * x[1]
        case graph.UnpackOp() if all(map(graph.is_constant, op.operands)):
            return b.constant(op.evaluate(*(np.asarray(each.array) for each in x)))
        case graph.AppendOp():
            return b.concat(x, op.axis).move_axis(op.axis, 0)
        case graph.DeinterleaveOp():
            return x[0].slice([*x[0].spans[:-1], Span(op.member, op.spec.shape[-1], 2)])
        case graph.WindowsOp():
            starts = b.iota([op.spec.shape[op.axis], op.size], 0) * op.stride
            return x[0].gather(starts + np.arange(op.size) * op.dilation, axis=op.axis)
        case graph.PadOp(mode="edge" | "reflect" | "wrap" as mode):
            padded = x[0]
            for axis in op.padded_axes:
                positions = np.pad(np.arange(padded.shape[axis]), op.widths[axis], mode)
                padded = padded.gather(b.constant(positions), axis=axis)
            return padded
        case graph.ArgReduceOp():
            extreme = x[0].reduce(op.kind, [op.axis], keep_axes=True)
            places, length = b.iota(x[0].shape, op.axis), x[0].shape[op.axis]
            found = x[0].compare("eq", extreme).select(places + length, 2 * length)
            # A NaN comes first, even where a consumer's own minimum passes over it.
            first = x[0].compare("ne", x[0]).select(places, found).reduce("min", [op.axis])
            return (first < length).select(first, first - length)
        case _:
            return None


def _near_zero(x: Tensor, is_expm1: bool) -> Tensor:
    """Kahan's way: the ratio of `u - 1` to `log(u)` cancels what rounding has done to `u`."""
    rounded = x.apply(graph.ExpOp) if is_expm1 else x + 1
    pair = rounded - 1, rounded.apply(graph.LogOp)
    plain, seen = pair if is_expm1 else reversed(pair)
    corrected = rounded.compare("eq", 1).select(x, plain * (x / seen))
    return (abs(x) < 0.5).select(corrected, plain)


def _bits_of(x: Tensor) -> Tensor:
    """Of a float32, by arithmetic that float64 does exactly."""
    wide = x.cast(DType.FLOAT64)
    size = abs(wide).minimum(2.0**128)  # an infinity has the bits that this would have
    logarithm = size.apply(graph.LogOp) / math.log(2) + 1e-9  # less than a step below a power of 2
    exponent = logarithm.apply(graph.FloorOp).maximum(-126)
    bits = (exponent + 126) * 2**23 + size * _power_of_two(23 - exponent)
    is_negative = (wide < 0) | (1 / wide < 0)
    signed = is_negative.select(bits - 2**31, bits)
    return x.compare("eq", x).select(signed, 0x7FC00000).cast(DType.INT32)


def _from_bits(bits: Tensor) -> Tensor:
    exponent, fraction = (x.cast(DType.FLOAT64) for x in (bits >> 23 & 255, bits & 2**23 - 1))
    size = (fraction + exponent.minimum(1) * 2**23) * _power_of_two(exponent.maximum(1) - 150)
    size = (size <= 2.0**128).select(size, math.nan)
    return (bits < 0).select(-size, size).cast(DType.FLOAT32)


def _power_of_two(exponent: Tensor) -> Tensor:
    return exponent.builder.constant(2, exponent.dtype) ** exponent
