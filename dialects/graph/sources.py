"""Ops with no operands."""

import math
from typing import Self

import numpy as np
from xdsl.ir import Operation
from xdsl.irdl import irdl_op_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.sizes import Size
from ..definition import op_definition, require, setting_field
from ..types import dtype_of, shape_of, tensor_type
from .arrays import ArrayValueAttr, FrozenArray, parse_array, print_array
from .base import GraphOp, require_axes


@irdl_op_definition
class ConstantOp(GraphOp):
    """A tensor that is known at compile time."""

    name = "graph.constant"
    value = prop_def(ArrayValueAttr)

    def __init__(self, value: Array | FrozenArray) -> None:
        frozen = value if isinstance(value, FrozenArray) else FrozenArray(value)
        Operation.__init__(
            self,
            result_types=[tensor_type(frozen.spec)],
            properties={"value": ArrayValueAttr(frozen)},
        )

    @property
    def array(self) -> Array:
        return self.value.data.array

    @property
    def is_splat(self) -> bool:
        return self.value.data.is_splat

    def infer(self) -> TensorSpec:
        return self.value.data.spec

    def compute(self) -> Array:
        return self.array

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_array(printer, self.value.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(parse_array(parser))


@op_definition
class SizesOp(GraphOp):
    """A few integers that depend only on open sizes, as a tensor's shape does."""

    name = "graph.sizes"
    elements: tuple[Size, ...] = setting_field(leading=True, holds_sizes=True)
    shape: Shape = setting_field(from_type=shape_of)
    dtype: DType = setting_field(from_type=dtype_of)

    def infer(self) -> TensorSpec:
        require(self.dtype in (DType.INT32, DType.INT64), "sizes should be i32 or i64")
        count = int(math.prod(self.shape))
        require(len(self.elements) == count, f"there should be {count} elements")
        return TensorSpec(self.shape, self.dtype)

    def compute(self) -> Array:
        return np.array(self.elements, np.int64).reshape(self.shape)


@op_definition
class IotaOp(GraphOp):
    """Each element is its own position along `axis`."""

    name = "graph.iota"
    shape: Shape = setting_field(from_type=shape_of)
    dtype: DType = setting_field(from_type=dtype_of)
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        require_axes([self.axis], len(self.shape))
        require(self.dtype is not DType.BOOL, "positions should be numbers")
        return TensorSpec(self.shape, self.dtype)

    def compute(self) -> Array:
        positions = np.arange(self.shape[self.axis]).astype(self.dtype.numpy)
        trailing = (1,) * (len(self.shape) - self.axis - 1)
        return np.broadcast_to(positions.reshape(-1, *trailing), self.shape)
