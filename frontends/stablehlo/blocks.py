"""Blocks of ops as StableHLO: a function's own, and those of its branches and loops."""

from collections.abc import Sequence

from xdsl.ir import Block, SSAValue

from ...dialects import graph
from ...support.dtypes import DType, TensorSpec
from .operators import convert
from .writer import Value, Writer

_COUNT = TensorSpec((), DType.INT64)


def convert_block(w: Writer, block: Block, arguments: Sequence[Value]) -> list[Value]:
    """Gives what it returns or yields."""
    values: dict[SSAValue, Value] = dict(zip(block.args, arguments))
    *ops, last = block.ops
    for op in ops:
        operands = [values[x] for x in op.operands]
        if isinstance(op, graph.IfOp):
            results = _branch(w, op, *operands)
        elif isinstance(op, graph.WhileOp):
            results = _loop(w, op, *operands)
        else:
            results = [convert(w, op, operands)]
        values.update(zip(op.results, results, strict=True))
    return [values[x] for x in last.operands]


def _branch(w: Writer, op: graph.IfOp, condition: Value, *inputs: Value) -> list[Value]:
    def side(block: Block) -> str:
        return w.region([], lambda: convert_block(w, block, inputs))

    sides = [side(region.block) for region in op.regions]
    return w.results("if", [condition], map(graph.spec_of, op.results), sides)


def _loop(w: Writer, op: graph.WhileOp, condition: Value, *inputs: Value) -> list[Value]:
    """It carries the condition, and then what becomes its results: counter, state and stacks."""
    count = op.state_count.data
    stacks = [w.full(graph.spec_of(x), 0) for x in op.results[1 + count :]]
    start = [condition, w.full(_COUNT, 0), *inputs[:count], *stacks]
    specs = [x.spec for x in start]

    def test(holds: Value, turn: Value, *_: Value) -> list[Value]:
        return [w.like("and", holds, w.compare("lt", turn, w.full(_COUNT, op.limit.data)))]

    def step(_: Value, turn: Value, *carried: Value) -> list[Value]:
        arguments = [turn, *carried[:count], *inputs[count:]]
        holds, *yielded = convert_block(w, op.body.block, arguments)
        rows = zip(carried[count:], yielded[count:])
        filled = [_with_row(w, stack, row, turn) for stack, row in rows]
        return [holds, w.like("add", turn, w.full(_COUNT, 1)), *yielded[:count], *filled]

    if not op.limit.data:  # an empty stack has no room for the body's row
        return start[1:]
    return w.results("while", start, specs, [w.region(specs, test), w.region(specs, step)])[1:]


def _with_row(w: Writer, stack: Value, row: Value, position: Value) -> Value:
    corner = [position, *[w.full(_COUNT, 0)] * row.spec.rank]
    update = w.reshape(row, [1, *row.spec.shape])
    return w.op("dynamic_update_slice", [stack, update, *corner], stack.spec)
