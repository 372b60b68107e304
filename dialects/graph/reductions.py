"""Ops that combine the elements along some axes."""

from typing import Any, Literal

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, TensorSpec
from ...support.sizes import highest
from ..definition import op_definition, operand_field, require, setting_field
from ..types import spec_of
from .base import Axes, GraphOp, require_axes, without_axes

Combiner = Literal["add", "mul", "max", "min"]

UFUNCS: dict[Combiner, Any] = {
    "add": np.add,
    "mul": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
}


def neutral_element(kind: Combiner, dtype: DType) -> float:
    return {"add": 0, "mul": 1, "max": dtype.lowest, "min": dtype.highest}[kind]


def require_combinable(kind: Combiner, dtype: DType) -> None:
    require(dtype is not DType.BOOL or kind in ("max", "min"), f"cannot {kind} booleans")


def _accumulator(x: Array) -> np.dtype[Any]:
    # NumPy adds along an outer axis one element at a time, which is too inexact for a reference.
    return np.dtype(np.float64) if x.dtype.kind == "f" else x.dtype


@op_definition
class ReduceOp(GraphOp):
    """Combines the elements along `axes`, and drops those axes."""

    name = "graph.reduce"
    input: SSAValue = operand_field()
    kind: Combiner = setting_field(leading=True)
    axes: Axes = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_axes(self.axes, spec.rank)
        require_combinable(self.kind, spec.dtype)
        return spec.with_shape(without_axes(spec.shape, self.axes))

    def compute(self, x: Array) -> Array:
        initial = neutral_element(self.kind, self.spec.dtype)
        return UFUNCS[self.kind].reduce(x, self.axes, _accumulator(x), initial=initial)


@op_definition
class ArgReduceOp(GraphOp):
    """The position along `axis` of the first extreme element, or of the first NaN."""

    name = "graph.arg_reduce"
    input: SSAValue = operand_field()
    kind: Literal["max", "min"] = setting_field(leading=True)
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_axes([self.axis], spec.rank)
        result = TensorSpec(without_axes(spec.shape, [self.axis]), DType.INT64)
        has_elements = highest(result.size) == 0 or spec.shape[self.axis]
        require(has_elements, "an empty axis has no extreme element")
        return result

    def compute(self, x: Array) -> Array:
        if not x.size:  # NumPy refuses an empty axis even if no row has it
            return np.empty(without_axes(x.shape, [self.axis]), np.int64)
        return x.argmax(self.axis) if self.kind == "max" else x.argmin(self.axis)


@op_definition
class ScanOp(GraphOp):
    """Combines each element with all before it along `axis`."""

    name = "graph.scan"
    input: SSAValue = operand_field()
    kind: Combiner = setting_field(leading=True)
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_axes([self.axis], spec.rank)
        require_combinable(self.kind, spec.dtype)
        return spec

    def compute(self, x: Array) -> Array:
        return UFUNCS[self.kind].accumulate(x, self.axis, _accumulator(x))
