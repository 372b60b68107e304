"""Fixing open sizes, when asked to or when a pattern cannot do without their values."""

import warnings
from collections.abc import Callable, Mapping
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ..dialects import graph, host
from ..dialects.binding import bind_sizes
from ..passes.driver import run_pass
from ..support.errors import InputError, PatternError
from ..support.sizes import OpenSizeError, symbols_of

T = TypeVar("T")


def with_sizes(module: ModuleOp, values: Mapping[str, int]) -> ModuleOp:
    """A copy, in which those sizes are fixed."""
    if values and any(isinstance(op, host.DownloadOp) for op in module.walk()):
        raise InputError("the program is lowered already, so its open sizes cannot be fixed")
    bind_sizes(copy := module.clone(), values)
    return copy


def fixing_sizes(module: ModuleOp, attempt: Callable[[ModuleOp], T]) -> T:
    """Gives `attempt` a copy to change. If that stops halfway for want of a size, it gets another,
    with that size fixed at its typical value."""
    while True:
        try:
            return attempt(module.clone())
        except OpenSizeError as error:
            if not error.node:
                raise
            module = with_sizes(module, _typical_values(module, error))


def run_named(pass_: ModulePass, context: Context, module: ModuleOp) -> None:
    """Like `run_pass`, but a pass that needs a size outside any pattern takes the blame itself."""
    try:
        run_pass(pass_, context, module)
    except OpenSizeError as error:
        error.node = error.node or f"the pass {pass_.name}"
        raise


def _typical_values(module: ModuleOp, error: OpenSizeError) -> dict[str, int]:
    given = {x for function in graph.functions(module) for x in graph.input_symbols(function)}
    needed = symbols_of([error.size])
    if not needed or not given.issuperset(needed):
        raise PatternError(f"{error.node} needs a size that depends on data: {error}") from None
    changes = ", and ".join(f"dimension {x.name!r} is fixed at {x.like}" for x in needed)
    warnings.warn(f"{changes}, since {error.node} depends on it", stacklevel=1)
    return {symbol.name: symbol.like for symbol in needed}
