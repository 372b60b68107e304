"""Runs graph IR with the NumPy meaning of each op: the reference for everything else."""

from collections import Counter
from collections.abc import Sequence

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator

from ..support.dtypes import Array
from ..support.errors import IRError
from .graph import GraphOp
from .host import DispatchOp
from .locations import describe


def interpret(block: Block, arguments: Sequence[Array]) -> list[Array]:
    """The values that `block` returns or yields."""
    values: dict[SSAValue, Array] = dict(zip(block.args, arguments, strict=True))
    reads_left = Counter(operand for op in block.ops for operand in op.operands)
    for op in block.ops:
        operands = [values[operand] for operand in op.operands]
        if op.has_trait(IsTerminator):
            return operands
        values.update(zip(op.results, evaluate(op, operands)))
        reads_left.subtract(op.operands)
        for operand in op.operands:
            if not reads_left[operand]:
                values.pop(operand, None)
    return []


def evaluate(op: Operation, operands: Sequence[Array]) -> list[Array]:
    if isinstance(op, GraphOp):
        return [op.evaluate(*operands)]
    if isinstance(op, DispatchOp):
        return interpret(op.body.block, operands)
    raise IRError(f"{describe(op)} has no reference meaning; only graph IR runs on the ref target")
