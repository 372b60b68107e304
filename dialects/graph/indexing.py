"""Ops that choose elements by positions which are themselves data."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.errors import InputError
from ...support.sizes import highest
from ..definition import (
    op_definition,
    op_fields,
    operand_field,
    operands_field,
    require,
    setting_field,
)
from ..locations import describe
from ..types import dtype_of, shape_of, spec_of
from .base import GraphOp, require_axes, require_same_dtype
from .reductions import UFUNCS, require_combinable


@op_fields
class IndexedOp(GraphOp):
    """It has one tensor of indices for each axis of `input` from `axis` on."""

    input: SSAValue = operand_field()
    axis: int = setting_field(default=0, kw_only=True)

    @property
    def index_operands(self) -> Sequence[SSAValue]:
        raise NotImplementedError

    @property
    def indexed_sizes(self) -> Shape:
        return shape_of(self.input)[self.axis : self.axis + len(self.index_operands)]

    @property
    def trailing_shape(self) -> Shape:
        """The shape of what one set of indices picks."""
        return shape_of(self.input)[self.axis + len(self.index_operands) :]

    @property
    def fault(self) -> str:
        """What to tell the user about an index outside its axis."""
        sizes = " × ".join(map(str, self.indexed_sizes))
        return f"{describe(self)} got an index outside the {sizes} entries that it can reach"

    def index_shape(self) -> Shape:
        indices = self.index_operands
        require_axes(range(self.axis, self.axis + len(indices)), spec_of(self.input).rank)
        shapes = [shape_of(index) for index in indices]
        is_uniform = shapes and all(shape == shapes[0] for shape in shapes)
        require(is_uniform, "there should be indices, all of one shape")
        require(all(dtype_of(i).is_integer for i in indices), "indices should be integers")
        return shapes[0]

    def check_range(self, indices: Sequence[Array]) -> None:
        for index, size in zip(indices, self.indexed_sizes):
            if index.size and not -size <= int(index.min()) <= int(index.max()) < size:
                raise InputError(self.fault)


@op_definition
class GatherOp(IndexedOp):
    """`input[..., i, j, ...]` as in NumPy: one tensor of indices for each axis from `axis` on.

    Negative indices count from the end. An index outside its axis is an error.
    """

    name = "graph.gather"
    MOVES_DATA = True
    indices: Sequence[SSAValue] = operands_field()

    @property
    def index_operands(self) -> Sequence[SSAValue]:
        return self.indices

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        result = spec.with_shape(spec.shape[: self.axis] + self.index_shape() + self.trailing_shape)
        has_elements = highest(spec.size) > 0 or result.size == 0
        require(has_elements, "there is nothing to gather from an empty tensor")
        return result

    def compute(self, x: Array, *indices: Array) -> Array:
        self.check_range(indices)
        return x[(*(slice(None),) * self.axis, *_as_positions(indices))]


def _as_positions(indices: Sequence[Array]) -> list[Array]:
    """NumPy cannot index with integers of fewer than 8 bits."""
    return [index.astype(np.intp, copy=False) for index in indices]


ScatterKind = Literal["set", "add", "mul", "max", "min"]


@op_definition
class ScatterOp(IndexedOp):
    """`input`, with `updates` combined into it in order, where the indices say.

    The axes before `axis` are a batch, which the indices and the updates have too. Negative indices
    count from the end. An index outside its axis is an error.
    """

    name = "graph.scatter"
    updates: SSAValue = operand_field()
    indices: Sequence[SSAValue] = operands_field()
    kind: ScatterKind = setting_field(leading=True)

    @property
    def index_operands(self) -> Sequence[SSAValue]:
        return self.indices

    def infer(self) -> TensorSpec:
        spec, places = spec_of(self.input), self.index_shape()
        require_same_dtype(self.input, self.updates)
        if self.kind != "set":
            require_combinable(self.kind, spec.dtype)
        batch, expected = spec.shape[: self.axis], places + self.trailing_shape
        require(places[: self.axis] == batch, f"the indices should start with axes {list(batch)}")
        require(shape_of(self.updates) == expected, f"updates should have shape {list(expected)}")
        return spec

    def compute(self, x: Array, updates: Array, *indices: Array) -> Array:
        self.check_range(indices)
        batch = np.indices(indices[0].shape, sparse=True)[: self.axis]
        result, at = x.copy(), (*batch, *_as_positions(indices))
        if self.kind == "set":
            result[at] = updates
        else:
            UFUNCS[self.kind].at(result, at, updates)
        return result


@op_definition
class SortOp(GraphOp):
    """The positions along `axis` that put each line in order. It is stable, and NaN is largest."""

    name = "graph.sort"
    input: SSAValue = operand_field()
    kind: Literal["ascending", "descending"] = setting_field(leading=True)
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        require_axes([self.axis], spec_of(self.input).rank)
        return TensorSpec(shape_of(self.input), DType.INT64)

    def compute(self, x: Array) -> Array:
        if self.kind == "ascending":
            return x.argsort(self.axis, stable=True)
        backwards = np.flip(x, self.axis).argsort(self.axis, stable=True)
        return x.shape[self.axis] - 1 - np.flip(backwards, self.axis)
