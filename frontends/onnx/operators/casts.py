"""Conversions between element types."""

from ....dialects import graph
from ....dialects.graph import Tensor
from ....support.dtypes import DType
from ..node import Node, converts
from ..reading import dtype_from_onnx


@converts("Cast", "CastLike")
def cast(node: Node) -> Tensor:
    dtype = dtype_from_onnx(node.required("to")) if node.op_type == "Cast" else node[1].dtype
    node.ignore("saturate", "round_mode")  # they apply to 8-bit floats alone
    if dtype is DType.FLOAT8_E8M0FNU:
        return _power_of_two(node, node[0].cast(DType.FLOAT32))
    x = saturated(node, node[0], dtype)
    if x.dtype.is_float and dtype.is_integer and dtype.is_storage:
        # ONNX leaves values out of range undefined. Its reference, with ml_dtypes 0.7, gives 0.
        x = x.cast(DType.FLOAT32).apply(graph.RoundOp)  # unlike for wider integers
        x = ((x >= dtype.lowest) & (x <= dtype.highest)).select(x, 0)
    return x.apply(graph.CastOp, dtype)


@converts("BitCast")
def bit_cast(node: Node) -> Tensor:
    return node[0].bitcast(dtype_from_onnx(node.required("to")))


def saturated(node: Node, x: Tensor, dtype: DType) -> Tensor:
    """Limits `x` to what an 8-bit float holds, unless the node asks for an overflow."""
    if not (dtype.is_float and dtype.is_storage and node.flag("saturate", True)):
        return x
    return x.cast(DType.FLOAT32).clamp(-dtype.limits.largest, dtype.limits.largest)


def _power_of_two(node: Node, x: Tensor) -> Tensor:
    """Rounds by adding to the mantissa, which carries into the exponent."""
    mode = node.choice("round_mode", "up", "nearest", "down")
    bits = abs(x).bitcast(DType.UINT32)
    carry = {"up": (1 << 23) - 1, "nearest": 1 << 22, "down": 0}[mode]
    exponent = (bits + carry >> 23).minimum(254 if node.flag("saturate", True) else 255)
    # Below the normal numbers, the only step is at the mantissa's top bit.
    lowest_above = {"up": 1 << 22, "nearest": (3 << 21) - 1, "down": (1 << 23) - 1}[mode]
    exponent = (bits < 1 << 23).select((bits > lowest_above).cast(DType.UINT32), exponent)
    exponent = (bits >> 23).compare("eq", 255).select(255, exponent)
    return exponent.cast(DType.UINT8).bitcast(DType.FLOAT8_E8M0FNU)
