"""The `choose-layouts` pass."""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import producer, replace, sole_user, tensor
from ..passes.simplify_reshapes import chains, transposes
from ..support.sizes import Dim, highest, typical
from .region import Norm
from .schedules.base import divisors

FEWEST_CHANNELS = 8


class UseChannelsLast(RewritePattern):
    """With channels last, one pixel's inputs and outputs are vectors, on every kind of device."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.WindowOp, rewriter: PatternRewriter) -> None:
        if op.channel_axis == 1:
            x = tensor(rewriter, op.input).move_axis(1, -1)
            moved = x.builder.insert(op.with_(input=x.value, channel_axis=x.rank - 1))
            replace(rewriter, op, moved.move_axis(-1, 1))


class KeepChannelsLast(RewritePattern):
    """The ops after a convolution or a resize adopt its layout, and transpose other operands."""

    exact = True
    open_sizes = True

    def __init__(self, adopted: set[SSAValue]) -> None:
        self._adopted = adopted

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        views = (producer(operand, graph.TransposeOp) for operand in op.operands)
        view = next((view for view in views if view and self._restores_channels(view)), None)
        if transposes.can_sink(op, view) if view else _is_resampling(op):
            permutation = view.permutation if view else _channels_first(op.spec.rank)
            result = transposes.sink(op, permutation, rewriter)
            self._adopted.add(result.value)
            replace(rewriter, op, result)

    def _restores_channels(self, view: graph.TransposeOp) -> bool:
        follows = view.result in self._adopted or _follows_window(view.input)
        return (
            follows and view.spec.rank >= 3 and view.permutation == _channels_first(view.spec.rank)
        )


class ReshapeChannelsLast(RewritePattern):
    """A reshape of only the pixels keeps the layout, and so does work on a flattened image.

    Such is the work around a group norm, whose rows are each some channels of an image.
    """

    exact = True
    open_sizes = True

    def __init__(self, adopted: set[SSAValue]) -> None:
        self._adopted = adopted

    @op_type_rewrite_pattern
    def match_and_rewrite(
        self, op: graph.ReshapeOp | graph.ElementwiseOp, rewriter: PatternRewriter
    ) -> None:
        rows, view = next(((x, view) for x in op.operands if (view := _image_view(x))), (None,) * 2)
        if view is None or rows is None:
            return
        image, shape = tensor(rewriter, view.input), op.spec.shape
        if isinstance(op, graph.ReshapeOp):
            if len(shape) < 3 or shape[:2] != view.spec.shape[:2]:
                return
            result = image.reshape([shape[0], *shape[2:], shape[1]])
        elif rows is not view.result and _leads_to_norm_or_image(op, rows):
            others = (tensor(rewriter, x).reshape(view.spec.shape) for x in op.operands)
            moved = [
                image if x is rows else y.move_axis(1, -1) for x, y in zip(op.operands, others)
            ]
            result = image.builder.insert(op.with_operands([x.value for x in moved]))
        else:
            return
        self._adopted.add((result := result.move_axis(-1, 1)).value)
        replace(rewriter, op, result.reshape(shape))


class NormalizeChannelsLast(RewritePattern):
    """A norm of rows that are whole channels of an image is a group norm of it, as it is stored."""

    essential = True
    open_sizes = True

    def __init__(self, adopted: set[SSAValue]) -> None:
        self._adopted = adopted

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: Norm, rewriter: PatternRewriter) -> None:
        if (view := _image_view(op.input)) is None or op.axis != op.spec.rank - 1:
            return
        image, length = tensor(rewriter, view.input), op.spec.shape[-1]
        batch, pixels, channels = image.shape[0], math.prod(image.shape[1:-1]), image.shape[-1]
        if isinstance(channels, Dim) or not highest(op.spec.size):
            return
        if size := next((n for n in divisors(channels, channels) if n * pixels == length), None):
            settings = channels // size, op.epsilon, isinstance(op, graph.LayerNormOp)
            result = image.reshape([batch, pixels, channels]).apply(graph.GroupNormOp, *settings)
            self._adopted.add((result := result.reshape(image.shape).move_axis(-1, 1)).value)
            replace(rewriter, op, result.reshape(op.spec.shape))


def _image_view(value: SSAValue) -> graph.TransposeOp | None:
    """The channels-first view of an image, which `value` is or reshapes."""
    reshape = producer(value, graph.ReshapeOp)
    view = producer(reshape.input if reshape else value, graph.TransposeOp)
    is_image = view and view.spec.rank >= 3 and view.permutation == _channels_first(view.spec.rank)
    return view if is_image else None


def _leads_to_norm_or_image(op: graph.ElementwiseOp, rows: SSAValue) -> bool:
    """Such are the casts around a norm, and a scale for each group."""
    others = (x for x in op.operands if x is not rows)
    if not all(producer(x, graph.BroadcastOp) or graph.is_constant(x) for x in others):
        return False
    user = sole_user(op.result)
    while isinstance(user, graph.ElementwiseOp):
        user = sole_user(user.result)
    return isinstance(user, Norm | graph.ReshapeOp)


def _follows_window(value: SSAValue, within: int = 4) -> bool:
    op = value.owner
    if isinstance(op, graph.ElementwiseOp | graph.GeluOp | graph.GatherOp) and within:
        return any(_follows_window(operand, within - 1) for operand in op.operands)
    return isinstance(op, graph.WindowOp)


def _is_resampling(op: graph.GraphOp) -> bool:
    """Whether it takes constant, rising positions along a spatial axis of many channels."""
    if not isinstance(op, graph.GatherOp) or op.axis < 2 or len(op.indices) > 1:
        return False
    reader = sole_user(op.result)
    if _follows_window(op.input) or (
        isinstance(reader, graph.WindowOp) and reader.channel_axis > 1
    ):
        return False  # its channels are last already
    positions = graph.constant_of(op.indices[0])
    rises = positions is not None and positions.ndim == 1 and all(positions[1:] >= positions[:-1])
    return rises and op.spec.rank >= 4 and typical(op.spec.shape[1]) >= FEWEST_CHANNELS


def _channels_first(rank: int) -> graph.Axes:
    return (0, rank - 1, *range(1, rank - 1))


@dataclass(frozen=True)
class ChooseLayouts(PatternPass):
    """Puts channels last in convolutions and pools, and in the ops between them."""

    name = "choose-layouts"
    patterns = (
        chains.MergeReshapes(),
        chains.MergeTransposes(),
        chains.TransposeBroadcast(),
        chains.TransposeAsReshape(),
    )

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Once over each op: repeated, two layouts could push a transpose back and forth for ever.
        adopted = set[SSAValue]()
        followers = KeepChannelsLast, ReshapeChannelsLast, NormalizeChannelsLast
        apply_patterns(
            op,
            [UseChannelsLast(), *(kind(adopted) for kind in followers), *self.patterns[:2]],
            repeat=False,
        )
        super().apply(ctx, op)
