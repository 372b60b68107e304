"""An elementwise op, which fuses wherever Clave's own do, and the pattern that makes it."""

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from clave import DType, extend
from clave.dialects import graph
from clave.passes import either_order, producer, replace, sole_producer, splat_of


@extend.op_definition
class SoftsignOp(extend.ElementwiseOp):
    """`x / (1 + |x|)`."""

    name = "example.softsign"
    DTYPES = (DType.FLOAT32,)
    input: SSAValue = extend.operand_field()

    def compute(self, x: np.ndarray) -> np.ndarray:
        return x / (np.abs(x) + 1)

    def emit(self, x: extend.Value) -> extend.Value:
        return x / (x.apply("abs") + 1)


class RaiseSoftsign(RewritePattern):
    """x / (1 + |x|) -> softsign(x)."""

    exact = open_sizes = True
    joins = "optimize"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.DivOp, rewriter: PatternRewriter) -> None:
        total = sole_producer(op.rhs, graph.AddOp)
        for term, one in either_order(total) if total and op.spec.dtype is DType.FLOAT32 else ():
            size = producer(term, graph.AbsOp)
            if size and size.input is op.lhs and splat_of(one) == 1:
                replace(rewriter, op, SoftsignOp(op.lhs))
