"""Ops that rearrange elements."""

import math
from collections.abc import Sequence
from typing import ClassVar, Literal

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, Shape, TensorSpec
from ...support.sizes import Dim, Span, highest
from ..definition import (
    op_definition,
    op_fields,
    operand_field,
    operands_field,
    require,
    setting_field,
)
from ..types import shape_of, spec_of
from .base import (
    Axes,
    GraphOp,
    Padding,
    is_padded,
    only_adds,
    require_axes,
    require_same_dtype,
    without_axes,
)


@op_fields
class ViewOp(GraphOp):
    """Each element of the result is an element of `input`, at a position that is fixed."""

    MOVES_DATA: ClassVar[bool] = True
    input: SSAValue = operand_field()


@op_definition
class ReshapeOp(ViewOp):
    """The same elements in row-major order, under another shape."""

    name = "graph.reshape"
    shape: Shape = setting_field(from_type=shape_of)

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require(
            math.prod(self.shape) == spec.size,
            f"the {spec.size} elements of {list(spec.shape)} do not fill {list(self.shape)}",
        )
        return spec.with_shape(self.shape)

    def compute(self, x: Array) -> Array:
        return x.reshape(self.shape)


@op_definition
class TransposeOp(ViewOp):
    """Axis `i` of the result is axis `permutation[i]` of the input."""

    name = "graph.transpose"
    permutation: Axes = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require(
            sorted(self.permutation) == list(range(spec.rank)),
            f"{list(self.permutation)} is not a permutation of {spec.rank} axes",
        )
        return spec.with_shape([spec.shape[axis] for axis in self.permutation])

    def compute(self, x: Array) -> Array:
        return x.transpose(self.permutation)


@op_definition
class BroadcastOp(ViewOp):
    """Repeats the input along new axes. `axes` says where the input's own axes go."""

    name = "graph.broadcast"
    shape: Shape = setting_field(from_type=shape_of)
    axes: Axes = setting_field(default=())

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_axes(self.axes, len(self.shape))
        require(
            spec.shape == tuple(self.shape[axis] for axis in self.axes),
            f"axes {list(self.axes)} of {list(self.shape)} do not match {list(spec.shape)}",
        )
        return spec.with_shape(self.shape)

    def compute(self, x: Array) -> Array:
        new_axes = [axis for axis in range(len(self.shape)) if axis not in self.axes]
        shape = [1 if isinstance(size, Dim) else size for size in self.shape]  # see `constant_of`
        return np.broadcast_to(np.expand_dims(x, new_axes), shape)


def _unit_steps(op: "SliceOp") -> Shape:
    return (1,) * len(op.shape)


@op_definition
class SliceOp(ViewOp):
    """On each axis, the elements from `starts` on, `steps` apart, as many as the result has."""

    name = "graph.slice"
    shape: Shape = setting_field(from_type=shape_of)
    starts: Shape = setting_field(holds_sizes=True)
    steps: Shape = setting_field(default_factory=_unit_steps)

    @property
    def spans(self) -> list[Span]:
        """The positions taken, on each axis."""
        return list(map(Span, self.starts, self.shape, self.steps))

    @property
    def ranges(self) -> list[range]:
        """The same, where no size is open."""
        return [span.as_range() for span in self.spans]

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        ranks = {len(self.shape), len(self.starts), len(self.steps), spec.rank}
        require(len(ranks) == 1, f"the result, starts and steps should have {spec.rank} axes")
        require(all(step > 0 for step in self.steps), "steps should be positive")
        for axis, (taken, size) in enumerate(zip(self.spans, spec.shape)):
            inside = highest(taken.count) <= 0 or taken.is_within(size)
            require(inside, f"the slice leaves axis {axis}, which has {size} elements")
        return spec.with_shape(self.shape)

    def compute(self, x: Array) -> Array:
        return x[tuple(slice(taken.start, taken.stop, taken.step) for taken in self.ranges)]


@op_definition
class DeinterleaveOp(ViewOp):
    """Along the last axis, the first or the second `member` of each pair of neighbours.

    Unlike a slice, it can be part of a dot's epilogue.
    """

    name = "graph.deinterleave"
    member: Literal[0, 1] = setting_field()

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require(spec.rank and spec.shape[-1] % 2 == 0, "the last axis should have an even size")
        return spec.with_shape((*spec.shape[:-1], spec.shape[-1] // 2))

    def compute(self, x: Array) -> Array:
        return x[..., self.member :: 2]


@op_definition
class ReverseOp(ViewOp):
    """Reverses the order of elements along `axes`."""

    name = "graph.reverse"
    axes: Axes = setting_field()

    def infer(self) -> TensorSpec:
        require_axes(self.axes, spec_of(self.input).rank)
        return spec_of(self.input)

    def compute(self, x: Array) -> Array:
        return np.flip(x, self.axes)


@op_definition
class WindowsOp(ViewOp):
    """Splits `axis` in two: windows that start `stride` apart, and `size` elements of each."""

    name = "graph.windows"
    axis: int = setting_field()
    size: int = setting_field()
    stride: int = setting_field(default=1)
    dilation: int = setting_field(default=1)

    @property
    def reach(self) -> int:
        return (self.size - 1) * self.dilation + 1

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_axes([self.axis], spec.rank)
        require(min(self.size, self.stride, self.dilation) > 0, "the sizes should be positive")
        shape = list(spec.shape)
        require(self.reach <= shape[self.axis], "the window does not fit")
        shape[self.axis : self.axis + 1] = (
            (shape[self.axis] - self.reach) // self.stride + 1,
            self.size,
        )
        return spec.with_shape(shape)

    def compute(self, x: Array) -> Array:
        starts = np.arange(self.spec.shape[self.axis]) * self.stride
        return x.take(starts[:, None] + np.arange(self.size) * self.dilation, self.axis)


PadMode = Literal["constant", "edge", "reflect", "wrap"]


@op_definition
class PadOp(GraphOp):
    """Adds elements at both ends of each axis: the scalar `value`, or copies as `mode` says."""

    name = "graph.pad"
    MOVES_DATA = True
    input: SSAValue = operand_field()
    value: SSAValue = operand_field()
    widths: Padding = setting_field(holds_sizes=True)
    mode: PadMode = setting_field(default="constant")

    @property
    def padded_axes(self) -> Axes:
        return tuple(axis for axis, width in enumerate(self.widths) if is_padded(width))

    def infer(self) -> TensorSpec:
        spec = spec_of(self.input)
        require_same_dtype(self.input, self.value)
        require(shape_of(self.value) == (), "the value should be a scalar")
        require(len(self.widths) == spec.rank, f"there should be widths for {spec.rank} axes")
        require(only_adds(self.widths), "widths should not be negative")
        require(
            self.mode == "constant" or all(spec.shape[axis] > 0 for axis in self.padded_axes),
            f"an empty axis cannot be padded in mode {self.mode}",
        )
        return spec.with_shape([size + sum(width) for size, width in zip(spec.shape, self.widths)])

    def compute(self, x: Array, value: Array) -> Array:
        if not self.padded_axes:
            return x
        if self.mode != "constant":
            return np.pad(x, self.widths, self.mode)
        result = np.full(self.spec.shape, value)
        result[tuple(slice(low, low + n) for (low, _), n in zip(self.widths, x.shape))] = x
        return result


@op_definition
class ConcatOp(GraphOp):
    """Joins the inputs along `axis`."""

    name = "graph.concat"
    MOVES_DATA = True
    inputs: Sequence[SSAValue] = operands_field()
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        return concatenated(self.inputs, self.axis)

    def compute(self, *inputs: Array) -> Array:
        return np.concatenate(inputs, self.axis)


def concatenated(inputs: Sequence[SSAValue], axis: int) -> TensorSpec:
    require(inputs, "there should be at least one input")
    shapes = [shape_of(value) for value in inputs]
    for shape in shapes:
        require_axes([axis], len(shape))
    first, *others = (without_axes(shape, [axis]) for shape in shapes)
    require(
        all(other == first for other in others),
        f"shapes {[list(shape) for shape in shapes]} should differ only on axis {axis}",
    )
    joined = list(shapes[0])
    joined[axis] = sum(shape[axis] for shape in shapes)
    return TensorSpec(tuple(joined), require_same_dtype(*inputs))
