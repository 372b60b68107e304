"""Attention for a query or a few on a CPU, which reads the keys and the values where they lie.

    for each run of `keys` keys, and each key head:          # the runs are shared among the cores
        for each vector of keys:
            scores[head] = query[head] · key                 # for all heads that share the key
            weights[head] = exp(scores[head] - peak)
            result[head] += weights[head] · value
        keep each head's peak, total and result
    for each head:  combine the runs

So each key and value is read once, however many heads share it.
"""

from dataclasses import dataclass
from typing import Self, cast

from xdsl.ir import SSAValue

from ....dialects import graph
from ....support.device import DeviceDescription
from ....support.dtypes import DType
from ....support.sizes import Dim, is_open, lowest
from ...codegen.builder import Tile
from ...codegen.coordinates import Coordinates, Mask, flatten
from ...codegen.index import Index, lanes
from ...codegen.memory import Memory
from ...codegen.region_kernel import RegionKernel, plain_address
from ...codegen.softmax import OnlineSoftmax, masked_score
from ...codegen.values import Value
from ...region import Region
from ..attention_runs import Runs, is_float32_with_fixed_heads, share_keys, sharing_heads
from ..base import Launches, ceil_div, divisors
from ..spread import each_position
from .attention_base import CpuAttention
from .sums import CACHE_LINE_BYTES

KEYS_IN_A_RUN = 64
MOST_SHARING = 8
LONGEST_HEAD = 512


@dataclass(frozen=True)
class SplitAttention(CpuAttention):
    """A work-item takes one query of `heads` heads, which share their keys, and `keys` of those."""

    name = "split_attention"
    width: int
    keys: int
    heads: int = 1

    @staticmethod
    def suits(op: graph.AttentionOp, device: DeviceDescription) -> bool:
        """Whether it is the best that there is for few queries."""
        depths = op.spec.shape[-1], graph.shape_of(op.key)[-1]
        return (
            device.kind == "cpu"
            and is_float32_with_fixed_heads(op)
            and all(device.vector_width <= depth <= LONGEST_HEAD for depth in depths)
        )

    @classmethod
    def propose(cls, region: Region, device: DeviceDescription) -> Self | None:
        op = cast(graph.AttentionOp, region.anchor)
        if not cls.suits(op, device):
            return None
        return cls(device.vector_width, KEYS_IN_A_RUN, sharing_heads(op, MOST_SHARING))

    def emit(self, launches: Launches, only_if: int = 1) -> None:
        op = cast(graph.AttentionOp, launches.region.anchor)
        *outer, depth = op.spec.shape
        self.require(self.keys % self.width == 0, "keys should be a multiple of the width")
        self.require(self.heads == 1 or share_keys(op, self.heads), "so many heads share no keys")
        shape = (*outer, ceil_div(graph.shape_of(op.key)[-2], self.keys))
        if is_open([only_if]):  # it runs only for one query, and needs no room for more
            shape = (*shape[:-2], 1, shape[-1])
        kept = Runs.allocate(launches, shape, depth + -depth % self.width)
        with launches.kernel("attention_runs", only_if) as k:
            _Item(self, k, op, kept).emit()
        with launches.kernel(None if only_if == 1 else "attention_row", only_if) as k:
            self._combine(k, launches.device, op, kept)

    def _combine(
        self, k: RegionKernel, device: DeviceDescription, op: graph.AttentionOp, kept: Runs
    ) -> None:
        (*outer, runs, length), only = kept.results.spec.shape, Index()
        with each_position(k, device, outer) as at:
            softmax, first = OnlineSoftmax(k, op, 1), flatten(at, outer) * runs
            shift, _ = softmax.advance(only, kept.highest_peak(k, first))
            result = Memory.allocate(k, "result", "private", length, DType.FLOAT32)
            with k.loop(length // self.width) as vector:
                result.store(vector * self.width + lanes(self.width), shift.like(0))
            with k.loop(runs, "run") as run:
                fade = kept.fade(k, softmax, first + run, shift)
                with k.loop(length // self.width) as vector:
                    column = vector * self.width + lanes(self.width)
                    part = k.memory(kept.results).load((first + run) * length + column)
                    result.store(column, part.apply("mad", fade, result.load(column)))
            scale = softmax.scale(softmax.totals[only])
            with k.loop(length // self.width) as vector:
                column = vector * self.width + lanes(self.width)
                inside = Mask.below(column, op.spec.shape[-1])
                k.store((*at, column), result.load(column) * scale, inside)


class _Item:
    """The code of one work-item."""

    def __init__(
        self, split: SplitAttention, k: RegionKernel, op: graph.AttentionOp, kept: Runs
    ) -> None:
        self.split, self.k, self.op, self.kept = split, k, op, kept
        *self.shape, runs = kept.peaks.spec.shape
        *batch, heads, queries = (1, *self.shape)
        # A cache has the heads of a key side by side, so successive items take those.
        grid = [*batch, queries, runs, heads // split.heads]
        (*self.batch, self.query, self.run, self.group), _ = k.grid(grid)
        self.key_count, self.depth = graph.shape_of(op.key)[-2:]
        self.first_key = self.run * split.keys
        self.count = (self.key_count - self.first_key).at_most(split.keys)
        self.scores = Memory.allocate(
            k, "scores", "private", split.heads * split.keys, DType.FLOAT32
        )

    def emit(self) -> None:
        k, split = self.k, self.split
        softmax = OnlineSoftmax(k, self.op, split.heads)
        self._score()
        with k.loop(split.heads, "head", unroll=True) as head:
            self._weigh(softmax, head)
            k.memory(self.kept.peaks).store(self._place(head), softmax.peaks[head])
            k.memory(self.kept.totals).store(self._place(head), softmax.totals[head])
        self._add_values()

    def _score(self) -> None:
        """Each key leaves a vector of partial sums for each head, and those are added together."""
        k, (width, heads) = self.k, (self.split.width, self.split.heads)
        vectors = ceil_div(self.depth, width)
        queries = Memory.allocate(k, "queries", "private", heads * vectors * width, DType.FLOAT32)
        with k.loops([heads, vectors]) as (head, vector):
            column = vector * width + lanes(width)
            value = self._load(self.op.query, head, self.query, column)
            queries.store(head * vectors * width + column, value)
        partial = Memory.allocate(k, "partial", "private", heads * width * width, DType.FLOAT32)
        with k.loop(self._key_vectors, "keys") as step:
            with k.loop(width, "key") as number:
                key = (self.first_key + step * width + number).at_most(self.key_count - 1)
                self._prefetch(self.op.value, self.group, key)
                sums = self._registers("sum", heads)
                with k.loop(vectors, unroll=True) as vector:
                    column = vector * width + lanes(width)
                    own = self._load(self.op.key, Index(), key, column)
                    with k.loop(heads, unroll=True) as head:
                        query = queries.load(head * vectors * width + column)
                        sums[head] = query.apply("mad", own, sums[head])
                with k.loop(heads, unroll=True) as head:
                    partial.store((head * width + number) * width + lanes(width), sums[head])
            with k.loop(heads, "head") as head:
                rows = [
                    partial.load((head * width + n) * width + lanes(width)) for n in range(width)
                ]
                key = step * width + lanes(width)
                at = self._at(head, self.query, self.first_key + key)
                inside = Mask.below(self.first_key + key, self.key_count)
                score = masked_score(k, self.op, _sum_of_each(rows), at, inside)
                self.scores.store(head * self.split.keys + key, score)

    def _weigh(self, softmax: OnlineSoftmax, head: Index) -> None:
        k, width = self.k, self.split.width
        peak = k.tile("peak", softmax.peaks[head].splat(width))
        with k.loop(self._key_vectors, "keys") as step:
            score = self.scores.load(head * self.split.keys + step * width + lanes(width))
            # A NaN need not become the peak: its weight makes the total a NaN.
            peak.assign((score > peak.value).select(score, peak.value))
        shift, _ = softmax.advance(head, peak.value.combine_lanes("max"))
        with k.loop(self._key_vectors, "keys") as step:
            address = head * self.split.keys + step * width + lanes(width)
            self.scores.store(address, softmax.weigh(head, self.scores.load(address), shift))

    def _add_values(self) -> None:
        k, (width, heads) = self.k, (self.split.width, self.split.heads)
        length = self.kept.results.spec.shape[-1]
        vectors = max(divisors(length // width, max(16 // heads, 1)))
        with k.loop(length // (vectors * width), "part") as part:
            sums = self._registers("sum", heads, vectors)
            with k.loop(self.count, "key") as key:
                self._prefetch_next_item(self.first_key + key)
                with k.loop(vectors, unroll=True) as vector:
                    column = (part * vectors + vector) * width + lanes(width)
                    own = self._load(self.op.value, Index(), self.first_key + key, column)
                    with k.loop(heads, unroll=True) as head:
                        weight = self.scores.load(head * self.split.keys + key)
                        sums[head, vector] = own.apply("mad", weight, sums[head, vector])
            with k.loops(sums.shape, unroll=True) as (head, vector):
                column = (part * vectors + vector) * width + lanes(width)
                address = self._place(head) * length + column
                k.memory(self.kept.results).store(address, sums[head, vector])

    @property
    def _key_vectors(self) -> Index:
        return (self.count + self.split.width - 1) // self.split.width

    def _at(self, head: Index, row: Index, column: Index) -> Coordinates:
        at = *self.batch, self.group * self.split.heads + head, row, column
        return at[-self.op.spec.rank :]

    def _place(self, head: Index) -> Index:
        return flatten(self._at(head, self.query, self.run), self.kept.peaks.spec.shape)

    def _load(self, tensor: SSAValue, head: Index, row: Index, column: Index) -> Value:
        inside = Mask.below(column, graph.shape_of(tensor)[-1])
        return self.k.load(tensor, self._at(head, row, column), inside, 0).splat(self.split.width)

    def _prefetch_next_item(self, key: Index) -> None:
        groups = (1, *self.shape)[-2] // self.split.heads
        runs, group = divmod(self.group + 1, groups)
        self._prefetch(self.op.key, group, key + runs * self.split.keys)

    def _prefetch(self, tensor: SSAValue, group: Index, key: Index) -> None:
        """A head's rows lie apart, so the processor would not fetch them by itself."""
        spec = graph.spec_of(tensor)
        for column in range(0, spec.shape[-1], CACHE_LINE_BYTES // spec.dtype.itemsize):
            at = *self.batch, group * self.split.heads, key, Index(column)
            if found := plain_address(tensor, at[-spec.rank :]):
                self.k.input_memory(found[0]).prefetch(found[1])

    def _registers(self, name: str, *shape: int) -> Tile:
        return self.k.tile(name, self.k.constant(0, DType.FLOAT32).splat(self.split.width), *shape)


def _sum_of_each(vectors: list[Value]) -> Value:
    """A vector with a lane for each of them. Every step halves both the vectors and their runs."""
    width = run = vectors[0].width
    while len(vectors) > 1:
        run //= 2
        pairs = list(zip(vectors[::2], vectors[1::2]))
        halves = (
            [
                a.builder.join(
                    [x.extract(n, run) for x in (a, b) for n in range(at, width, 2 * run)]
                )
                for a, b in pairs
            ]
            for at in (0, run)
        )
        vectors = [low + high for low, high in zip(*halves)]
    return vectors[0]


def has_a_query_or_many(op: graph.AttentionOp) -> bool:
    """As in a language model, which attends from one token at a time once it has read a prompt."""
    queries, keys = op.spec.shape[-2], graph.shape_of(op.key)[-2]
    return isinstance(queries, Dim) and lowest(queries) <= 1 and queries != keys
