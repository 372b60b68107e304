"""Ops that slide a window over any number of spatial axes: convolutions and pools."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import TYPE_CHECKING, Literal

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.limits import MOST_TENSOR_BYTES
from ...support.sizes import Dim, lowest
from ..definition import (
    op_definition,
    op_fields,
    operand_field,
    require,
    setting_field,
)
from ..types import dtype_of, shape_of
from .base import (
    Axes,
    CompositeOp,
    GraphOp,
    Padding,
    only_adds,
    product_dtype,
    require_same_dtype,
    summable,
    without_axes,
)
from .reductions import UFUNCS, neutral_element, require_combinable

if TYPE_CHECKING:
    from .tensor import Tensor


def _ones(op: "WindowOp") -> Shape:
    return (1,) * (len(shape_of(op.operands[0])) - 2)


def _no_padding(op: "WindowOp") -> Padding:
    return ((0, 0),) * len(_ones(op))


@op_fields
class WindowOp(GraphOp):
    """Axis 0 is the batch, `channel_axis` is 1 or the last, and the others are spatial."""

    input: SSAValue = operand_field()
    strides: Shape = setting_field(default_factory=_ones, kw_only=True)
    dilations: Shape = setting_field(default_factory=_ones, kw_only=True)
    padding: Padding = setting_field(default_factory=_no_padding, kw_only=True, holds_sizes=True)
    channel_axis: int = setting_field(default=1, kw_only=True)

    @property
    def window_shape(self) -> Shape:
        raise NotImplementedError

    @property
    def spatial_axes(self) -> Axes:
        return without_axes(tuple(range(len(shape_of(self.input)))), [0, self.channel_axis])

    @property
    def image_shape(self) -> Shape:
        return without_axes(shape_of(self.input), [0, self.channel_axis])

    @property
    def channels(self) -> int:
        return shape_of(self.input)[self.channel_axis]

    @property
    def reach(self) -> Shape:
        """How many input positions a dilated window spans."""
        return tuple((size - 1) * gap + 1 for size, gap in zip(self.window_shape, self.dilations))

    @property
    def output_image_shape(self) -> Shape:
        return tuple(
            (size + sum(pad) - reach) // stride + 1
            for size, pad, reach, stride in zip(
                self.image_shape, self.padding, self.reach, self.strides
            )
        )

    def check_window(self) -> None:
        rank = len(shape_of(self.input))
        require(rank >= 3, "the input should have a batch, channels and a spatial axis")
        require(self.channel_axis in (1, rank - 1), f"channel_axis should be 1 or {rank - 1}")
        for name in ("window_shape", "strides", "dilations", "padding"):
            require(len(getattr(self, name)) == rank - 2, f"{name} should have {rank - 2} entries")
        sizes = self.window_shape + self.strides + self.dilations
        require(all(n > 0 for n in sizes), "the window, strides and dilations should be positive")
        padded = (size + sum(pad) for size, pad in zip(self.image_shape, self.padding))
        require(
            max(map(lowest, (math.prod(padded), *sizes))) <= MOST_TENSOR_BYTES,
            "the padded image, a stride or a dilation is over the limit for a tensor",
        )

    def output_spec(self, channels: int) -> TensorSpec:
        image = self.output_image_shape
        require(
            all(size > 0 for size in image),
            f"a window that spans {list(self.reach)} does not fit in {list(self.image_shape)}",
        )
        shape = [shape_of(self.input)[0], *image]
        shape.insert(self.channel_axis, channels)
        return TensorSpec(tuple(shape), dtype_of(self.input))

    def taps(self, x: Array, fill: float) -> Iterator[tuple[Shape, Array]]:
        """For each position in the window, the input that it meets, with channels last."""
        x = np.moveaxis(x, self.channel_axis, -1)
        x = np.pad(x, [(0, 0), *self.padding, (0, 0)], constant_values=np.array(fill, x.dtype))
        for tap in np.ndindex(self.window_shape):
            yield tap, x[self.strided_view(tap, self.output_image_shape)]

    def strided_view(self, tap: Shape, sizes: Shape) -> tuple[slice, ...]:
        return slice(None), *(
            slice(at * gap, at * gap + (size - 1) * stride + 1, stride)
            for at, gap, size, stride in zip(tap, self.dilations, sizes, self.strides)
        )


def _require_no_cropping(op: WindowOp) -> None:
    require(only_adds(op.padding), "padding should not be negative")


def _mix_channels(x: Array, matrices: Array) -> Array:
    """Multiplies each group of the last axis by its own `[in, out]` matrix."""
    groups, inputs, outputs = matrices.shape
    rows = np.ascontiguousarray(x).reshape(math.prod(x.shape[:-1]), groups, inputs).swapaxes(0, 1)
    mixed = rows * matrices if inputs == 1 else rows @ np.ascontiguousarray(matrices)
    return mixed.swapaxes(0, 1).reshape(*x.shape[:-1], groups * outputs)


@op_definition
class ConvOp(WindowOp):
    """Correlates the zero-padded input with weights of shape `[out, in / groups, window...]`.

    With `integer`, a ui8 input and i8 weights give exact sums in i32. With `widens`, a half type
    gives f32.
    """

    name = "graph.conv"
    LATER_SETTINGS = ("widens",)
    weights: SSAValue = operand_field()
    groups: int = setting_field(default=1)
    integer: bool = setting_field(default=False)
    widens: bool = setting_field(default=False)

    @property
    def is_depthwise(self) -> bool:
        return self.groups > 1 and self.groups == self.channels

    @property
    def window_shape(self) -> Shape:
        return shape_of(self.weights)[2:]

    def infer(self) -> TensorSpec:
        self.check_window()
        _require_no_cropping(self)
        dtype = product_dtype(self.input, self.weights, self.integer, self.widens)
        outputs, inputs, *_ = shape_of(self.weights)
        require(
            self.groups > 0 and outputs % self.groups == 0,
            f"{outputs} output channels do not split into {self.groups} groups",
        )
        require(
            inputs * self.groups == self.channels,
            f"the weights take {inputs * self.groups} channels, but the input has {self.channels}",
        )
        return TensorSpec(self.output_spec(outputs).shape, dtype)

    def compute(self, x: Array, weights: Array) -> Array:
        x, weights = summable(x, self.integer), summable(weights, self.integer)
        grouped = weights.reshape(self.groups, len(weights) // self.groups, *weights.shape[1:])
        terms = (_mix_channels(seen, grouped[..., *tap].mT) for tap, seen in self.taps(x, 0))
        return np.moveaxis(reduce(np.add, terms), -1, self.channel_axis)


@op_definition
class ConvTransposeOp(WindowOp, CompositeOp):
    """Adds a copy of the weights, `[in, out / groups, window...]`, for each input element.

    The copies lie `strides` apart. `padding` crops the result, or extends it where negative.
    """

    name = "graph.conv_transpose"
    ROUNDS_ONCE = True
    weights: SSAValue = operand_field()
    groups: int = setting_field(default=1)

    @property
    def window_shape(self) -> Shape:
        return shape_of(self.weights)[2:]

    @property
    def output_image_shape(self) -> Shape:
        return tuple(size - sum(pad) for size, pad in zip(self.uncropped_shape, self.padding))

    @property
    def uncropped_shape(self) -> Shape:
        return tuple(
            (size - 1) * stride + reach
            for size, stride, reach in zip(self.image_shape, self.strides, self.reach)
        )

    def infer(self) -> TensorSpec:
        self.check_window()
        dtype = require_same_dtype(self.input, self.weights)
        require(dtype is not DType.BOOL, "the operands should be numbers")
        open_sizes = (size for size in self.image_shape if isinstance(size, Dim))
        require(all(size > 0 for size in open_sizes), "an open axis should not be empty")
        inputs, outputs, *_ = shape_of(self.weights)
        require(
            self.groups > 0 and inputs % self.groups == 0,
            f"{inputs} input channels do not split into {self.groups} groups",
        )
        require(
            inputs == self.channels,
            f"the weights take {inputs} channels, but the input has {self.channels}",
        )
        return self.output_spec(outputs * self.groups)

    def compute(self, x: Array, weights: Array) -> Array:
        x = np.moveaxis(x, self.channel_axis, -1)
        grouped = weights.reshape(self.groups, len(weights) // self.groups, *weights.shape[1:])
        total = np.zeros((len(x), *self.uncropped_shape, weights.shape[1] * self.groups), x.dtype)
        for tap in np.ndindex(self.window_shape):
            total[self.strided_view(tap, self.image_shape)] += _mix_channels(x, grouped[..., *tap])
        extension = [(max(-low, 0), max(-high, 0)) for low, high in self.padding]
        crop = [
            slice(max(low, 0), max(low, 0) + size)
            for (low, _), size in zip(self.padding, self.output_image_shape)
        ]
        total = np.pad(total, [(0, 0), *extension, (0, 0)])[:, *crop]
        return np.moveaxis(total, -1, self.channel_axis)

    def decompose(self, x: "Tensor", weights: "Tensor") -> "Tensor":
        """A convolution with mirrored weights, over the input spread out with zeros."""
        widths = [(0, 0)] * x.rank
        for axis, stride, reach, (low, high) in zip(
            self.spatial_axes, self.strides, self.reach, self.padding
        ):
            x = x.spread(axis, stride)
            widths[axis] = (reach - 1 - low, reach - 1 - high)
        inputs, outputs, *window = weights.shape
        weights = weights.reshape([self.groups, inputs // self.groups, outputs, *window])
        weights = weights.move_axis(1, 2).reshape([-1, inputs // self.groups, *window])
        return x.pad(widths).apply(
            ConvOp,
            weights.reverse(range(2, weights.rank)).value,
            groups=self.groups,
            dilations=self.dilations,
            channel_axis=self.channel_axis,
        )


@op_definition
class PoolOp(WindowOp):
    """The maximum or the sum of each window. Padding takes no part in either."""

    name = "graph.pool"
    kind: Literal["max", "add"] = setting_field(leading=True)
    window: Shape = setting_field(holds_sizes=True)

    @property
    def window_shape(self) -> Shape:
        return self.window

    def infer(self) -> TensorSpec:
        self.check_window()
        _require_no_cropping(self)
        require_combinable(self.kind, dtype_of(self.input))
        return self.output_spec(self.channels)

    def compute(self, x: Array) -> Array:
        taps = self.taps(x, neutral_element(self.kind, self.spec.dtype))
        pooled = reduce(UFUNCS[self.kind], (seen for _, seen in taps))
        return np.moveaxis(pooled, -1, self.channel_axis)
