"""Undoing those of Clave's merges that cost time in other runtimes."""

import math
from typing import cast

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ....dialects import graph
from ....dialects.graph.arrays import along_axis
from ....dialects.graph.splits import split_of
from ....support.sizes import is_open


def unmerge_convolutions(function: FuncOp) -> None:
    """onnxruntime would leave its blocked layout to split their result."""
    sources = dict.fromkeys(op.input for op in function.walk() if isinstance(op, graph.SliceOp))
    for source in sources:
        axis, pieces = split_of(source) or (None, [])
        for op in pieces if axis == 1 else []:
            b = graph.GraphBuilder(Builder(InsertPoint.before(op)))
            if alone := _channels(b, source, slice(op.starts[1], op.starts[1] + op.shape[1])):
                Rewriter.replace_op(op, [], [alone.value])


def _channels(b: graph.GraphBuilder, value: SSAValue, kept: slice) -> graph.Tensor | None:
    """Of a convolution, perhaps with a bias and a ReLU, as a layer of their own."""
    op = value.owner
    if isinstance(op, graph.ReluOp) and op.input.has_one_use():
        inner = _channels(b, op.input, kept)
        return inner and inner.apply(graph.ReluOp)
    if isinstance(op, graph.AddOp) and op.lhs.has_one_use():
        constant = graph.constant_of(op.rhs)
        bias = None if constant is None else along_axis(constant, 1)
        if bias is None or (inner := _channels(b, op.lhs, kept)) is None:
            return None
        return inner + b.constant(bias[kept]).broadcast(inner.shape, [1])
    if isinstance(op, graph.ConvOp) and (op.groups, op.channel_axis) == (1, 1):
        weights = graph.constant_of(op.weights)
        if weights is not None and not op.integer:
            return b.insert(op.with_(weights=b.constant(weights[kept]).value))
    return None


def restore_averages(function: FuncOp) -> None:
    """ONNX pools no sums, so an average takes its factor back from the weights that absorbed it."""
    for op in [op for op in function.walk() if isinstance(op, graph.ConvOp)]:
        pool, weights = op.input.owner, graph.constant_of(op.weights)
        is_sum = isinstance(pool, graph.PoolOp) and pool.kind == "add" and op.input.has_one_use()
        if not is_sum or weights is None or weights.dtype != np.float32:
            continue
        if not is_open(window := cast(graph.PoolOp, pool).window):
            b, count = graph.GraphBuilder(Builder(InsertPoint.before(op))), math.prod(window)
            average, scaled = b.tensor(op.input) * (1 / count), b.constant(weights * count)
            restored = b.insert(op.with_(input=average.value, weights=scaled.value))
            Rewriter.replace_op(op, [], [restored.value])
