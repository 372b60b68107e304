"""Helpers that keep patterns short."""

from collections.abc import Iterator
from typing import TypeVar

from xdsl.builder import Builder
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter
from xdsl.rewriter import InsertPoint

from ..dialects import graph
from ..dialects.graph.folding import SMALL_CONSTANT_BYTES, stored_bytes
from ..support.dtypes import Array

OpT = TypeVar("OpT", bound=Operation)


def producer(value: SSAValue, kind: type[OpT]) -> OpT | None:
    """The op that makes `value`, if it is of this kind."""
    return value.owner if isinstance(value.owner, kind) else None


def sole_producer(value: SSAValue, kind: type[OpT]) -> OpT | None:
    """Like `producer`, but only if no second op uses `value`, so that a rewrite removes it."""
    return producer(value, kind) if is_used_once(value) else None


def is_used_once(value: SSAValue) -> bool:
    """Whether exactly one op uses `value`."""
    first = value.first_use
    return first is not None and all(use.operation is first.operation for use in value.uses)


def sole_user(value: SSAValue) -> Operation | None:
    return value.first_use.operation if value.first_use and is_used_once(value) else None


def either_order(op: graph.BinaryOp) -> Iterator[tuple[SSAValue, SSAValue]]:
    """The operands of a commutative op, both ways round."""
    yield op.lhs, op.rhs
    yield op.rhs, op.lhs


def with_constant(op: graph.BinaryOp | None) -> tuple[SSAValue, Array] | None:
    """The other operand and the constant, if a commutative op has exactly one constant."""
    for other, candidate in either_order(op) if op else ():
        if (array := graph.constant_of(candidate)) is not None and not graph.is_constant(other):
            return other, array
    return None


def tensor(rewriter: PatternRewriter, value: SSAValue) -> graph.Tensor:
    """`value` with NumPy's operators, which insert their ops before the matched one."""
    return graph.GraphBuilder(rewriter).tensor(value)


def builder_at(point: InsertPoint, source: Operation | None) -> graph.GraphBuilder:
    """For use outside a pattern. New ops get the location of `source`."""

    def locate(op: Operation) -> None:
        op.location = source.location if source else op.location

    return graph.GraphBuilder(Builder(point, operation_insertion_handler=[locate]))


def replace(
    rewriter: PatternRewriter, op: Operation, new: graph.Tensor | SSAValue | Operation
) -> None:
    """Replaces the one result of `op` with a tensor, a value, or an op that is not yet inserted."""
    if isinstance(new, Operation):
        rewriter.replace(op, new)
    else:
        rewriter.replace(op, [], [new.value if isinstance(new, graph.Tensor) else new])


def is_private(constant: SSAValue) -> bool:
    """Whether a changed copy of a constant adds little: it is small, or has no other user."""
    spread = producer(constant, graph.BroadcastOp)
    is_shared = not is_used_once(constant) or (spread and not is_used_once(spread.input))
    return not is_shared or stored_bytes(constant) <= 4 * SMALL_CONSTANT_BYTES
