"""The `eliminate-pad` pass."""

from dataclasses import dataclass

from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..support.sizes import Span, highest, is_at_most
from .driver import PatternPass
from .matching import is_used_once, producer, replace, tensor


def only_adds(pad: graph.PadOp, value: float, axes: graph.Axes) -> bool:
    is_value = pad.mode == "constant" and graph.splat_of(pad.value) == value
    return is_value and set(pad.padded_axes) <= set(axes)


def _summed(first: graph.Padding, second: graph.Padding) -> graph.Padding:
    return tuple((a + c, b + d) for (a, b), (c, d) in zip(first, second))


def _absorbing(op: graph.WindowOp, pad: graph.PadOp) -> graph.WindowOp:
    extra = tuple(pad.widths[axis] for axis in op.spatial_axes)
    return op.with_(input=pad.input, padding=_summed(op.padding, extra))


class FoldPadIntoConv(RewritePattern):
    """conv(pad(x, 0)) -> conv(x) with more padding."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, conv: graph.ConvOp, rewriter: PatternRewriter) -> None:
        pad = producer(conv.input, graph.PadOp)
        if pad and only_adds(pad, 0, conv.spatial_axes):
            rewriter.replace(conv, _absorbing(conv, pad))


class FoldPadIntoPool(RewritePattern):
    """pool(pad(x, v)) -> pool(x) with more padding, if v cannot change any window's result."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, pool: graph.PoolOp, rewriter: PatternRewriter) -> None:
        if (pad := producer(pool.input, graph.PadOp)) is None:
            return
        neutral = graph.neutral_element(pool.kind, pool.spec.dtype)
        if only_adds(pad, neutral, pool.spatial_axes) or _zeros_never_win(pool, pad):
            rewriter.replace(pool, _absorbing(pool, pad))


def _zeros_never_win(pool: graph.PoolOp, pad: graph.PadOp) -> bool:
    """After a ReLU, that is so in every window that holds an element of the input."""
    padding = _summed(pool.padding, tuple(pad.widths[axis] for axis in pool.spatial_axes))
    return (
        producer(pad.input, graph.ReluOp) is not None
        and only_adds(pad, 0, pool.spatial_axes)
        and set(pool.dilations) == {1}
        and all(is_at_most(n + 1, size) for pair, size in zip(padding, pool.window) for n in pair)
    )


class MergePads(RewritePattern):
    """pad(pad(x, v), v) -> pad(x, v). Reflected or wrapped pads merge only on separate axes."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.PadOp, rewriter: PatternRewriter) -> None:
        inner = producer(op.input, graph.PadOp)
        if inner is None or inner.mode != op.mode:
            return
        if op.mode == "constant":
            value = graph.splat_of(op.value)
            merges = inner.value is op.value or (
                value is not None and value == graph.splat_of(inner.value)
            )
        else:
            merges = op.mode == "edge" or set(op.padded_axes).isdisjoint(inner.padded_axes)
        if merges:
            rewriter.replace(
                op, op.with_(input=inner.input, widths=_summed(inner.widths, op.widths))
            )


class SlicePad(RewritePattern):
    """slice(pad(x)) -> pad(slice(x)), with only the padding that the slice keeps."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.SliceOp, rewriter: PatternRewriter) -> None:
        if (pad := producer(op.input, graph.PadOp)) is None:
            return
        x, value = tensor(rewriter, pad.input), tensor(rewriter, pad.value)
        spans: list[Span] = []
        widths: list[tuple[int, int]] = []
        for taken, (low, _), size in zip(op.spans, pad.widths, x.shape):
            before, inside = taken.part_within(low, size)
            spans.append(inside)
            widths.append((before, taken.count - before - inside.count))
        if not any(map(graph.is_padded, widths)):
            replace(rewriter, op, x.slice(spans))
        elif pad.mode == "constant" and is_used_once(op.input):
            only_padding = not all(highest(span.count) for span in spans)
            new = (
                value.broadcast_to(op.shape) if only_padding else x.slice(spans).pad(widths, value)
            )
            replace(rewriter, op, new)


@dataclass(frozen=True)
class EliminatePad(PatternPass):
    """Moves pads into convolutions and pools, and merges them with pads and slices."""

    name = "eliminate-pad"
    patterns = (FoldPadIntoConv(), FoldPadIntoPool(), MergePads(), SlicePad())
