"""Variants of a function, in which a pattern may miss a condition."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, Literal, cast, get_args, get_origin

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.text import print_ir
from ...support.dtypes import DType
from ...support.sizes import is_open
from .rebuilding import Changes, rebuilt

ATTEMPTS_FOR_EACH = 30
_NUMBERS = 0.0, -0.0, 1.0, -1.0, 2.0, 0.5, -2.5, 3.0, 100.0, 1e-3, math.inf, -math.inf
_TYPES = (
    DType.FLOAT32,
    DType.FLOAT16,
    DType.FLOAT64,
    DType.INT32,
    DType.INT8,
    DType.UINT8,
    DType.BOOL,
)


def variants(module: ModuleOp, count: int, seed: int = 0) -> Iterator[ModuleOp]:
    """Up to `count` that differ, each with one to three changes to one function."""
    choices, seen = random.Random(seed), set[str]()
    functions = [each for each in graph.functions(module) if _ops(each)]

    def attempts() -> Iterator[ModuleOp]:
        for number in range(ATTEMPTS_FOR_EACH * count if functions else 0):
            function, changes = functions[number % len(functions)], Changes()
            for change in choices.choices(_CHANGES, k=choices.choice([1, 1, 2, 3])):
                change(function, changes, choices)
            if (found := rebuilt(function, changes, choices)) and (
                text := print_ir(found)
            ) not in seen:
                seen.add(text)
                yield found

    return islice(attempts(), count)


def _ops(function: FuncOp) -> list[graph.GraphOp]:
    return [op for op in function.body.ops if isinstance(op, graph.GraphOp)]


def _values(function: FuncOp) -> list[SSAValue]:
    return [*function.args, *(op.result for op in _ops(function))]


def fixed_sizes(function: FuncOp) -> list[int]:
    return sorted({n for x in _values(function) for n in graph.shape_of(x) if not is_open([n])})


def _other_size(size: int, function: FuncOp, choices: random.Random) -> int:
    return choices.choice([1, 1, 2, 3, 5, size + 1, 2 * size, *fixed_sizes(function)[:4]])


def _change_a_size(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    """Everywhere, and perhaps in its multiples, which a reshape may have made."""
    if sizes := [size for size in fixed_sizes(function) if size]:
        old = choices.choice(sizes)
        new, multiples = _other_size(old, function, choices), choices.random() < 0.3
        changes.sizes |= {
            n: n // old * new for n in sizes if n == old or (multiples and n % old == 0)
        }


def _change_an_axis(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    """Of one input, so that sizes which were equal no longer are."""
    if inputs := [x for x in function.args if graph.shape_of(x) and not graph.spec_of(x).is_open]:
        shape = list(graph.shape_of(value := choices.choice(inputs)))
        axis = choices.randrange(len(shape))
        shape[axis] = _other_size(shape[axis], function, choices)
        changes.shapes[value] = tuple(shape)


def _change_a_type(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    present = list(dict.fromkeys(map(graph.dtype_of, _values(function))))
    changes.types[choices.choice(present)] = choices.choice(_TYPES)


def _change_a_constant(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    if constants := [op for op in _ops(function) if isinstance(op, graph.ConstantOp)]:
        op = choices.choice(constants)
        old, drawn = op.array.astype(np.float64), choices.choices(_NUMBERS[:-2], k=7)
        options = [np.array(choices.choice(_NUMBERS))] * 3 + [-old, old + 1, np.array(drawn)]
        changes.constants[op] = choices.choice(options)


def _change_a_setting(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    settings = [(op, *each) for op in _ops(function) for each in op.SETTINGS.items()]
    if named := [(op, name, field) for op, name, field in settings if field.from_type is None]:
        op, name, field = choices.choice(named)
        old = getattr(op, name)
        is_choice = get_origin(field.hint) is Literal
        new = choices.choice(get_args(field.hint)) if is_choice else _near(old, choices)
        changes.fields.setdefault(op, {})[name] = new


def _near(value: Any, choices: random.Random) -> Any:
    if isinstance(value, bool):
        return not value
    if isinstance(value, float):
        return choices.choice([*_NUMBERS[:-2], -value])
    if isinstance(value, int):
        return choices.choice([0, 1, 2, value + 1, value - 1])
    if not isinstance(value, tuple) or not (items := list(cast(Sequence[Any], value))):
        return cast(Any, value)
    if choices.random() < 0.3:
        return choices.sample(items, len(items))
    position = choices.randrange(len(items))
    items[position] = _near(items[position], choices)
    return items


def _change_an_operand(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    if pairs := [op for op in _ops(function) if isinstance(op, graph.BinaryOp)]:
        op = choices.choice(pairs)
        lhs, rhs = choices.choice([(op.rhs, op.lhs), (op.rhs, op.lhs), (op.lhs, op.lhs)])
        changes.fields.setdefault(op, {}).update(lhs=lhs, rhs=rhs)


def _add_a_user(function: FuncOp, changes: Changes, choices: random.Random) -> None:
    changes.also_returned.append(choices.choice(_ops(function)).result)


_CHANGES: list[Callable[[FuncOp, Changes, random.Random], None]] = [
    _change_a_size,
    _change_an_axis,
    _change_a_type,
    _change_a_constant,
    _change_a_setting,
    _change_a_setting,
    _change_an_operand,
    _add_a_user,
]
