"""Which buffers take turns in each block of scratch memory, and when a run knows its size."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..support.dtypes import TensorSpec
from ..support.manifest import Manifest, ReadSize
from ..support.sizes import Size, symbols_of


@dataclass(frozen=True)
class Tenants:
    """The buffers of one block."""

    numbers: list[int]
    specs: frozenset[TensorSpec]

    @cached_property
    def rooms(self) -> frozenset[Size]:
        """The block needs the largest of these."""
        return frozenset(spec.room for spec in self.specs)

    @staticmethod
    def of(manifest: Manifest, numbers: Iterable[int]) -> "Tenants":
        numbers = list(numbers)
        return Tenants(numbers, frozenset(manifest.buffers[n].spec for n in numbers))


def blocks_by_stage(manifest: Manifest) -> list[list[Tenants]]:
    """Those that every run needs: from its start, and then after each size that it reads."""
    defaulted = {manifest.inputs[name] for name in manifest.defaults}
    in_arena, alone = defaultdict[int, list[int]](list), list[list[int]]()
    for number, buffer in enumerate(manifest.buffers):
        is_own = buffer.weights or buffer.faults or buffer.sizes or number in defaulted
        if is_own or buffer.spec.size == 0:
            continue
        if buffer.offset is None:
            alone.append([number])
        else:
            in_arena[buffer.offset].append(number)

    reads = [step for step in manifest.steps if isinstance(step, ReadSize)]
    held = (buffer.spec for buffer in manifest.buffers if buffer.weights)
    stage_of = dict.fromkeys(manifest.signature.symbols, 0)
    # A state's caches and constants are weights with open sizes, which are known from the start.
    stage_of |= dict.fromkeys(symbols_of(size for spec in held for size in spec.shape), 0)
    for stage, read in enumerate(reads, 1):
        stage_of = dict.fromkeys(symbols_of([read.size]), stage) | stage_of
    stages: list[list[Tenants]] = [[] for _ in range(len(reads) + 1)]
    for tenants in (Tenants.of(manifest, numbers) for numbers in (*in_arena.values(), *alone)):
        symbols = symbols_of(size for spec in tenants.specs for size in spec.shape)
        stages[max((stage_of[symbol] for symbol in symbols), default=0)].append(tenants)
    return stages
