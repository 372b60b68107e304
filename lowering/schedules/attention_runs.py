"""What the schedules share that split one query's keys into runs."""

import math
from dataclasses import dataclass

from ...dialects import graph
from ...support.dtypes import DType, Shape
from ...support.sizes import is_open
from ..codegen.index import Index, variable
from ..codegen.region_kernel import RegionKernel, Slot, plain_address
from ..codegen.softmax import OnlineSoftmax
from ..codegen.values import Value
from .base import Launches, divisors


@dataclass(frozen=True)
class Runs:
    """For each query and run of keys: the highest score, the weights' total, and their result."""

    peaks: Slot
    totals: Slot
    results: Slot

    @staticmethod
    def allocate(launches: Launches, shape: Shape, depth: int) -> "Runs":
        return Runs(*(launches.scratch(x, DType.FLOAT32) for x in (shape, shape, (*shape, depth))))

    def highest_peak(self, k: RegionKernel, first: Index) -> Value:
        """Of the query whose runs start at `first`."""
        peak = k.tile("peak", k.constant(-math.inf, DType.FLOAT32))
        with k.loop(self.peaks.spec.shape[-1], "run") as run:
            own = k.memory(self.peaks).load(first + run)
            peak.assign((own > peak.value).select(own, peak.value))
        return peak.value

    def fade(self, k: RegionKernel, softmax: OnlineSoftmax, place: Index, shift: Value) -> Value:
        """The factor for a run's result. Its total is added to that of the softmax's one row."""
        fade = (k.memory(self.peaks).load(place) - shift).apply("exp")
        softmax.totals[Index()] += k.memory(self.totals).load(place) * fade
        return softmax.usable(fade)


def is_float32_with_fixed_heads(op: graph.AttentionOp) -> bool:
    """The half types compute in float32."""
    return op.has_fixed_heads and op.spec.dtype.widened is DType.FLOAT32


def sharing_heads(op: graph.AttentionOp, most: int) -> int:
    heads = (1, *op.spec.shape[:-2])[-1]
    counts = divisors(heads, most) if not is_open([heads]) else [1]
    return max(count for count in counts if count == 1 or share_keys(op, count))


def share_keys(op: graph.AttentionOp, count: int) -> bool:
    """Whether each `count` successive heads have the same keys and values."""
    if op.spec.rank < 3 or is_open([heads := op.spec.shape[-3]]) or heads % count:
        return False
    member = variable("member", count)
    for tensor in op.key, op.value:
        at = [variable(f"axis{n}", size) for n, size in enumerate(graph.shape_of(tensor))]
        at[-3] = variable("group", heads // count) * count + member
        found = plain_address(tensor, tuple(at))
        if found is None or found[1].variables & member.variables:
            return False
    return True
