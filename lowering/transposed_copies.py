"""Operands that `align-operands` stores in the order in which their kernel reads them.

Each copy is a `graph.identity`, which fusion stores where it would not store a view.
"""

from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ..dialects import graph
from ..dialects.host import target_device
from ..passes.matching import producer, replace, sole_user, tensor
from ..support.sizes import highest, typical
from .fusion.masks import is_recomputed, transposes_in
from .schedules.contraction import contraction_of
from .schedules.cpu.attention import RegisterAttention
from .schedules.gpu.sums import RowSums
from .summarize_masks import has_long_mask, unbroadcast

FEWEST_ROWS, FEWEST_PRODUCTS = 32, 1 << 24
"""That repay a copy of a dot's right operand."""


class StoreRightOperandByColumn(RewritePattern):
    """AMD's and Intel's matrix units take both operands along k, so this one is stored transposed.

    A constant is packed that way anyhow.
    """

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DotOp, rewriter: PatternRewriter) -> None:
        source, axes = unbroadcast(op.rhs)
        if op.transpose_rhs or graph.is_constant(source) or not RowSums.is_on(target_device(op)):
            return
        rank, problem = graph.spec_of(op.rhs).rank, contraction_of(op)
        if not graph.dtype_of(source).is_half or axes[-2:] != (rank - 2, rank - 1):
            return
        rows, products = typical(problem.m), typical(op.spec.size * problem.k)
        if rows >= FEWEST_ROWS and products >= FEWEST_PRODUCTS:
            copy = tensor(rewriter, source).move_axis(-1, -2).apply(graph.IdentityOp)
            rhs = copy.broadcast([*op.batch_shape, problem.n, problem.k], axes)
            replace(rewriter, op, op.with_(rhs=rhs.value, transpose_rhs=True))


class StoreMaskByKey(RewritePattern):
    """A CPU's attention has its lanes along the queries, so it wants its mask transposed.

    The layers of a model mostly share one mask, and then one copy. A long mask that is cheap to
    compute is not stored at all.
    """

    exact = True
    open_sizes = True

    def __init__(self) -> None:
        self._copies: dict[SSAValue, graph.Tensor] = {}

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if op.mask is None or not RegisterAttention.suits(op, target_device(op)):
            return
        (source, axes), rank = unbroadcast(op.mask), op.spec.rank
        if producer(op.mask, graph.RangedMaskOp) or (has_long_mask(op) and is_recomputed(source)):
            return
        varies = (
            axes[-2:] == (rank - 2, rank - 1) and min(map(highest, graph.shape_of(source)[-2:])) > 1
        )
        if not varies or producer(source, graph.TransposeOp):
            return
        b = graph.GraphBuilder(rewriter)
        if source not in self._copies:
            copy = b.tensor(source).move_axis(-1, -2)
            self._copies[source] = copy if copy.array is not None else copy.apply(graph.IdentityOp)
        mask = b.unfolding().tensor(self._copies[source].value).move_axis(-1, -2)
        replace(rewriter, op, op.with_(mask=mask.broadcast(graph.shape_of(op.mask), axes).value))


class StoreBiasByQuery(RewritePattern):
    """A GPU's attention has its lanes along the keys, which a looked-up bias has far apart."""

    exact = True
    open_sizes = True

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.AttentionOp, rewriter: PatternRewriter) -> None:
        if op.mask is None or target_device(op).kind != "gpu" or highest(op.spec.shape[-2]) == 1:
            return
        for view in transposes_in(op.mask):
            is_stored = isinstance(sole_user(view.result), graph.IdentityOp)
            if view.permutation[-1] != view.spec.rank - 1 and not is_stored:
                rewriter.insertion_point = InsertPoint.before(view)
                copy = graph.GraphBuilder(rewriter).insert(view.with_()).apply(graph.IdentityOp)
                replace(rewriter, view, copy)
                return
