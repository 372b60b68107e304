"""Dots and convolutions on a GPU, as an implicit GEMM.

    for each tile of `rows` × `columns` results:    # a work-group each
        for each step of `depth` values of k:
            start copying a later step's operands into a free stage of local memory
            wait for this step's
            each team: sums += left[its rows] · right[its columns]
        store(epilogue(sums))                       # or with split-K, a partial sum

An element is fetched once for a whole work-group, and the copies overlap the products.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, Self

from ....dialects import graph
from ....dialects.host import target_device
from ....dialects.kernel import LINE_BYTES
from ....support.device import DeviceDescription
from ....support.sizes import Dim, typical_shape
from ...region import Region
from ...resident import SCHEDULER_BYTES, required_group_size
from ..base import Launches, PackingSchedule, Schedule
from ..contraction import contraction_of, is_tiled_contraction
from .costs import contraction_cycles
from .sums import PlainSums, RowSums, Sums, WarpSums, WideSums
from .tile_group import TileGroup, combine_parts
from .tilings import Sizes, Tiling, packed_length, possible_tilings

MOST_RANKED = 64


@dataclass(frozen=True)
class Tiled(Tiling, PackingSchedule):
    SUMS: ClassVar[type[Sums]]

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_tiled_contraction(region)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        return next((best for best in _ranked(region, device)[:1] if type(best) is cls), None)

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [*_ranked(region, device)]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return packed_weights(region, weights, _sizes(region, True).is_wide(self.SUMS))

    def emit(self, launches: Launches) -> None:
        problem, device = contraction_of(launches.region.anchor), launches.device
        self._check(sizes := _sizes(launches.region, bool(self.packed)), device)
        shape = self.parts, problem.batch, problem.m, problem.n
        partials = launches.scratch(shape, problem.sum_dtype) if self.parts > 1 else None
        with launches.kernel() as k:
            TileGroup(self, sizes, k, device, problem, partials).emit()
        if partials is not None:
            with launches.kernel("combine_parts") as k:
                combine_parts(k, device, problem, partials)

    def _check(self, sizes: Sizes, device: DeviceDescription) -> None:
        unit, dtype = self.SUMS, self.SUMS.staged_dtype(sizes.dtype)
        self.require(unit.is_on(device), f"the device lacks {' or '.join(unit.FEATURES)}")
        self.require(unit in sizes.possible_units, f"it cannot take this {sizes.dtype} operand")
        lines = ", ".join(str(size // dtype.itemsize) for size in LINE_BYTES)
        self.require(self.depth * dtype.itemsize in LINE_BYTES, f"depth should be one of {lines}")
        divides = self.team_rows % unit.ROWS == self.team_columns % 16 == 0
        self.require(divides, f"a team's tile should be a multiple of {unit.ROWS} × 16")
        divides = self.rows % self.team_rows == self.columns % self.team_columns == 0
        self.require(divides, "a team's tile should divide the work-group's")
        self.require(not self.workers or self.slices == 1, "workers cannot have slices")
        self.require(self.ahead(unit, sizes) > 0, "there should be more stages")
        self.require(self.fits(unit, sizes, device), "it exceeds the device's limits")


@dataclass(frozen=True)
class LocalTile(Tiled):
    """Multiply-adds on tiles that are staged in local memory, for any GPU."""

    name = "local_tile"
    SUMS = PlainSums


@dataclass(frozen=True)
class MmaTile(Tiled):
    """The same on tensor cores, with `mma.sync`."""

    name = "mma_tile"
    SUMS = WarpSums


@dataclass(frozen=True)
class RowMmaTile(Tiled):
    """The same on the matrix units of AMD's and Intel's GPUs."""

    name = "row_mma_tile"
    SUMS = RowSums


@dataclass(frozen=True)
class WgmmaTile(Tiled):
    """The same on Hopper's tensor cores, with `wgmma`."""

    name = "wgmma_tile"
    SUMS = WideSums


def packed_weights(region: Region, weights: graph.Tensor, is_wide: bool) -> graph.Tensor:
    """The layout depends on no tile, so programs for other input shapes share the weights."""
    matrices = contraction_of(region.anchor).rhs_matrices(weights)
    matrices = matrices if is_wide else matrices.move_axis(1, 2)
    length = matrices.shape[2]
    return matrices.pad([(0, 0), (0, 0), (0, packed_length(length, weights.dtype) - length)])


def packs_wide(region: Region) -> bool:
    """Whether the tiles that the device gets have neighbouring weights along n."""
    sizes, device = _sizes(region, True), target_device(region.dispatch)
    return sizes.is_wide([unit for unit in sizes.possible_units if unit.is_on(device)][-1])


def _ranked(region: Region, device: DeviceDescription) -> list[Tiled]:
    sizes = _sizes(region, region.has_constant_weights)
    return _best_tiles(sizes, device, required_group_size(region.dispatch))


@lru_cache(maxsize=256)
def _best_tiles(sizes: Sizes, device: DeviceDescription, worker_size: int) -> list[Tiled]:
    """With a `worker_size`, for a resident launch, whose workers take one tile at a time."""
    kinds = {kind.SUMS: kind for kind in (LocalTile, MmaTile, RowMmaTile, WgmmaTile)}
    found = possible_tilings(sizes, device)
    room = device.local_memory - SCHEDULER_BYTES
    joining = [
        (unit, tiling)
        for unit, tiling in found
        if tiling.threads(unit) == worker_size and tiling.local_bytes(unit, sizes) <= room
    ]
    found, most_together = (joining, 1) if joining else (found, None)
    found.sort(key=lambda each: contraction_cycles(*each, sizes, device, most_together))
    return [kinds[unit](**vars(tiling)) for unit, tiling in found[:MOST_RANKED]]


def _sizes(region: Region, is_packed: bool) -> Sizes:
    problem = contraction_of(region.anchor)
    rhs = "packed" if is_packed else "wide" if problem.rhs_runs_along_n() else "deep"
    dtype, tf32 = graph.dtype_of(problem.lhs), graph.allows_tf32(region.dispatch)
    batch, m, n, k = typical_shape((problem.batch, problem.m, problem.n, problem.k))
    return Sizes(batch, m, n, k, dtype, rhs, tf32, has_open_k=isinstance(problem.k, Dim))
