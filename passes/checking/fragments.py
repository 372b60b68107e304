"""Cutting the ops that a rewrite touched out of their function, as they were before and after."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import LocationAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from ...dialects import graph

FURTHEST_MEETING = 24
EXTRA_DEPTHS = (0, 2, 6, 16)


@dataclass(frozen=True)
class Definition:
    """An op as it stood, which outlives changes to the op."""

    position: int
    operands: tuple[SSAValue, ...]
    properties: Mapping[str, Attribute]
    location: LocationAttr


Snapshot = dict[Operation, Definition]


def snapshot(block: Block) -> Snapshot:
    return {
        op: Definition(position, tuple(op.operands), dict(op.properties), op.location)
        for position, op in enumerate(block.ops)
    }


def changed_values(before: Snapshot, after: Snapshot) -> list[tuple[SSAValue, SSAValue]]:
    """Pairs of an old value and the one that must now hold the same elements."""
    pairs: list[tuple[SSAValue, SSAValue]] = []
    for op, new in after.items():
        old = before.get(op)
        if old is None or (old.operands, old.properties) == (new.operands, new.properties):
            continue
        swapped = [pair for pair in zip(old.operands, new.operands) if pair[0] is not pair[1]]
        same_op = old.properties == new.properties and len(old.operands) == len(new.operands)
        was_erased = all(
            isinstance(x.owner, Operation) and x.owner not in after for x, _ in swapped
        )
        # An op that was changed in place answers only for its own result.
        in_place = isinstance(op, graph.GraphOp) and not (same_op and was_erased)
        pairs += [(op.results[0], op.results[0])] if in_place else swapped
    return list(dict.fromkeys(pairs))


class Fragments:
    """Two small functions of the same inputs, which compute `old` and `new`."""

    def __init__(self, before: Snapshot, after: Snapshot, old: SSAValue, new: SSAValue) -> None:
        self._snapshots, self._results = (before, after), (old, new)
        self._inside: set[Operation] = set()
        if isinstance(new.owner, Operation) and new is old:
            self._inside.add(new.owner)

    def widening(self) -> Iterator[tuple[FuncOp, FuncOp]]:
        """Ever larger pairs. A rewrite is right if any pair agrees, and may rely on distant ops."""
        smallest = set(self._inside)
        # Ops that were erased as duplicates have as many twins, which the other side must take in.
        for _ in range(FURTHEST_MEETING + len(self._cone(0)[0])):
            old_inputs, new_inputs = (set(self._cone(side)[1]) for side in (0, 1))
            if old_inputs == new_inputs or not self._grow():
                break
        else:
            self._inside = smallest
        for depth in EXTRA_DEPTHS:
            grown = [self._grow() for _ in range(depth)]
            if depth and not any(grown):
                return
            inputs = list(dict.fromkeys(self._cone(0)[1] + self._cone(1)[1]))
            yield self._function("before", 0, inputs), self._function("after", 1, inputs)

    def _grow(self) -> bool:
        """Takes in the latest op that feeds either side."""
        owners = [value.owner for side in (0, 1) for value in self._cone(side)[1]]
        ops = [op for op in owners if isinstance(op, graph.GraphOp)]
        if ops:
            self._inside.add(max(ops, key=lambda op: self._snapshots[1][op].position))
        return bool(ops)

    def _cone(self, side: int) -> tuple[list[Operation], list[SSAValue]]:
        """The ops of one side in order, and its inputs. Constants are never inputs."""
        before, after = self._snapshots
        ops: list[Operation] = []
        inputs: list[SSAValue] = []
        pending = [self._results[side]]
        while pending:
            op = (value := pending.pop()).owner
            if op in ops or value in inputs:
                continue
            if isinstance(op, graph.GraphOp | graph.ControlOp) and (
                op in self._inside
                or op not in before
                or op not in after
                or graph.is_constant(value)
            ):
                ops.append(op)
                pending += self._snapshots[side][op].operands
            else:
                inputs.append(value)
        return sorted(ops, key=lambda op: self._snapshots[side][op].position), inputs

    def _function(self, name: str, side: int, inputs: Sequence[SSAValue]) -> FuncOp:
        body = Block(arg_types=[value.type for value in inputs])
        copies: dict[SSAValue, SSAValue] = dict(zip(inputs, body.args))
        for argument in body.args:
            argument.name_hint = f"in{argument.index}"
        for op in self._cone(side)[0]:
            definition = self._snapshots[side][op]
            copy = type(op).create(
                operands=[copies[operand] for operand in definition.operands],
                result_types=op.result_types,
                properties=definition.properties,
                location=definition.location,
                regions=[region.clone() for region in op.regions],
            )
            body.add_op(copy)
            copies.update(zip(op.results, copy.results))
        result = copies[self._results[side]]
        body.add_op(ReturnOp(result))
        return FuncOp(name, (body.arg_types, [result.type]), Region(body))
