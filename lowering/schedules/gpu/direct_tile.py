"""Dots and convolutions on a GPU whose local memory is only cached global memory, as Mali's is.

    for each tile of `rows` × `4 * vectors` results:        # a work-item each
        sums = 0
        for k in range(0, depth, 4):
            left = input[rows, k : k + 4]                   # a vector for each row
            for step in range(4):
                sums += left[rows][step] * weights[k + step, columns]
        store(epilogue(sums))

Staging tiles in local memory would only add copies and barriers there. Neighbouring work-items take
neighbouring columns, so they read the weights in order and share the rows through the cache.
"""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Self

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.sizes import is_open, typical
from ...codegen.coordinates import Mask
from ...codegen.index import Index, lanes
from ...codegen.region_kernel import RegionKernel
from ...codegen.values import Value
from ...region import Region
from ..base import Launches, PackingSchedule, Schedule, ceil_div
from ..contraction import Contraction, contraction_of, is_tiled_contraction, packed_argument
from ..spread import each_position
from .tiles import packed_length, packed_weights

WIDTH = 4


@dataclass(frozen=True)
class DirectTile(PackingSchedule):
    name = "direct_tile"
    rows: int
    vectors: int

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return is_tiled_contraction(region) and not region.takes_pairs

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        problem = contraction_of(region.anchor)
        rows = max(min(typical(problem.m), 4), 1)
        return cls(rows, 1) if device.emulates_local_memory else None

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [replace(self, rows=rows, vectors=n) for rows, n in ((4, 2), (8, 1), (2, 2), (2, 1))]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        return packed_weights(region, weights, is_wide=True)

    def emit(self, launches: Launches) -> None:
        problem, columns = contraction_of(launches.region.anchor), self.vectors * WIDTH
        grid = problem.batch, ceil_div(problem.m, self.rows), ceil_div(problem.n, columns)
        steps = 1 if is_open([problem.run]) else math.gcd(problem.run, WIDTH)
        with (
            launches.kernel() as k,
            each_position(k, launches.device, grid) as (batch, band, panel),
        ):
            rows = [band * self.rows + row for row in range(self.rows)]
            vectors = [panel * columns + n * WIDTH + lanes(WIDTH) for n in range(self.vectors)]
            sums = k.tile(
                "sum", k.constant(0, problem.sum_dtype).splat(WIDTH), self.rows, self.vectors
            )
            with k.loop(problem.k // steps, "k") as turn:
                left = [_left(k, problem, batch, m, turn * steps, steps) for m in rows]
                for step, (j, n) in product(range(steps), enumerate(vectors)):
                    right = self._right(k, problem, batch, turn * steps + step, n)
                    for i, row in enumerate(left):
                        place = Index(i), Index(j)
                        sums[place] = row.extract(step).splat(WIDTH) * right + sums[place]
            for (i, m), (j, n) in product(enumerate(rows), enumerate(vectors)):
                inside = Mask.below(m, problem.m) & Mask.below(n, problem.n)
                k.store(problem.result_at(batch, m, n), sums[Index(i), Index(j)], inside)

    def _right(
        self, k: RegionKernel, problem: Contraction, batch: Index, depth: Index, n: Index
    ) -> Value:
        tensor, at, columns = problem.rhs, problem.rhs_at(batch, depth, n), problem.n
        if self.packed:
            columns = packed_length(columns, graph.dtype_of(problem.lhs))
            tensor = packed_argument(k.region, tensor, (problem.batch, problem.k, columns))
            at = batch, depth, n
        return k.load(tensor, at, Mask.below(n, columns)).cast(problem.sum_dtype)


def _left(
    k: RegionKernel, problem: Contraction, batch: Index, m: Index, depth: Index, width: int
) -> Value:
    """Rows past the end repeat the last one, which costs less than a branch."""
    at, inside = problem.lhs_at(batch, m.at_most(problem.m - 1), depth + lanes(width))
    return k.load(problem.lhs, at, inside, fill=0).cast(problem.sum_dtype).splat(width)
