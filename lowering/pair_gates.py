"""The `pair-gates` pass."""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..dialects import graph
from ..dialects.host import target_device
from ..passes.driver import PatternPass
from ..passes.matching import is_private, replace, sole_user
from ..support.dtypes import DType
from ..support.sizes import Dim
from .schedules.gpu.matvec import is_matvec

LONGEST_BRANCH = 16


class PairGate(RewritePattern):
    """f(y[:n], y[n:]), where y = layer(x, w) -> f(y[0::2], y[1::2]), with w's columns dealt out.

    A work-item then holds both sums of a gate, and the layer's epilogue can combine them.
    """

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp | graph.ConvOp, rewriter: PatternRewriter) -> None:
        if not is_tiled_layer(op) or not _has_own_weights(op):
            return
        chain = _with_followers(op)
        if (halves := _halves(chain[-1].result)) is None:
            return
        if _reached(halves[0]).isdisjoint(_reached(halves[1])):
            return
        rewriter.insertion_point = InsertPoint.before(chain[-1])
        b = graph.GraphBuilder(rewriter)
        outputs = 0 if isinstance(op, graph.ConvOp) or op.transpose_rhs else 1
        weights = _dealt(b.tensor(op.operands[1]), outputs).value
        y = b.insert(op.with_operands([op.operands[0], weights]))
        for follower in chain[1:]:
            operands = [
                _dealt_constant(b, x) if graph.is_constant(x) else y for x in follower.operands
            ]
            y = b.insert(follower.with_operands([x.value for x in operands]))
        for half, member in zip(halves, (y.apply(graph.DeinterleaveOp, n) for n in (0, 1))):
            replace(rewriter, half, member)


def is_tiled_layer(op: graph.GraphOp) -> bool:
    """Whether a GPU's tiles compute it, whose work-items store neighbouring channels together."""
    if isinstance(op, graph.DotOp):
        is_dense = not op.batch_shape and not is_matvec(op)
    else:
        is_dense = isinstance(op, graph.ConvOp) and (op.groups, op.channel_axis + 1) == (
            1,
            op.spec.rank,
        )
    is_float = op.spec.dtype.widened is DType.FLOAT32
    return is_dense and is_float and target_device(op).kind == "gpu"


def _has_own_weights(op: graph.GraphOp) -> bool:
    """A model with caches shares them with its kernels for one row, which fold a gate otherwise."""
    weights, function = op.operands[1], op.parent_op()
    has_caches = isinstance(function, FuncOp) and bool(graph.presents(function))
    return isinstance(weights.owner, graph.ConstantOp) and is_private(weights) and not has_caches


def _with_followers(op: graph.GraphOp) -> list[graph.GraphOp]:
    """And the ops, such as adding a bias, that take only its result and constants."""
    chain = [op]
    while isinstance(user := sole_user(chain[-1].result), graph.ElementwiseOp):
        if not all(x is chain[-1].result or graph.is_constant(x) for x in user.operands):
            break
        chain.append(user)
    return chain


def _halves(whole: SSAValue) -> list[graph.SliceOp] | None:
    *outer, size = graph.shape_of(whole)
    users = [use.operation for use in whole.uses]
    cuts = [op for op in users if isinstance(op, graph.SliceOp) and set(op.steps) == {1}]
    if len(users) != 2 or isinstance(size, Dim) or size % 2:
        return None
    starts = {op.starts[-1]: op for op in cuts if op.shape == (*outer, size // 2)}
    return [starts[0], starts[size // 2]] if starts.keys() == {0, size // 2} else None


def _reached(start: graph.GraphOp) -> set[Operation]:
    """Through elementwise ops."""
    found: list[Operation] = [start]
    for op in found:
        users = (use.operation for use in op.results[0].uses)
        found += (x for x in users if isinstance(x, graph.ElementwiseOp) and x not in found)
        if len(found) > LONGEST_BRANCH:
            break
    return set(found)


def _dealt(x: graph.Tensor, axis: int) -> graph.Tensor:
    split = x.reshape([*x.shape[:axis], 2, x.shape[axis] // 2, *x.shape[axis + 1 :]])
    return split.move_axis(axis, axis + 1).reshape(x.shape)


def _dealt_constant(b: graph.GraphBuilder, constant: SSAValue) -> graph.Tensor:
    """Along the last axis, without spelling out a broadcast."""
    x, spread = b.tensor(constant), constant.owner
    if not isinstance(spread, graph.BroadcastOp):
        return _dealt(x, x.rank - 1)
    if x.rank - 1 not in spread.axes:
        return x
    return _dealt(b.tensor(spread.input), len(spread.axes) - 1).broadcast(x.shape, spread.axes)


@dataclass(frozen=True)
class PairGates(PatternPass):
    """On a GPU, puts the two halves of a gated layer side by side, for its epilogue to combine."""

    name = "pair-gates"
    patterns = (PairGate(),)
