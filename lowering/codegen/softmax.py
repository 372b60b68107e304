"""Attention's scores, and their softmax when they come a few at a time."""

import math

from ...dialects import graph
from ...support.dtypes import DType
from .builder import KernelBuilder
from .coordinates import ALWAYS, Coordinates, Mask
from .index import Index
from .region_kernel import RegionKernel
from .values import Value


def masked_score(
    k: RegionKernel,
    op: graph.AttentionOp,
    product: Value,
    at: Coordinates,
    inside: Mask,
    wanted: Mask = ALWAYS,
) -> Value:
    """The score of a product of query and key: -inf unless `inside`, arbitrary unless `wanted`."""
    return masked(k, op, scaled(op, product), at, inside, wanted)


def scaled(op: graph.AttentionOp, product: Value) -> Value:
    if op.softcap:
        return (product * (op.scale / op.softcap)).apply("tanh") * op.softcap
    return product * op.scale


def masked(
    k: RegionKernel,
    op: graph.AttentionOp,
    score: Value,
    at: Coordinates,
    inside: Mask,
    wanted: Mask = ALWAYS,
) -> Value:
    if op.mask is not None:
        mask = k.load(op.mask, at, inside & wanted)
        score = mask.select(score, op.masked_score) if mask.dtype is DType.BOOL else score + mask
        if op.mask_replaces and mask.dtype is not DType.BOOL:
            score = mask.compare("le", op.masked_score).select(mask, score)
    return score if inside.always else k.condition(inside).select(score, -math.inf)


class OnlineSoftmax:
    """For each of some rows: the highest score so far, and the total of exp(score - that).

    With a `width`, each lane is a row. Otherwise lanes run along the keys.
    """

    def __init__(self, k: KernelBuilder, op: graph.AttentionOp, rows: int, width: int = 1) -> None:
        self.zero_nan_rows, dtype = op.zero_nan_rows, op.spec.dtype
        self.peaks = k.tile("peak", k.constant(-math.inf, dtype).splat(width), rows)
        self.totals = k.tile("total", k.constant(0, dtype).splat(width), rows)

    def advance(self, row: Index, peak: Value) -> tuple[Value, Value]:
        """Takes a new peak. Gives what to subtract from scores, and how earlier weights fade."""
        shift = peak.compare("eq", -math.inf).select(peak.like(0), peak)
        fade = self.exp(self.peaks[row] - shift)
        self.totals[row] = self.totals[row] * fade
        self.peaks[row] = peak
        return shift, self.usable(fade)

    def weigh(self, row: Index, scores: Value, shift: Value) -> Value:
        weights = self.exp(scores - shift)
        added = weights if self.totals.width > 1 else weights.combine_lanes("add")
        self.totals[row] = self.totals[row] + added
        return self.usable(weights)

    def exp(self, difference: Value) -> Value:
        return difference.apply("exp")

    def scale(self, total: Value) -> Value:
        """The factor that ends a row's weighted sum."""
        return (total > 0).select(1 / total, 0) if self.zero_nan_rows else 1 / total

    def usable(self, weight: Value) -> Value:
        """A NaN stays in the total, which then scales its whole row to zero."""
        return (weight > 0).select(weight, 0) if self.zero_nan_rows else weight
