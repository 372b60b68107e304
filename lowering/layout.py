"""The `choose-layouts` pass."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ..dialects import graph
from ..passes.driver import PatternPass, apply_patterns
from ..passes.matching import producer, replace, tensor
from ..passes.simplify_reshapes import chains, transposes
from ..support.sizes import typical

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

    def __init__(self) -> None:
        self._adopted: set[SSAValue] = set()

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
        follows = view.result in self._adopted or producer(view.input, graph.WindowOp) is not None
        return (
            follows and view.spec.rank >= 3 and view.permutation == _channels_first(view.spec.rank)
        )


def _is_resampling(op: graph.GraphOp) -> bool:
    """Whether it takes constant, rising positions along a spatial axis of many channels."""
    if not isinstance(op, graph.GatherOp) or op.axis < 2 or len(op.indices) > 1:
        return False
    positions = graph.constant_of(op.indices[0])
    rises = positions is not None and positions.ndim == 1 and all(positions[1:] >= positions[:-1])
    return rises and op.spec.rank >= 4 and typical(op.spec.shape[1]) >= FEWEST_CHANNELS


def _channels_first(rank: int) -> graph.Axes:
    return (0, rank - 1, *range(1, rank - 1))


@dataclass(frozen=True)
class ChooseLayouts(PatternPass):
    """Puts channels last in convolutions and pools, and in the ops between them."""

    name = "choose-layouts"
    patterns = (chains.MergeTransposes(), chains.TransposeBroadcast(), chains.TransposeAsReshape())

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # Once over each op: repeated, two layouts could push a transpose back and forth for ever.
        apply_patterns(op, [UseChannelsLast(), KeepChannelsLast()], repeat=False)
        super().apply(ctx, op)
