"""Dots and convolutions as one problem: `batch` products of an m × k and a k × n matrix."""

import math
from abc import ABC, abstractmethod
from typing import cast

from xdsl.ir import BlockArgument, SSAValue

from ...dialects import graph
from ...dialects.locations import describe
from ...support.dtypes import DType
from ...support.errors import IRError
from ..codegen.coordinates import ALWAYS, Coordinates, Mask, flatten, unflatten
from ..codegen.index import Index, variable
from ..codegen.memory import Memory
from ..codegen.region_kernel import RegionKernel, plain_address
from ..codegen.views import window_coordinates, with_channel
from ..region import Region, view_chain
from .base import ceil_div


class Contraction(ABC):
    lhs: SSAValue
    rhs: SSAValue
    batch: int
    m: int
    n: int
    k: int
    run: int
    """How many successive values of k lie along one axis of `lhs`. It divides k."""
    dense_run: int
    """How many are neighbours in memory once padding is stored. It is a multiple of `run`."""
    depth_axis: int
    """The axis of `lhs` along which a run lies."""

    @abstractmethod
    def lhs_at(self, batch: Index, m: Index, k: Index) -> tuple[Coordinates, Mask]:
        """The element of `lhs`, which is zero where the mask fails."""

    @abstractmethod
    def rhs_at(self, batch: Index, k: Index, n: Index) -> Coordinates: ...

    @abstractmethod
    def result_at(self, batch: Index, m: Index, n: Index) -> Coordinates: ...

    @abstractmethod
    def from_result(self, at: Coordinates) -> tuple[Index, Index, Index]:
        """The inverse of `result_at`."""

    @abstractmethod
    def rhs_matrices(self, rhs: graph.Tensor) -> graph.Tensor:
        """`rhs` with shape `[batch, k, n]`."""

    def rhs_runs_along_n(self) -> bool:
        """Whether successive values of n are neighbours in memory, as far as can be told."""
        n = variable("n", self.n)
        found = plain_address(self.rhs, self.rhs_at(Index(), Index(), n))
        return found is None or all(found[1].stride(v) == 1 for v in n.variables)

    @property
    def sum_dtype(self) -> DType:
        return DType.FLOAT32 if graph.dtype_of(self.lhs).is_float else DType.INT32

    def panels_shape(self, columns: int, group: int = 1) -> tuple[int, ...]:
        return self.batch, ceil_div(self.n, columns), self.k // group, columns * group

    def as_panels(self, rhs: graph.Tensor, columns: int, group: int) -> graph.Tensor:
        """`rhs` in panels of whole `columns`, each of which a kernel reads from start to end.

        Within a column, each `group` of values of k lies together.
        """
        padded = self.rhs_matrices(rhs).pad([(0, 0), (0, 0), (0, -self.n % columns)])
        split = padded.reshape([self.batch, self.k // group, group, -1, columns])
        return split.transpose([0, 3, 1, 4, 2]).reshape(self.panels_shape(columns, group))

    def packed_panels(self, k: RegionKernel, columns: int, group: int) -> Memory:
        """The memory that `as_panels` was stored in."""
        shape = self.panels_shape(columns, group)
        return k.input_memory(packed_argument(k.region, self.rhs, shape))


def packed_argument(region: Region, weights: SSAValue, shape: tuple[int, ...]) -> BlockArgument:
    """The argument in which `pack-weights` has stored them, with that shape."""
    widening = weights.owner
    chain = view_chain(widening.operands[0] if isinstance(widening, graph.CastOp) else weights)
    if chain is None or graph.shape_of(chain[0]) != shape:
        raise IRError(f"{describe(region.dispatch)} has weights packed for another schedule")
    return chain[0]


class DotContraction(Contraction):
    def __init__(self, op: graph.DotOp) -> None:
        self.op, self.lhs, self.rhs = op, op.lhs, op.rhs
        self._batches = op.batch_shape
        self._rows = op.lhs_shape[len(self._batches) : -1]
        self.batch, self.m = math.prod(self._batches), math.prod(self._rows)
        self.k, self.n = op.rhs_shape[-2:]
        self.run = self.dense_run = self.k
        self.depth_axis = -1 - op.transpose_lhs

    def lhs_at(self, batch: Index, m: Index, k: Index) -> tuple[Coordinates, Mask]:
        *outer, row, _ = self.result_at(batch, m, k)
        return (*outer, k, row) if self.op.transpose_lhs else (*outer, row, k), ALWAYS

    def rhs_at(self, batch: Index, k: Index, n: Index) -> Coordinates:
        return *unflatten(batch, self._batches), *((n, k) if self.op.transpose_rhs else (k, n))

    def result_at(self, batch: Index, m: Index, n: Index) -> Coordinates:
        return *unflatten(batch, self._batches), *unflatten(m, self._rows), n

    def from_result(self, at: Coordinates) -> tuple[Index, Index, Index]:
        split = len(self._batches)
        return flatten(at[:split], self._batches), flatten(at[split:-1], self._rows), at[-1]

    def rhs_matrices(self, rhs: graph.Tensor) -> graph.Tensor:
        rhs = rhs.move_axis(-1, -2) if self.op.transpose_rhs else rhs
        return rhs.reshape([self.batch, self.k, self.n])


class ConvContraction(Contraction):
    """A batch is a group of channels, m an output pixel, and k a tap and then an input channel."""

    def __init__(self, op: graph.ConvOp) -> None:
        self.op, self.lhs, self.rhs = op, op.input, op.weights
        outputs, self.run, *window = graph.shape_of(op.weights)
        self._pixels = (graph.shape_of(op.input)[0], *op.output_image_shape)
        self._depth = (*window, self.run)
        self.batch, self.m = op.groups, math.prod(self._pixels)
        self.k, self.n = math.prod(self._depth), outputs // op.groups
        self.depth_axis = op.channel_axis
        taps_adjoin = op.groups == 1 and op.dilations[-1] == 1
        self.dense_run = self.run * (window[-1] if taps_adjoin else 1)

    def lhs_at(self, batch: Index, m: Index, k: Index) -> tuple[Coordinates, Mask]:
        (image, *pixel), (*tap, channel) = unflatten(m, self._pixels), unflatten(k, self._depth)
        return window_coordinates(self.op, image, (*pixel,), (*tap,), batch * self.run + channel)

    def rhs_at(self, batch: Index, k: Index, n: Index) -> Coordinates:
        *tap, channel = unflatten(k, self._depth)
        return batch * self.n + n, channel, *tap

    def result_at(self, batch: Index, m: Index, n: Index) -> Coordinates:
        image, *pixel = unflatten(m, self._pixels)
        return with_channel(self.op, image, (*pixel,), batch * self.n + n)

    def from_result(self, at: Coordinates) -> tuple[Index, Index, Index]:
        batch, n = divmod(at[self.op.channel_axis], self.n)
        return batch, flatten([at[axis] for axis in (0, *self.op.spatial_axes)], self._pixels), n

    def rhs_matrices(self, rhs: graph.Tensor) -> graph.Tensor:
        grouped = rhs.reshape([self.batch, self.n, self.run, self.k // self.run])
        return grouped.transpose([0, 3, 2, 1]).reshape([self.batch, self.k, self.n])


def contraction_of(anchor: object) -> Contraction:
    if isinstance(anchor, graph.DotOp):
        return DotContraction(anchor)
    return ConvContraction(cast(graph.ConvOp, anchor))


def is_tiled_contraction(region: Region) -> bool:
    """Whether it is a dot or a convolution whose sums are float32, or integers from bytes."""
    anchor = region.anchor
    if isinstance(anchor, graph.ConvOp) and graph.spec_of(anchor.weights).is_open:
        return False
    is_contraction = isinstance(anchor, graph.DotOp | graph.ConvOp)
    return is_contraction and (anchor.integer or anchor.spec.dtype.widened is DType.FLOAT32)
