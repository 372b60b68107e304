"""A 3 × 3 convolution with fewer multiplications."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ..definition import op_definition, operand_field, require, setting_field
from ..types import shape_of
from .base import GraphOp, Padding, only_adds, require_same_dtype

_POINTS = {2: (0, 1, -1), 4: (0, 0.625, -0.625, 1.5, -1.5)}
"""At which polynomials are evaluated. The textbook's ±1 and ±2 give four times the error."""


class Transforms(NamedTuple):
    """Along one axis, a correlation is `output @ ((weights @ taps) * (input @ patch))`."""

    input: Array
    weights: Array
    output: Array


@cache
def winograd_transforms(step: int) -> Transforms:
    """For `step` outputs of three taps, by Lagrange's interpolation, with a point at infinity."""
    points = np.array(_POINTS[step], np.float64)
    others = [np.delete(points, n) for n in range(len(points))]
    scales = (points[:, None] - np.array(others)).prod(1)

    def powers(count: int, scales: Array) -> Array:
        finite = np.vander(points, count, increasing=True) / scales[:, None]
        return np.vstack([finite, np.eye(count)[-1]])

    bases = [*(np.append(np.poly(rest)[::-1], 0) for rest in others), np.poly(points)[::-1]]
    return Transforms(np.array(bases), powers(3, scales), powers(step, np.ones_like(points)).T)


@op_definition
class WinogradConvOp(GraphOp):
    """Convolves `[batch, height, width, in]` in patches of 4 × 4 or 6 × 6 pixels.

    `weights` are transformed already, with shape `[pixels of a patch, in / groups, out]`.
    """

    name = "graph.winograd_conv"
    input: SSAValue = operand_field()
    weights: SSAValue = operand_field()
    padding: Padding = setting_field()
    groups: int = setting_field(default=1)

    @property
    def size(self) -> int:
        """Of a patch's side."""
        return math.isqrt(shape_of(self.weights)[0])

    @property
    def step(self) -> int:
        """The outputs along a patch's side."""
        return self.size - 2

    @property
    def transforms(self) -> Transforms:
        return winograd_transforms(self.step)

    @property
    def patches(self) -> Shape:
        batch, *image, _ = self.spec.shape
        return batch, *(-(-size // self.step) for size in image)

    def infer(self) -> TensorSpec:
        dtype = require_same_dtype(self.input, self.weights)
        require(dtype is DType.FLOAT32, "the operands should be float32")
        x, weights = shape_of(self.input), shape_of(self.weights)
        require((len(x), len(weights), len(self.padding)) == (4, 3, 2), "it has two spatial axes")
        is_split = self.groups > 0 and weights[2] % self.groups == 0
        fits = weights[0] in (16, 36) and is_split and weights[1] * self.groups == x[3]
        require(fits, "the weights do not fit")
        image = [size + sum(pad) - 2 for size, pad in zip(x[1:3], self.padding)]
        fits = all(size > 0 for size in image) and only_adds(self.padding)
        require(fits, "the padding does not fit")
        return TensorSpec((x[0], *image, weights[2]), dtype)

    def compute(self, x: Array, weights: Array) -> Array:
        (batch, *image, outputs), (before, _, after) = self.spec.shape, self.transforms
        widths = [(low, high + -n % self.step) for (low, high), n in zip(self.padding, image)]
        padded = np.pad(x, [(0, 0), *widths, (0, 0)])
        windows = sliding_window_view(padded, (self.size, self.size), (1, 2))  # pyright: ignore
        mixed = before @ windows[:, :: self.step, :: self.step] @ before.T
        mixed = mixed.reshape(-1, self.groups, weights.shape[1], len(weights)).transpose(3, 1, 0, 2)
        grouped = weights.reshape(*weights.shape[:2], self.groups, -1).transpose(0, 2, 1, 3)
        sums = (mixed @ grouped).transpose(2, 1, 3, 0)
        sums = sums.reshape(*self.patches, outputs, self.size, -1)
        pixels = (after @ sums @ after.T).transpose(0, 1, 4, 2, 5, 3)
        pixels = pixels.reshape(batch, self.patches[1] * self.step, -1, outputs)
        return pixels[:, : image[0], : image[1]]
