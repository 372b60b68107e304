"""Slices that share out a tensor among them."""

from itertools import accumulate, pairwise

from xdsl.ir import SSAValue

from ...support.sizes import is_open
from ..types import shape_of
from .movement import SliceOp


def split_of(whole: SSAValue) -> tuple[int, list[SliceOp]] | None:
    """The axis and the pieces in order, if `whole` is used only to be cut up along one axis."""
    users, shape = [use.operation for use in whole.uses], shape_of(whole)
    pieces = sorted((u for u in users if isinstance(u, SliceOp)), key=lambda u: u.starts)
    axes = {
        axis for piece in pieces for axis, size in enumerate(shape) if piece.shape[axis] != size
    }
    if len(pieces) < max(len(users), 2) or len(axes) != 1:
        return None
    axis = axes.pop()
    edges = [0, *accumulate(piece.shape[axis] for piece in pieces)]
    if is_open(edges):
        return None
    expected = [range(low, high) for low, high in pairwise(edges)]
    taken = [piece.spans[axis].as_range() for piece in pieces]
    is_split = edges[-1] == shape[axis] and expected == taken
    return (axis, pieces) if is_split and all(expected) else None
