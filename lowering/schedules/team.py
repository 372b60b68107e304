"""Work-items that share one row of work, and combine their results through local memory."""

import math
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass

from ...dialects import graph, host
from ...dialects.kernel import WARP
from ...support.device import DeviceDescription
from ...support.dtypes import DType
from ...support.sizes import Dim, typical
from ..codegen.builder import KernelBuilder
from ..codegen.coordinates import Mask
from ..codegen.index import Index, lanes
from ..codegen.memory import Memory, shuffled
from ..codegen.values import Value
from ..region import Region
from ..resident import worker_size
from .base import ceil_div, divisors, power_of_two_above

GROUP_SIZE = 256
STEPS_WORTH_A_THREAD = 4
FAN_IN = 16
LOADS_IN_FLIGHT = 4


def team_sizes(
    region: Region, device: DeviceDescription, tasks: int, steps: int, fewest_threads: int = 1
) -> tuple[int, int]:
    """Threads in a team and teams in a work-group, for `tasks` rows of `steps` steps each."""
    if device.kind == "cpu":
        return 1, 1
    group_size = min(GROUP_SIZE, 1 << device.max_group_size.bit_length() - 1)
    steps = typical(steps)
    wanted = max(ceil_div(steps, STEPS_WORTH_A_THREAD), min(steps, fewest_threads))
    threads = min(group_size, power_of_two_above(wanted))
    if host.is_resident(region.dispatch):  # only a whole worker may meet at a barrier
        threads = min(threads, worker := worker_size(region.dispatch))
        return threads, worker // threads
    return threads, min(group_size // threads, power_of_two_above(tasks))


@dataclass(frozen=True)
class Team:
    """`size` work-items with the same `task`. Every work-item must reach every `reduce`."""

    builder: KernelBuilder
    size: int
    member: Index
    task: Index
    slot: Index
    """Which of its work-group's teams this is."""
    unroll: int
    """How many steps of a loop are spelled out, so that their loads overlap."""
    shuffles: bool

    @classmethod
    def launch(
        cls,
        k: KernelBuilder,
        device: DeviceDescription,
        tasks: int,
        size: int,
        teams: int,
        neighbours_share: bool = True,
    ) -> "Team":
        """One team a task. The last work-group may hold teams whose task is past the end."""
        (group,), item = k.grid([ceil_div(tasks, teams)], size * teams)
        slot, member = divmod(item, size) if neighbours_share else divmod(item, teams)[::-1]
        unroll = LOADS_IN_FLIGHT if device.kind == "gpu" else 1
        shuffles = "shuffle" in device.features and neighbours_share and WARP % size == 0
        return cls(k, size, member, group * teams + slot, slot, unroll, shuffles)

    @classmethod
    def of_group(cls, k: KernelBuilder, device: DeviceDescription, item: Index) -> "Team":
        """All the work-items of a group."""
        shuffles = "shuffle" in device.features
        return cls(k, k.group_size, item, Index(), Index(), LOADS_IN_FLIGHT, shuffles)

    @contextmanager
    def share(self, count: int, width: int) -> Generator[tuple[Index, Mask]]:
        """Loops over this member's part of `range(count)`, `width` lanes at a time."""
        k, steps = self.builder, ceil_div(count, self.size * width)
        rounds = ceil_div(steps, self.unroll)
        unrolled = self.unroll if isinstance(steps, Dim) else ceil_div(steps, rounds)
        with k.loop(rounds, "step") as outer, k.loop(unrolled, unroll=True) as inner:
            position = ((outer * unrolled + inner) * self.size + self.member) * width + lanes(width)
            yield position, Mask.below(position, count)

    def reduce(
        self,
        kind: graph.Combiner,
        dtype: DType,
        count: int,
        element: Callable[[Index, Mask], Value],
        width: int = 1,
        result_width: int = 1,
    ) -> Value:
        """Combines `element` over `range(count)`, for every member.

        Lanes either run along that range (`width`), or belong to separate results (`result_width`).
        """
        k = self.builder
        neutral = k.constant(graph.neutral_element(kind, dtype), dtype)
        partial = k.tile("partial", neutral.splat(width * result_width))
        with self.share(count, width) as (position, mask):
            value = element(position, mask)
            value = value if mask.always else k.condition(mask).select(value, neutral)
            partial.assign(partial.value.combine(kind, value))
        value = partial.value.combine_lanes(kind) if width > 1 else partial.value
        alike = min(self.size, WARP) if self.shuffles and value.dtype is DType.FLOAT32 else 1
        for level in reversed(range(alike.bit_length() - 1)):
            value = value.combine(kind, shuffled(value, 1 << level))
        holders = self.size // alike
        while holders > 1:
            value, holders = self._exchange(kind, value, holders, alike)
        return value

    def total(self, count: int, term: Callable[[Index, Mask], Value]) -> Value:
        """Of float32 terms."""
        return self.reduce("add", DType.FLOAT32, count, term, math.gcd(count, 4))

    def _exchange(
        self, kind: graph.Combiner, value: Value, holders: int, alike: int
    ) -> tuple[Value, int]:
        """Goes from `holders` partial results, each in a run of `alike` members, to fewer."""
        k, remaining = self.builder, max(divisors(holders, ceil_div(holders, FAN_IN)))
        teams = k.group_size // self.size
        shared = Memory.allocate(k, "shared", "local", teams * holders * value.width, value.dtype)

        def address(holder: Index) -> Index:
            return (holder * teams + self.slot) * value.width + lanes(value.width)

        own, copy = divmod(self.member, alike)
        shared.store(address(own), value, Mask.below(own, holders) & Mask.below(copy, 1))
        k.barrier()
        first = own % remaining
        total = k.tile("total", shared.load(address(first)))
        with k.loop(holders // remaining - 1, "other") as other:
            total.assign(
                total.value.combine(kind, shared.load(address(first + (other + 1) * remaining)))
            )
        return total.value, remaining
