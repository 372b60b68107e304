"""Quantised tensors in ONNX's QDQ form, which runtimes turn into integer layers."""

import numpy as np
from xdsl.ir import Operation

from ....dialects import graph
from ....dialects.graph.arrays import along_axis, compact
from ....dialects.graph.packed import out_of_strips
from ....support.dtypes import Array, DType
from ....support.sizes import is_open
from .writer import Writer


def convert_quantized(w: Writer, op: Operation) -> str | None:
    if isinstance(op, graph.UnpackOp):
        return _blocks(w, op)
    if not isinstance(op, graph.ScaledOp) or (found := linear_parameters(op)) is None:
        return None
    axis, scale, zero = found
    kind = "QuantizeLinear" if isinstance(op, graph.QuantizeOp) else "DequantizeLinear"
    parameters = w.constant(scale, DType.FLOAT32), w.constant(zero, graph.dtype_of(op.zero))
    return w.node(kind, op.input, *parameters, **({"axis": axis} if scale.ndim else {}))


def linear_parameters(op: graph.ScaledOp) -> tuple[int, Array, Array] | None:
    """An axis with the scale and zero point, if they are constants that vary along no other."""
    scale, zero = graph.constant_of(op.scale), graph.constant_of(op.zero)
    if scale is None or zero is None or not scale.size or graph.dtype_of(op.zero).bits < 8:
        return None
    if compact(scale).size == compact(zero).size == 1:
        return 0, compact(scale).reshape(()), compact(zero).reshape(())
    for axis, size in enumerate(op.spec.shape):
        scales, zeros = along_axis(scale, axis), along_axis(zero, axis)
        if scales is not None and zeros is not None and not is_open([size]):
            return axis, scales, zeros
    return None


def _blocks(w: Writer, op: graph.UnpackOp) -> str | None:
    if not all(map(graph.is_constant, op.operands)):
        return None
    words, scales, *zeros = (np.asarray(graph.constant_of(x)) for x in op.operands)
    zero = zeros[0] if zeros else np.full(scales.shape, op.middle_code)
    dtype, columns = DType.UINT4 if op.bits == 4 else DType.UINT8, op.shape[1]
    parts = (op.codes(words), dtype), (scales, op.dtype), (zero, dtype)
    names = [w.constant(out_of_strips(array, columns), own) for array, own in parts]
    return w.node("DequantizeLinear", *names, axis=0, block_size=op.block)
