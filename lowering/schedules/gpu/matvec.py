"""A product of one row and a matrix on a GPU, which reads the matrix once, at the memory's speed.

    prefetch the first weights, and wait for the row         # in a resident launch
    stage the row in local memory, through its norm or gate
    for each of `turns`:
        for each step along k:                               # `slices` warps share out k
            sums[strip] += row[k] · weights[k, strip]        # for `strips` strips at once
        add up the warp's sums, and keep them in local memory
    for each column:  store(epilogue(the total of its slices))

A work-group takes so many columns that there is about one for each compute unit. The row is then
staged few times, and nothing is left to a second kernel.
"""

from dataclasses import dataclass
from itertools import product
from typing import Self, cast

from xdsl.ir import BlockArgument, Operation, SSAValue

from ....dialects import graph, host
from ....dialects.host import target_device
from ....dialects.kernel import WARP
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import is_open
from ...codegen.coordinates import Mask, flatten, unflatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory, shuffled
from ...codegen.region_kernel import RegionKernel
from ...region import Region
from ...resident import await_inputs, group_size
from ..base import Launches, PackingSchedule, Schedule, ceil_div
from ..contraction import DotContraction
from ..team import Team
from .matvec_readers import Access, reader_of, takes_bytes
from .tiles import packed_weights, packs_wide

LOADS_IN_FLIGHT = 8
LOADS_PREFETCHED = 4
"""By each work-item. More would hold up the reading of the row, by more than they save."""
GROUPS_IN_A_UNIT = 4
"""Outside a resident launch."""
MOST_STRIPS = 4
PARTIALS_BYTES = 8192


@dataclass(frozen=True)
class MatVec(PackingSchedule):
    """One row on a GPU. `slices` warps share `strips` strips of columns, in each of `turns`."""

    name = "matvec"
    threads: int
    slices: int
    strips: int
    turns: int
    byte_products: int = 0

    @classmethod
    def accepts(cls, region: Region) -> bool:
        return isinstance(region.anchor, graph.DotOp) and _has_one_row(region.anchor)

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        """A strip of wide weights is half a cache line, so tiles that split k read those faster.

        That does not make up for a launch of their own, in a token's step or after a norm.
        """
        if not is_matvec(region.anchor):
            return None
        saves_launches = host.is_resident(region.dispatch) or region.has_state or region.norms
        is_better = saves_launches or not (region.has_constant_weights and packs_wide(region))
        return cls._ranked(region, device)[0] if is_better else None

    def alternatives(self, region: Region, device: DeviceDescription) -> list[Schedule]:
        return [*self._ranked(region, device)]

    def pack(self, region: Region, weights: graph.Tensor) -> graph.Tensor:
        """As the tiles do, so that one copy serves a prompt too."""
        return packed_weights(region, weights, packs_wide(region))

    def emit(self, launches: Launches) -> None:
        problem, device = DotContraction(cast(graph.DotOp, launches.region.anchor)), launches.device
        self.require(self.threads % (self.slices * WARP) == 0, "slices should divide the warps")
        self.require(takes_bytes(problem) or not self.byte_products, "it may not round to bytes")
        with launches.kernel() as k:
            _Group(self, k, device, problem).emit()

    @property
    def strips_in_a_turn(self) -> int:
        return self.threads // (self.slices * WARP) * self.strips

    def steps(self, problem: DotContraction, access: Access) -> int:
        return ceil_div(problem.k, self.slices * access.along * access.run)

    @classmethod
    def _ranked(cls, region: Region, device: DeviceDescription) -> list[Self]:
        problem = DotContraction(cast(graph.DotOp, region.anchor))
        is_wide = packs_wide(region) if region.has_constant_weights else problem.rhs_runs_along_n()
        access, threads = Access.of(problem, is_wide), group_size(region.dispatch)
        count, workers = ceil_div(problem.n, access.strip), _workers(region, device)
        found: dict[Self, float] = {}
        all_slices = [1 << n for n in range((threads // WARP).bit_length())]
        for slices, strips in product(all_slices, range(1, MOST_STRIPS + 1)):
            one = cls(threads, slices, strips, 1)
            kept = 4 * one.strips_in_a_turn * access.strip * slices * _unmerged(access, device)
            turns = min(ceil_div(count, workers * one.strips_in_a_turn), PARTIALS_BYTES // kept)
            if turns:
                # In the time that all work-items take over one load each.
                loads = one.steps(problem, access) * strips * access.loads
                turn = loads + ceil_div(loads, LOADS_IN_FLIGHT) + strips * access.width / 8
                waves = ceil_div(count, workers * turns * one.strips_in_a_turn)
                schedule = cls(threads, slices, strips, turns, takes_bytes(problem))
                found[schedule] = waves * (4 + turns * turn)
        return sorted(found, key=found.__getitem__)


def is_matvec(op: Operation | None) -> bool:
    """Whether it is a dot that gets this schedule, for which its row must fit in local memory."""
    if not isinstance(op, graph.DotOp) or not _has_one_row(op):
        return False
    device = target_device(op)
    fits = graph.spec_of(op.lhs).nbytes + PARTIALS_BYTES + 4096 <= device.local_memory
    return device.kind == "gpu" and device.max_group_size >= WARP and fits


def _has_one_row(op: graph.DotOp) -> bool:
    problem = DotContraction(op)
    is_float = not op.integer and op.spec.dtype.widened is DType.FLOAT32
    return is_float and problem.batch == problem.m == 1 and not is_open([problem.k, problem.n])


def _workers(region: Region, device: DeviceDescription) -> int:
    """In a resident launch, the products of one row run at once, and share out the workers."""
    if not host.is_resident(region.dispatch):
        return GROUPS_IN_A_UNIT * device.compute_units
    sources = _row_sources(region)
    users = {use.operation for source in sources for use in source.uses} | {region.dispatch}
    others = (Region(op) for op in users if isinstance(op, host.DispatchOp))
    siblings = (x for x in others if is_matvec(x.anchor) and _row_sources(x) == sources)
    return max(device.compute_units * region.shape[-1] // sum(x.shape[-1] for x in siblings), 1)


def _row_sources(region: Region) -> set[SSAValue]:
    """The results of other regions, or inputs, from which a dot's row is computed."""
    found, seen, pending = set[SSAValue](), set[SSAValue](), [cast(graph.DotOp, region.anchor).lhs]
    while pending:
        seen.add(value := pending.pop())
        if isinstance(value, BlockArgument):
            found.add(region.dispatch.inputs[value.index])
        else:
            pending += set(cast(Operation, value.owner).operands) - seen
    return {x for x in found if not isinstance(x.owner, graph.ConstantOp)}


def _unmerged(access: Access, device: DeviceDescription) -> int:
    """How many sums of one column a warp leaves."""
    return 1 if "shuffle" in device.features else access.along


class _Group:
    """The code of one work-group."""

    def __init__(
        self, tile: MatVec, k: RegionKernel, device: DeviceDescription, problem: DotContraction
    ) -> None:
        self.tile, self.k, self.problem = tile, k, problem
        self.access = access = Access.of(problem, problem.rhs_runs_along_n())
        self.columns = tile.turns * tile.strips_in_a_turn * access.strip
        (self.group,), self.item = k.grid([ceil_div(problem.n, self.columns)], tile.threads)
        shape = tile.strips_in_a_turn // tile.strips, tile.slices, access.along, access.across
        self.team, self.slice, self.along, self.across = unflatten(self.item, shape)
        self.steps, self.unmerged = tile.steps(problem, access), _unmerged(access, device)
        self.everyone = Team.of_group(k, device, self.item)
        self.reader = reader_of(k, problem, access, self.across, bool(tile.byte_products))
        size = self.columns * tile.slices * self.unmerged
        self.partials = Memory.allocate(k, "partials", "local", size, DType.FLOAT32)

    def emit(self) -> None:
        k = self.k
        if host.is_resident(k.region.dispatch):
            self._prefetch()
            await_inputs(k, self.item)
        for norm in k.region.norms:
            k.measure_norm(norm, self.everyone.total)
        self.reader.stage(self.everyone)
        k.barrier()
        with k.loop(self.tile.turns, "turn") as turn:
            self._multiply(turn)
        k.barrier()
        self._finish()

    def _prefetch(self) -> None:
        k, tile = self.k, self.tile
        wanted = ceil_div(LOADS_PREFETCHED, tile.strips * self.access.loads)
        with k.loop(min(wanted, tile.turns * self.steps), "ahead") as ahead:
            turn, step = divmod(ahead, self.steps)
            run = self._run(step).at_most(ceil_div(self.problem.k, self.access.run) - 1)
            for strip in self._strips(turn):
                self.reader.prefetch(strip, run)

    def _multiply(self, turn: Index) -> None:
        k, tile, access = self.k, self.tile, self.access
        sums = k.tile("sum", k.constant(0, DType.FLOAT32).splat(access.width), tile.strips)
        rounds = min(ceil_div(self.steps * tile.strips * access.loads, LOADS_IN_FLIGHT), self.steps)
        unrolled = ceil_div(self.steps, rounds)
        with (
            k.loop(ceil_div(self.steps, unrolled), "step") as outer,
            k.loop(unrolled, unroll=True) as inner,
        ):
            self.reader.add_products(sums, self._strips(turn), self._run(outer * unrolled + inner))
        with k.loop(tile.strips, unroll=True) as strip:
            total, holders = sums[strip], access.along
            while holders > self.unmerged:
                holders //= 2
                total += shuffled(total, holders * access.across)
            first = (turn * tile.strips_in_a_turn + self.team * tile.strips + strip) * access.strip
            at = self.slice, self.along, first + self.across * access.width + lanes(access.width)
            address = flatten(at, (tile.slices, self.unmerged, self.columns))
            self.partials.store(address, total, Mask.below(self.along, self.unmerged))

    def _finish(self) -> None:
        k, problem, count = self.k, self.problem, self.tile.slices * self.unmerged
        with k.loop(ceil_div(self.columns, self.tile.threads), "column") as number:
            column = number * self.tile.threads + self.item
            n = self.group * self.columns + column
            with k.when(Mask.below(column, self.columns) & Mask.below(n, problem.n)):
                total = k.tile("total", k.constant(0, DType.FLOAT32))
                with k.loop(count, "partial", unroll=count <= WARP) as partial:
                    total.assign(total.value + self.partials.load(partial * self.columns + column))
                k.store(problem.result_at(Index(), Index(), n), total.value)

    def _strips(self, turn: Index) -> list[Index]:
        """Those past the end repeat the last one, which costs less than a branch."""
        tile, last = self.tile, ceil_div(self.problem.n, self.access.strip) - 1
        first = (self.group * tile.turns + turn) * tile.strips_in_a_turn + self.team * tile.strips
        return [(first + n).at_most(last) for n in range(tile.strips)]

    def _run(self, step: Index) -> Index:
        return (step * self.tile.slices + self.slice) * self.access.along + self.along
