"""The `summarize-masks` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..dialects.graph.folding import evaluated_without_inputs
from ..dialects.host import target_device
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import producer, replace
from ..support.dtypes import DType
from ..support.sizes import Dim, highest, typical
from .schedules.base import ceil_div
from .schedules.cpu.attention import RegisterAttention
from .schedules.gpu.attention import attention_schedules
from .schedules.gpu.one_query import is_one_query

BAND = 32
HIDING = 60_000
"""A key counts as hidden if its mask lies this far below the highest in its row. Exporters write
-inf, or the lowest number of a type, which in float16 is -65,504."""
FEWEST_KEYS = 256
"""For fewer, a summary costs more than it saves."""
MOST_EVALUATED = 1 << 24
"""Elements of a mask that is summarised while compiling, if it depends on no input."""


class SummarizeMask(RewritePattern):
    """attention(q, k, v, mask) -> attention(q, k, v, ranged_mask(mask, ranges)).

    The ranges are computed from the mask's values, so it does not matter how that was spelled, or
    whether it is causal, a window or padding. The layers that share a mask share its ranges.
    """

    open_sizes = True

    def __init__(self) -> None:
        self._ranges: dict[tuple[SSAValue, graph.Axes, float], SSAValue | None] = {}

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if op.mask is None or not has_long_mask(op) or not _can_skip(op):
            return
        b, (*batch, queries, _) = graph.GraphBuilder(rewriter), op.spec.shape
        source, axes = unbroadcast(op.mask)
        if (key := (source, axes, op.masked_score)) not in self._ranges:
            rows = b.tensor(source)
            rows = rows if len(batch) in axes else rows.unsqueeze([rows.rank - 1])
            self._ranges[key] = _summary(rows, op.masked_score)
        if (summary := self._ranges[key]) is None:
            return
        ranges = b.tensor(summary)
        ranges = ranges if len(batch) in axes else ranges.take(-2, 0)
        ranges = ranges.broadcast([*batch, ceil_div(queries, BAND), 4], axes)
        ranged = b.unfolding().insert(graph.RangedMaskOp(op.mask, ranges.value, BAND))
        replace(rewriter, op, op.with_(mask=ranged.value))


def unbroadcast(mask: SSAValue) -> tuple[SSAValue, graph.Axes]:
    """What a mask repeats, and the axes that that has."""
    spread = producer(mask, graph.BroadcastOp)
    return (spread.input, spread.axes) if spread else (mask, tuple(range(graph.spec_of(mask).rank)))


def has_long_mask(op: graph.AttentionOp) -> bool:
    """An open length may turn out long, but for padding alone that is not worth betting on.

    What differs for each head is a learned bias, and would cost as much to summarise as to apply.
    """
    if op.mask is None or producer(op.mask, graph.RangedMaskOp):
        return False
    rank, keys, axes = op.spec.rank, graph.shape_of(op.key)[-2], unbroadcast(op.mask)[1]
    has_rows = rank - 2 in axes and highest(op.spec.shape[-2]) > BAND
    length = highest(keys) if has_rows and isinstance(keys, Dim) else typical(keys)
    is_bias = rank > 3 and rank - 3 in axes and highest(op.spec.shape[-3]) > 1
    is_bias &= graph.dtype_of(op.mask) is not DType.BOOL
    return rank - 1 in axes and length >= FEWEST_KEYS and not is_bias


def _can_skip(op: graph.AttentionOp) -> bool:
    device = target_device(op)
    is_tiled = not is_one_query(op) and bool(attention_schedules(op, device))
    return is_tiled or RegisterAttention.suits(op, device)


def _summary(mask: graph.Tensor, masked_score: float) -> SSAValue | None:
    """Nothing, if it is known that no key is skipped, and every score changed."""
    ranges, keys = _ranges(mask, masked_score), mask.shape[-1]
    if (known := evaluated_without_inputs(ranges.value, MOST_EVALUATED)) is None:
        return ranges.value
    first, last, clear_start, clear_end = (known[..., n] for n in range(4))
    helps = (first > 0) | (last < keys - 1) | (clear_start < clear_end)
    return mask.builder.constant(known).value if helps.any() else None


def _ranges(mask: graph.Tensor, masked_score: float) -> graph.Tensor:
    """As `graph.ranged_mask` takes them. A row that hides all its keys alike hides none."""
    b, axis, (*outer, rows, keys) = mask.builder, mask.rank - 1, mask.shape
    if mask.dtype is DType.BOOL:
        is_clear, bias = mask, mask.select(b.constant(0, DType.FLOAT32), masked_score)
    else:
        is_clear, bias = mask.compare("eq", 0), mask.cast(DType.FLOAT32)
    is_hidden = bias - bias.reduce("max", [axis], keep_axes=True) < -HIDING
    place = b.iota(mask.shape, axis, DType.INT32)
    first = is_hidden.select(keys, place).reduce("min", [axis])
    last = is_hidden.select(0, place).reduce("max", [axis])
    clear = (is_clear & ~is_hidden).cast(DType.INT32).reduce("add", [axis])
    are_all_clear = clear.compare("eq", last + 1 - first)
    clear_start, clear_end = are_all_clear.select(first, keys), are_all_clear.select(last + 1, 0)

    # With two of them negated, one maximum over each band finds all four.
    signs, bands = b.constant([-1, 1, 1, -1], DType.INT32), ceil_div(rows, BAND)
    by_row = b.stack([first, last, clear_start, clear_end], axis) * signs
    taken = (b.iota([bands, BAND], 0) * BAND + b.iota([bands, BAND], 1)).minimum(rows - 1)
    return by_row.gather(taken, axis=len(outer)).reduce("max", [axis]) * signs


@dataclass(frozen=True)
class SummarizeMasks(PatternPass):
    """Finds which keys each band of a long attention's queries sees, so that it skips the rest."""

    name = "summarize-masks"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        apply_patterns(op, [SummarizeMask()], repeat=False)
