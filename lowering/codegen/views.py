"""Index arithmetic for the ops that only move elements, such as transposes, slices and pads.

A kernel does not copy a tensor to apply such an op. It maps the coordinates of the element that it
wants, `at`, to those of the op's input, and loads from there. Where the element may lie outside
that input, a `Mask` gives the condition under which it is inside.
"""

from collections.abc import Iterator

from xdsl.ir import SSAValue

from ...dialects import graph
from ...support.sizes import maximum
from ..region import EpilogueView, no_lowering
from .coordinates import ALWAYS, Coordinates, Mask, reshape
from .index import Index


def source_coordinates(op: graph.ViewOp, at: Coordinates) -> Coordinates:
    """Maps coordinates in a view's result to those in its input, for a load through the view."""
    shape = graph.shape_of(op.input)
    match op:
        case graph.ReshapeOp():
            return reshape(at, op.shape, shape)
        case graph.TransposeOp():
            return tuple(at[axis] for axis in graph.inverse_permutation(op.permutation))
        case graph.BroadcastOp():
            return tuple(at[axis] for axis in op.axes)
        case graph.SliceOp():
            return tuple(i * step + start for i, start, step in zip(at, op.starts, op.steps))
        case graph.DeinterleaveOp():
            return *at[:-1], at[-1] * 2 + op.member
        case graph.ReverseOp():
            return tuple(shape[a] - 1 - i if a in op.axes else i for a, i in enumerate(at))
        case graph.WindowsOp():
            position = at[op.axis] * op.stride + at[op.axis + 1] * op.dilation
            return *at[: op.axis], position, *at[op.axis + 2 :]
        case _:
            raise no_lowering(op)


def result_coordinates(op: EpilogueView, at: Coordinates) -> Coordinates:
    """Maps coordinates in a view's input to those in its result, for a store through the view.

    A deinterleave keeps one element of each pair, so both map to the same place. What a slice drops
    maps to a place outside its result, which the caller must mask.
    """
    if isinstance(op, graph.DeinterleaveOp):
        return *at[:-1], at[-1] // 2
    if isinstance(op, graph.SliceOp):
        return tuple(i - start for i, start in zip(at, op.starts))
    if isinstance(op, graph.ReshapeOp):
        return reshape(at, graph.shape_of(op.input), op.shape)
    return tuple(at[axis] for axis in op.permutation)


def unpadded_coordinates(op: graph.PadOp, at: Coordinates) -> tuple[Coordinates, Mask]:
    """Maps coordinates in a pad's result to those in its input.

    The mask fails where the element is the pad's constant. The other modes always read the input.
    """
    source, inside, shape = list(at), ALWAYS, graph.shape_of(op.input)
    for axis in op.padded_axes:
        position, size = at[axis] - op.widths[axis][0], shape[axis]
        if op.mode == "constant":
            source[axis] = position
            inside &= Mask.within(position, size)
        elif op.mode == "edge":
            source[axis] = position.clamp(size)
        else:
            source[axis] = position % size if op.mode == "wrap" else _reflect(position, size)
    return tuple(source), inside


def concat_coordinates(
    op: graph.ConcatOp, at: Coordinates
) -> Iterator[tuple[SSAValue, Coordinates, Mask]]:
    """Each input that may hold the element `at`, with its coordinates there, and a mask.

    The mask holds where the element comes from that input. It does not test the first input's lower
    bound or the last one's upper bound, so exactly one mask holds at any position.
    """
    position, last = at[op.axis], len(op.inputs) - 1
    for number, piece in enumerate(op.inputs):
        size = graph.shape_of(piece)[op.axis]
        inside = Mask.of(position) if number else ALWAYS
        inside &= Mask.below(position, size) if number < last else ALWAYS
        if not inside.never:
            yield piece, (*at[: op.axis], position, *at[op.axis + 1 :]), inside
        position -= size


def window_coordinates(
    op: graph.WindowOp, batch: Index, pixel: Coordinates, tap: Coordinates, channel: Index
) -> tuple[Coordinates, Mask]:
    """The input element that a convolution or a pool reads for the output `pixel`.

    `tap` is the position within the window. The mask fails where that falls on the padding.
    """
    image = [
        position * stride + offset * dilation - low
        for position, offset, stride, dilation, (low, _) in zip(
            pixel, tap, op.strides, op.dilations, op.padding
        )
    ]
    inside = ALWAYS
    for position, size, padding in zip(image, op.image_shape, op.padding):
        if graph.is_padded(padding):
            inside &= Mask.within(position, size)
    return with_channel(op, batch, tuple(image), channel), inside


def with_channel(
    op: graph.WindowOp, batch: Index, pixel: Coordinates, channel: Index
) -> Coordinates:
    return (batch, channel, *pixel) if op.channel_axis == 1 else (batch, *pixel, channel)


def _reflect(position: Index, size: int) -> Index:
    """Mirrors at both ends, without repeating them: for a size of 3, 0 1 2 1 0 1 2 and so on."""
    if size == 1:
        return Index()
    period = maximum(2 * (size - 1), 1)
    phase = position % period
    return phase + (period - phase * 2).at_most(0)
