"""Outputs that extend an input, as a language model's keys and values do from step to step."""

import numpy as np
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...support.dtypes import Array, TensorSpec
from ...support.signature import Cache
from ...support.sizes import symbols_of
from ..definition import op_definition, operand_field, setting_field
from ..types import dtype_of, shape_of
from .base import GraphOp
from .elementwise import CastOp, IdentityOp
from .function import input_defaults, named_inputs, named_outputs
from .movement import ConcatOp, ReshapeOp, TransposeOp
from .symbols import input_symbols


@op_definition
class AppendOp(GraphOp):
    """`past` and then `new` along `axis`, which becomes the first axis of the result.

    The past is then the start of the result's memory, so a state need write only what is new.
    """

    name = "graph.append"
    MOVES_DATA = True
    past: SSAValue = operand_field()
    new: SSAValue = operand_field()
    axis: int = setting_field()

    def infer(self) -> TensorSpec:
        joined = ConcatOp([self.past, self.new], self.axis)
        joined.drop_all_references()
        shape = list(joined.spec.shape)
        return joined.spec.with_shape([shape.pop(self.axis), *shape])

    def compute(self, past: Array, new: Array) -> Array:
        return np.moveaxis(np.concatenate([past, new], self.axis), self.axis, 0)


def caches(function: FuncOp) -> dict[Cache, ConcatOp | AppendOp]:
    """Each `present = concat(past, new)` whose past has no other use, with the op that joins them.

    All have the lengths of the first, before and after. A cache may be joined in a half type, and
    passed in and out in float32.
    """
    optional, known = input_defaults(function), set(input_symbols(function))
    inputs = {x: name for name, x in named_inputs(function).items() if name not in optional}
    found: dict[ConcatOp | AppendOp, Cache] = {}
    lengths: list[tuple[int, int]] = []
    for name, value in named_outputs(function).items():
        if (op := _joining(value)) is None or op in found:
            continue
        past, length = _before_narrowing(op.operands[0]), shape_of(op.operands[0])[op.axis]
        is_symbol = any(length == symbol.size for symbol in known)
        is_known = known.issuperset(symbols_of(op.spec.shape))
        is_private = past in inputs and past.has_one_use() and op.operands[0].has_one_use()
        if is_private and dtype_of(past) is dtype_of(value) and is_symbol and is_known:
            lengths.append((length, shape_of(value)[op.axis]))
            if lengths[-1] == lengths[0]:
                found[op] = Cache(inputs[past], name, op.axis)
    return {cache: op for op, cache in found.items()}


def _before_narrowing(past: SSAValue) -> SSAValue:
    op = past.owner
    return op.input if isinstance(op, CastOp) and op.dtype.widened is dtype_of(op.input) else past


def _joining(present: SSAValue) -> ConcatOp | AppendOp | None:
    op = present.owner
    while isinstance(op, IdentityOp) or (
        isinstance(op, CastOp) and op.dtype is dtype_of(op.input).widened
    ):
        op = op.input.owner
    if isinstance(op, TransposeOp) and isinstance(source := op.input.owner, AppendOp):
        is_restored = op.permutation == restoring_axes(source)
        return source if is_restored and present.has_one_use() and op.result.has_one_use() else None
    # A transpose that moves no element may have become a reshape since, or nothing.
    if isinstance(source := op.input.owner if isinstance(op, ReshapeOp) else op, AppendOp):
        restored = tuple(source.spec.shape[axis] for axis in restoring_axes(source))
        moves_nothing = all(size == 1 for size in restored[: source.axis])
        return source if moves_nothing and shape_of(present) == restored else None
    return op if isinstance(op, ConcatOp) and len(op.inputs) == 2 else None


def restoring_axes(op: AppendOp) -> tuple[int, ...]:
    """The permutation that gives the result the axes of the operands."""
    return *range(1, op.axis + 1), 0, *range(op.axis + 1, op.spec.rank)
