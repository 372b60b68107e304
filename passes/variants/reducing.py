"""Shrinking IR for as long as it stays of interest."""

import random
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ...dialects import graph
from ...dialects.text import verify_ir
from ...support.errors import IRError
from ...support.sizes import typical
from .rebuilding import Changes, module_of, rebuilt
from .varying import fixed_sizes


def reduced(module: ModuleOp, is_interesting: Callable[[ModuleOp], bool]) -> ModuleOp:
    """No single step makes the result smaller and leaves it interesting."""
    while True:
        limit = size_of(module)
        smaller = (x for x in _candidates(module) if x and size_of(x) < limit and _is_valid(x))
        if (found := next(filter(is_interesting, smaller), None)) is None:
            return module
        module = found


def size_of(module: ModuleOp) -> tuple[int, int, int, int]:
    """Its ops, its results, their elements, and its constants that hold several numbers."""
    ops = [op for function in graph.functions(module) for op in function.walk()]
    values = [x for op in ops for x in op.operands if not isinstance(op, FuncOp)]
    elements = sum(typical(graph.spec_of(x).size) for x in values)
    tables = sum(isinstance(op, graph.ConstantOp) and not op.is_splat for op in ops)
    return len(ops), len(values), elements, tables


def _is_valid(module: ModuleOp) -> bool:
    try:
        verify_ir(module)
    except IRError:
        return False
    return True


def _candidates(module: ModuleOp) -> Iterator[ModuleOp | None]:
    """The boldest first."""
    if len(functions := graph.functions(module)) > 1:
        yield from (ModuleOp([each.clone()], dict(module.attributes)) for each in functions)
        return
    for function in functions:
        *ops, terminator = function.body.ops
        results = list(terminator.operands)
        computed = [op for op in ops if op.results and op.operands]
        yield from (_excerpt(function, [x]) for x in results if results[1:])
        for position in _coarse_to_fine(len(computed)):
            yield _excerpt(function, computed[position].results[:1])
            yield _excerpt(function, results, as_inputs=computed[: position + 1])
        for op in computed:
            yield _excerpt(function, results, as_inputs=[op])
            same = (x for x in op.operands if x.type == op.results[0].type)
            yield from (_excerpt(function, results, bypass=(op.results[0], x)) for x in same)
        yield from _simpler(function)


def _simpler(function: FuncOp) -> Iterator[ModuleOp | None]:
    sizes, choices = fixed_sizes(function), random.Random(0)
    for size in reversed(sizes):
        for new in dict.fromkeys(n for n in (1, 2, 3, size // 2) if 0 < n < size):
            multiples = {n: n // size * new for n in sizes if n and n % size == 0}
            for changed in [{size: new}, multiples][: len(multiples)]:
                yield rebuilt(function, Changes(sizes=changed), choices)
    for op in function.body.ops:
        if isinstance(op, graph.ConstantOp) and not op.is_splat:
            yield rebuilt(function, Changes(constants={op: np.ones(1)}), choices)


def _coarse_to_fine(count: int) -> list[int]:
    """The middle, the quarters, and so on."""
    return sorted(range(count), key=lambda position: -(position + 1 & -position - 1))


def _excerpt(
    function: FuncOp,
    results: Sequence[SSAValue],
    as_inputs: Sequence[Operation] = (),
    bypass: tuple[SSAValue, SSAValue] | None = None,
) -> ModuleOp:
    body, cut = Block(arg_types=function.body.block.arg_types), set(as_inputs)
    copies: dict[SSAValue, SSAValue] = dict(zip(function.args, body.args))
    for op in list(function.body.ops)[:-1]:
        if op in cut and not graph.is_constant(op.results[0]):
            copies |= {x: body.insert_arg(x.type, len(body.args)) for x in op.results}
        else:
            body.add_op(op.clone(copies))
        if bypass and bypass[0] in op.results:
            copies[bypass[0]] = copies[bypass[1]]
    return module_of(body, [copies[x] for x in results], function)
