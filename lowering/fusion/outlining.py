"""Turns groups of ops into dispatch regions."""

from collections.abc import Iterable, Sequence

from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph, host
from ...dialects.locations import describe, fused_location
from ...support.errors import IRError
from .groups import Group, HostOp


def outline(block: Block, groups: list[Group]) -> None:
    """Adds a region for each group, and leaves the ops that they replace unused."""
    terminator = block.last_op
    assert terminator is not None
    for op in block.ops:
        if op is not terminator and not isinstance(op, graph.GraphOp | HostOp):
            raise IRError(f"{describe(op)} cannot stand among ops that are not fused yet")
    positions = {op: position for position, op in enumerate(block.ops)}
    members = {
        group: sorted(group.own + group.rematerialized, key=positions.__getitem__)
        for group in groups
    }
    inputs = {group: _inputs(ops) for group, ops in members.items()}
    stored = {value for values in inputs.values() for value in values}
    stored |= {x for op in block.ops if not isinstance(op, graph.GraphOp) for x in op.operands}

    results: dict[SSAValue, SSAValue] = {}
    for group, ops in members.items():
        if (control := group.control) is not None:
            control.operands = [results.get(value, value) for value in control.operands]
            block.insert_op_before(block.detach_op(control), terminator)
            continue
        outputs = [op.result for op in group.own if op.result in stored]
        body = cloned_body(inputs[group], ops, outputs)
        dispatch = host.DispatchOp([results.get(value, value) for value in inputs[group]], body)
        work = [op for op in ops if not isinstance(op, graph.ViewOp | graph.ConstantOp)]
        dispatch.location = fused_location(work or ops)
        block.insert_op_before(dispatch, terminator)
        results.update(zip(outputs, dispatch.results))
    terminator.operands = [results.get(value, value) for value in terminator.operands]


def cloned_body(
    inputs: Sequence[SSAValue], ops: Iterable[Operation], outputs: Sequence[SSAValue]
) -> Block:
    """A dispatch's body: copies of `ops`, which read its arguments in place of `inputs`."""
    body = Block(arg_types=[value.type for value in inputs])
    inside: dict[SSAValue, SSAValue] = dict(zip(inputs, body.args))
    body.add_ops(op.clone(inside) for op in ops)
    body.add_op(host.YieldOp([inside[value] for value in outputs]))
    return body


def _inputs(ops: list[graph.GraphOp]) -> list[SSAValue]:
    made = {op.result for op in ops}
    return list(dict.fromkeys(x for op in ops for x in op.operands if x not in made))
