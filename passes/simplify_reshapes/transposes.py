"""Transposes sink towards the outputs, until they cancel or enter a dot or a convolution."""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from ...dialects import graph
from ..matching import is_used_once, producer, replace, tensor


class SinkTranspose(RewritePattern):
    """op(transpose(x), ...) -> transpose(op(x, ...)), where that leaves no more transposes."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.GraphOp, rewriter: PatternRewriter) -> None:
        for operand in op.operands:
            view = producer(operand, graph.TransposeOp)
            if view and is_used_once(operand) and can_sink(op, view):
                if all(_absorbs(other, view.permutation) for other in _laid_out_operands(op)):
                    replace(rewriter, op, sink(op, view.permutation, rewriter))
                return


class FoldTransposeIntoDot(RewritePattern):
    """dot(transpose(a), b) -> dot(a, b) with a flag, if just the last two axes are swapped."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        for side in "lhs", "rhs":
            view = producer(getattr(op, side), graph.TransposeOp)
            if view and view.permutation == _last_two_swapped(view.spec.rank):
                flag = f"transpose_{side}"
                rewriter.replace(op, op.with_(**{side: view.input, flag: not getattr(op, flag)}))
                return


class FoldTransposeIntoWindow(RewritePattern):
    """conv(transpose(x)) -> transpose(conv(x)), if the transpose only moves the channels."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.WindowOp, rewriter: PatternRewriter) -> None:
        if (view := producer(op.input, graph.TransposeOp)) is None:
            return
        channel_axis = view.permutation[op.channel_axis]
        others = [view.permutation[axis] for axis in (0, *op.spatial_axes)]
        if others == sorted(others) and channel_axis in (1, op.spec.rank - 1):
            moved = graph.GraphBuilder(rewriter).insert(
                op.with_(input=view.input, channel_axis=channel_axis)
            )
            replace(rewriter, op, moved.transpose(view.permutation))


def can_sink(op: graph.GraphOp, view: graph.TransposeOp) -> bool:
    """Whether `op` can work as well on the input of `view`, which is one of its operands."""
    if view.result not in _laid_out_operands(op):
        return False
    if isinstance(op, graph.RowOp):  # rows are fast only along the last axis
        return view.permutation[op.axis] == op.spec.rank - 1
    if isinstance(op, graph.GatherOp):
        return [graph.spec_of(index).rank for index in op.indices] == [1]
    along_axes = graph.ConcatOp | graph.PadOp | graph.SliceOp | graph.ReverseOp | graph.ReduceOp
    return isinstance(op, graph.ElementwiseOp | graph.GeluOp | graph.BatchNormOp | along_axes)


def sink(op: graph.GraphOp, permutation: graph.Axes, rewriter: PatternRewriter) -> graph.Tensor:
    """Computes `op` on its operands as they are before `permutation`, and transposes after."""
    b, inverse = graph.GraphBuilder(rewriter), graph.inverse_permutation(permutation)

    def restored(operand: SSAValue) -> SSAValue:
        view = producer(operand, graph.TransposeOp)
        if view and view.permutation == permutation:
            return view.input
        return tensor(rewriter, operand).transpose(inverse).value

    changes: dict[str, object] = {}
    for name in op.FIELDS:
        value = getattr(op, name)
        if name == "axis":
            changes[name] = permutation[value]
        elif name == "axes":
            changes[name] = sorted(map(permutation.__getitem__, value))
        elif name in ("shape", "starts", "steps", "widths"):
            changes[name] = [value[axis] for axis in inverse]
        elif name == "inputs":
            changes[name] = [restored(piece) for piece in value]
        elif name == "input" or (isinstance(op, graph.ElementwiseOp) and name not in op.SETTINGS):
            changes[name] = restored(value)
    result = b.insert(op.with_(**changes))
    kept = graph.without_axes(permutation, op.axes if isinstance(op, graph.ReduceOp) else ())
    return result.transpose(sorted(kept).index(axis) for axis in kept)


def _laid_out_operands(op: graph.GraphOp) -> list[SSAValue]:
    """The operands whose axes are those that the op's settings speak of."""
    return list(
        op.operands if isinstance(op, graph.ElementwiseOp | graph.ConcatOp) else op.operands[:1]
    )


def _absorbs(operand: SSAValue, permutation: graph.Axes) -> bool:
    """Whether undoing `permutation` on this operand costs no new transpose."""
    if view := producer(operand, graph.TransposeOp):
        return view.permutation == permutation
    if graph.is_constant(operand):
        return (
            graph.splat_of(operand) is not None or is_used_once(operand) or _is_broadcast(operand)
        )
    spread = producer(operand, graph.BroadcastOp)
    axes = [permutation[axis] for axis in spread.axes] if spread else None
    return axes is not None and axes == sorted(axes)


def _is_broadcast(value: SSAValue) -> bool:
    return producer(value, graph.BroadcastOp) is not None


def _last_two_swapped(rank: int) -> graph.Axes:
    return (*range(rank - 2), rank - 1, rank - 2)
