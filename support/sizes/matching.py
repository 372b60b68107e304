"""Finding the values of symbols from the shapes that a run is given."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..errors import InputError
from .algebra import Dim, Size, Symbol, bound, split, symbols_of


class SizeMismatchError(InputError):
    """A size is outside what the program was compiled for, though the model may take it."""


@dataclass(frozen=True)
class Measured:
    """A size that a program expects, the number that it got, and where, for messages."""

    size: Size
    number: int
    place: str


def measure(name: str, expected: Sequence[Size], shape: Sequence[int]) -> list[Measured]:
    """The open sizes of an input, whose fixed ones have been checked."""
    return [
        Measured(size, number, f"input {name!r} has {number} on axis {axis}")
        for axis, (size, number) in enumerate(zip(expected, shape))
        if isinstance(size, Dim)
    ]


def solve(measured: Iterable[Measured], known: Mapping[str, int] = {}) -> dict[str, int]:
    """Adds to `known` the values for which each size is its number."""
    values, pending = dict(known), list(measured)
    sources: dict[str, str] = {}
    while pending:
        sizes = (bound(each.size, values) for each in pending)
        found = next(((n, x) for n, x in enumerate(sizes) if is_solvable(x)), None)
        if found is None:
            raise InputError(f"{pending[0].place}, which does not tell {pending[0].size}")
        each, size = pending.pop(found[0]), found[1]
        for symbol in symbols_of([size]):
            values[symbol.name], sources[symbol.name] = _solved(symbol, size, each), each.place
        if (wanted := bound(each.size, values)) != each.number:
            causes = [sources[x.name] for x in symbols_of([each.size]) if x.name in sources]
            since = f", since {' and '.join(causes)}" if causes else ""
            raise SizeMismatchError(f"{each.place}, but {_named(each.size)} is {wanted}{since}")
    return values


def is_solvable(size: Size) -> bool:
    """Whether it is a number, or a multiple of one symbol plus a number."""
    if not isinstance(size, Dim):
        return True
    return isinstance(size.atoms[0], Symbol) and sum(map(len, size.terms)) == 1


def _solved(symbol: Symbol, size: Size, measured: Measured) -> int:
    factor, offset = split(size, symbol.size)
    value, excess = divmod(measured.number - offset, factor)
    if excess or not symbol.low <= value <= symbol.high:
        whole = "" if measured.size == symbol.size else f"it should be {measured.size}, and "
        raise SizeMismatchError(
            f"{measured.place}, but {whole}dimension {symbol.name!r} should be {symbol.range}"
        )
    return value


def _named(size: Size) -> str:
    symbols = symbols_of([size])
    return f"dimension {symbols[0].name!r}" if symbols and size == symbols[0].size else str(size)
