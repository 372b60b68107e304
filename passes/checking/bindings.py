"""The values at which a rewrite of ops with open sizes is tried."""

from collections.abc import Iterator
from itertools import cycle

from xdsl.dialects.func import FuncOp

from ...dialects import graph
from ...dialects.binding import bound_op
from ...support.sizes import Symbol, symbols_of

PRIMES = 3, 5, 7, 2, 11, 13
EQUAL = 4


def at_some_sizes(before: FuncOp, after: FuncOp) -> Iterator[tuple[dict[str, int], FuncOp, FuncOp]]:
    """The lower bounds find what is wrong at 0 or 1, distinct primes what mixes two sizes up, and
    equal values what relies on their differing."""
    ops = (op for function in (before, after) for op in function.walk())
    if not (symbols := symbols_of(size for op in ops for size in graph.open_sizes_of(op))):
        yield {}, before, after
        return
    trials = (
        tuple(symbol.low for symbol in symbols),
        tuple(map(_near, symbols, cycle(PRIMES))),
        tuple(min(max(EQUAL, symbol.low), symbol.high) for symbol in symbols),
    )
    for trial in dict.fromkeys(trials):
        values = {symbol.name: value for symbol, value in zip(symbols, trial)}
        yield values, bound_op(before, values), bound_op(after, values)


def _near(symbol: Symbol, number: int) -> int:
    return min(number if number > symbol.low else symbol.low + number, symbol.high)
