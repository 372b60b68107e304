"""Runs graph IR with the NumPy meaning of each op: the reference for everything else."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from ..support.custom_ops import registered
from ..support.dtypes import Array
from ..support.errors import InputError, IRError
from ..support.sizes.matching import Measured, solve
from .binding import bound_op
from .graph import BindOp, CustomOp, GraphOp, IfOp, WhileOp, open_sizes_of, spec_of
from .host import DispatchOp, JoinOp
from .locations import describe


def interpret(
    block: Block, arguments: Sequence[Array], sizes: Mapping[str, int] = {}
) -> list[Array]:
    """The values that `block` returns or yields. `sizes` has the values of its symbols."""
    values: dict[SSAValue, Array] = dict(zip(block.args, arguments, strict=True))
    reads_left = Counter(operand for op in block.ops for operand in op.operands)
    for op in block.ops:
        operands = [values[operand] for operand in op.operands]
        if op.has_trait(IsTerminator):
            return operands
        if isinstance(op, BindOp):
            count = int(operands[0])
            sizes = solve([Measured(op.size, count, f"{op.place} {count}")], sizes)
        else:
            values.update(zip(op.results, evaluate(op, operands, sizes)))
        reads_left.subtract(op.operands)
        for operand in op.operands:
            if not reads_left[operand]:
                values.pop(operand, None)
    return []


def evaluate(
    op: Operation, operands: Sequence[Array], sizes: Mapping[str, int] = {}
) -> list[Array]:
    """An op's meaning is written for numbers, so one with open sizes is bound first."""
    if sizes and (op.regions or any(True for _ in open_sizes_of(op))):
        op = bound_op(op, sizes)
    if isinstance(op, GraphOp):
        return [op.evaluate(*operands)]
    if isinstance(op, CustomOp):
        return registered(op.operator.data).computed(
            operands, op.json, list(map(spec_of, op.results))
        )
    if isinstance(op, DispatchOp):
        return interpret(op.body.block, operands)
    if isinstance(op, JoinOp):
        return [np.concatenate(operands, op.axis)]
    if isinstance(op, IfOp):
        return interpret((op.on_true if operands[0] else op.on_false).block, operands[1:])
    if isinstance(op, WhileOp):
        return _repeat(op, *operands)
    raise IRError(f"{describe(op)} has no reference meaning; only graph IR runs on the ref target")


def _repeat(op: WhileOp, condition: Array, *inputs: Array) -> list[Array]:
    count, done = op.state_count.data, 0
    state, fixed = inputs[:count], inputs[count:]
    stacks = [np.zeros(s.shape, s.dtype.numpy) for s in map(spec_of, op.results[1 + count :])]
    while condition and done < op.limit.data:
        condition, *values = interpret(op.body.block, [np.array(done, np.int64), *state, *fixed])
        state = values[:count]
        for stack, row in zip(stacks, values[count:]):
            stack[done] = row
        done += 1
    if condition and op.fault:
        raise InputError(op.fault)
    return [np.array(done, np.int64), *state, *stacks]
