"""Building branches and loops from Python functions, which may use any tensor around them."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

from xdsl.ir import Block, SSAValue

from ...support.dtypes import DType
from .builder import GraphBuilder
from .control import COUNTER, IfOp, WhileOp, YieldOp
from .tensor import Tensor

LoopBody = Callable[
    [Tensor, list[Tensor]], tuple[Tensor | bool, Sequence[Tensor], Sequence[Tensor]]
]
"""From the iteration's number and the state to: whether to go on, the next state, and rows."""


def branch(
    condition: Tensor,
    on_true: Callable[[], Sequence[Tensor]],
    on_false: Callable[[], Sequence[Tensor]],
) -> list[Tensor]:
    b, blocks = condition.builder, (Block(), Block())
    with _discarded_on_error(*blocks):
        for block, build in zip(blocks, (on_true, on_false)):
            with b.inside(block):
                block.add_op(YieldOp([x.value for x in build()]))
        op = IfOp(condition.value, _capture(*blocks), *blocks)
        op.infer_types()
    return b.insert_all(op)


def loop(
    b: GraphBuilder,
    body: LoopBody,
    state: Sequence[Tensor],
    limit: int,
    condition: Tensor | bool = True,
    or_fail: bool = False,
) -> tuple[Tensor, list[Tensor], list[Tensor]]:
    """Gives the number of iterations, the last state, and the stacked rows. See `WhileOp`."""

    def as_value(flag: Tensor | bool) -> SSAValue:
        return (flag if isinstance(flag, Tensor) else b.constant(flag, DType.BOOL)).value

    block, first = Block(arg_types=[COUNTER, *(x.value.type for x in state)]), as_value(condition)
    with _discarded_on_error(block):
        with b.inside(block):
            counter, *current = map(b.tensor, block.args)
            again, following, rows = body(counter, current)
            block.add_op(YieldOp([as_value(again), *(x.value for x in (*following, *rows))]))
        op = WhileOp(first, [x.value for x in state], _capture(block), block, limit, or_fail)
    iterations, *results = b.insert_all(op)
    return iterations, results[: len(state)], results[len(state) :]


def _capture(*blocks: Block) -> list[SSAValue]:
    """Turns the outer values that the blocks use into arguments of each."""
    inner = {x for block in blocks for op in block.ops for x in op.results}
    inner |= {x for block in blocks for x in block.args}
    used = (x for block in blocks for op in block.ops for x in op.operands)
    captured = list(dict.fromkeys(x for x in used if x not in inner))
    for block in blocks:
        arguments = {x: block.insert_arg(x.type, len(block.args)) for x in captured}
        for op in block.ops:
            op.operands = [arguments.get(x, x) for x in op.operands]
    return captured


@contextmanager
def _discarded_on_error(*blocks: Block) -> Generator[None]:
    try:
        yield
    except Exception:
        for block in blocks:
            (block.parent_op() or block).drop_all_references()
        raise
