from dataclasses import dataclass

import numpy as np
from xdsl.ir import SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern

from clave import DType, TensorSpec, extend
from clave.dialects import graph
from clave.passes import replace, sole_producer


@extend.op_definition
class LogSumExpOp(extend.KernelOp):
    """`log(sum(exp(x)))` of each row of a matrix."""

    name = "demo.log_sum_exp"
    input: SSAValue = extend.operand_field()

    def infer(self):
        spec = graph.spec_of(self.input)
        extend.require(spec.rank == 2 and spec.dtype.is_float, "expected a matrix of floats")
        return TensorSpec(spec.shape[:1], spec.dtype)

    def compute(self, x):
        return np.log(np.exp(x).sum(axis=1))


class RaiseLogSumExp(RewritePattern):
    joins = "optimize"

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: graph.LogOp, rewriter: PatternRewriter) -> None:
        total = sole_producer(op.input, graph.ReduceOp)
        if total and total.kind == "add" and total.axes == (1,) and op.spec.rank == 1:
            powers = sole_producer(total.input, graph.ExpOp)
            if powers and op.spec.dtype is DType.FLOAT32:
                replace(rewriter, op, LogSumExpOp(powers.input))


@dataclass(frozen=True)
class RowByRow(extend.Schedule):
    name = "row_by_row"

    @classmethod
    def accepts(cls, region):
        return isinstance(region.anchor, LogSumExpOp)

    @classmethod
    def propose(cls, region, device):
        return cls()

    def emit(self, launches):
        x = launches.region.anchor.input
        rows, columns = graph.shape_of(x)
        with launches.kernel() as k, extend.each_position(k, launches.device, [rows]) as (row,):
            total = k.tile("total", k.constant(0, DType.FLOAT32))
            with k.loop(columns) as column:
                total.assign(total.value + k.load(x, (row, column)).apply("exp"))
            k.store((row,), total.value.apply("log"))
