"""Non-maximum suppression."""

import math
from collections.abc import Sequence

import numpy as np
from xdsl.ir import SSAValue

from ...support.dtypes import Array, DType, Shape, TensorSpec
from ...support.sizes import highest
from ..definition import op_definition, operand_field, require, setting_field
from ..types import shape_of, spec_of
from .base import CompositeOp, require_float, require_same_dtype
from .nesting import loop
from .tensor import Tensor

BOXES_AT_ONCE = 8
"""In a round of the loop, after which the host waits for longer than several boxes take."""


@op_definition
class SuppressOp(CompositeOp):
    """For each image and class: the positions of the best boxes that no better one overlaps.

    `boxes` is `[images, 4, boxes]`, with both low edges first, and `scores` is `[images, classes,
    boxes]`. A box needs a score above `floor`, and is dropped if its intersection over union with
    one that was kept exceeds `overlap`. After at most `limit` boxes, each row is filled with -1.
    """

    name = "graph.suppress"
    boxes: SSAValue = operand_field()
    scores: SSAValue = operand_field()
    overlap: SSAValue = operand_field()
    floor: SSAValue = operand_field()
    limit: SSAValue = operand_field()
    shape: Shape = setting_field(from_type=shape_of)

    def infer(self) -> TensorSpec:
        scores = require_float(self.scores)
        require_same_dtype(self.boxes, self.scores, self.overlap, self.floor)
        require(
            scores.rank == 3 and scores.shape[2] > 0, "there should be images, classes and boxes"
        )
        images, classes, count = scores.shape
        require(shape_of(self.boxes) == (images, 4, count), f"boxes should be {[images, 4, count]}")
        require(
            shape_of(self.overlap) == shape_of(self.floor) == (), "thresholds should be scalars"
        )
        require(spec_of(self.limit) == TensorSpec((), DType.INT64), "the limit should be an i64")
        fits = len(self.shape) == 3 and self.shape[:2] == (images, classes)
        require(fits, "the result should have a row for each image and class")
        return TensorSpec(self.shape, DType.INT32)

    def compute(
        self, boxes: Array, scores: Array, overlap: Array, floor: Array, limit: Array
    ) -> Array:
        kept = np.full(self.shape, -1)
        for image, kind in np.ndindex(self.shape[:2]):
            own, edges = scores[image, kind], boxes[image]
            left = np.flatnonzero(own > floor)
            left = left[np.argsort(-own[left], stable=True)]
            for rank in range(min(int(limit), self.shape[2])):
                if not left.size:
                    break
                kept[image, kind, rank], best, others = (
                    left[0],
                    edges[:, left[:1]],
                    edges[:, left[1:]],
                )
                sides = np.minimum(best[2:], others[2:]) - np.maximum(best[:2], others[:2])
                own_area, areas, shared = (
                    np.maximum(x, 0).prod(0)
                    for x in (best[2:] - best[:2], others[2:] - others[:2], sides)
                )
                left = left[1:][~(shared / (own_area + areas - shared) > overlap)]
        return kept

    def decompose(
        self, boxes: Tensor, scores: Tensor, overlap: Tensor, floor: Tensor, limit: Tensor
    ) -> Tensor:
        """It keeps taking the best box that is left, for every image and class at once."""
        b, (images, classes, most) = scores.builder, self.shape
        edges, together = boxes.unstack(1), int(min(highest(most), BOXES_AT_ONCE))
        columns = [*edges, _area(*edges)]

        def take_several(
            done: Tensor, state: list[Tensor]
        ) -> tuple[Tensor, list[Tensor], list[Tensor]]:
            (left,), taken = state, list[Tensor]()
            for _ in range(together):
                left, best = _take_best(left, columns, overlap)
                taken.append(best)
            goes_on = (taken[-1] >= 0).reduce("max", range(2)) & ((done + 1) * together < limit)
            return goes_on, [left], [b.stack(taken, 0)]

        candidates, rounds = (
            (scores > floor).select(scores, -math.inf),
            (most + together - 1) // together,
        )
        done, _, (stack,) = loop(b, take_several, [candidates], rounds, limit > 0)
        kept = (
            stack.reshape([rounds * together, images, classes]).narrow(0, 0, most).move_axis(0, 2)
        )
        return (b.iota(self.shape, 2) < limit.minimum(done * together)).select(kept, -1)


def _take_best(left: Tensor, columns: Sequence[Tensor], overlap: Tensor) -> tuple[Tensor, Tensor]:
    """From scores that are -inf for the boxes that are out: the next ones, and a box or -1."""
    b, peak = left.builder, left.reduce("max", [2])
    places = b.iota(left.shape, 2, DType.INT32)
    best = left.compare("eq", peak.unsqueeze([2])).select(places, left.shape[2]).reduce("min", [2])
    *own, own_area = (x.gather(b.iota(best.shape, 0), best).unsqueeze([2]) for x in columns)
    *others, areas = (x.unsqueeze([1]) for x in columns)
    lows, highs = map(Tensor.maximum, own, others[:2]), map(Tensor.minimum, own[2:], others[2:])
    shared = _area(*lows, *highs)
    is_near = shared / (own_area + areas - shared) > overlap
    is_out = is_near | places.compare("eq", best.unsqueeze([2]))
    return is_out.select(-math.inf, left), (peak > -math.inf).select(best, -1)


def _area(top: Tensor, left: Tensor, bottom: Tensor, right: Tensor) -> Tensor:
    return (bottom - top).maximum(0) * (right - left).maximum(0)
