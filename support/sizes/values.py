"""Open sizes as numbers in one run, and as plain data in a file."""

import math
from collections.abc import Mapping
from typing import Any

from .algebra import LARGEST, Atom, Dim, Quotient, Size, Symbol, maximum, minimum

_MOST_FACTORS = 12
"""The time to find the range of a term doubles with each."""


class SizeValues:
    """Calling it gives the number that a size is, for some values of the symbols."""

    def __init__(self, symbols: Mapping[str, int]) -> None:
        self.symbols = symbols

    def __call__(self, size: Size) -> int:
        return size.value_at(self.symbols) if isinstance(size, Dim) else size

    def knows(self, size: Size) -> bool:
        return not isinstance(size, Dim) or all(x.name in self.symbols for x in size.symbols)


def to_data(size: Size) -> Any:
    """A number, or a list of terms, each of which is a coefficient and then its factors."""

    def factor(atom: Atom) -> dict[str, Any]:
        if isinstance(atom, Symbol):
            return {"symbol": [atom.name, atom.low, atom.high, atom.like]}
        kind = "floordiv" if isinstance(atom, Quotient) else atom.kind
        return {kind: [to_data(operand) for operand in atom.operands]}

    if not isinstance(size, Dim):
        return size
    return [[c, *map(factor, monomial)] for monomial, c in size.terms.items()]


def from_data(data: Any) -> Size:
    """Raises ValueError or TypeError for anything that `to_data` cannot give."""

    def factor(described: Any) -> Size:
        match described:
            case {"symbol": [str(name), int(low), int(high), int(like)]} if (
                0 <= low < high <= LARGEST
            ):
                return Symbol(name, low, high, like).size
            case {"floordiv": [dividend, divisor]}:
                return from_data(dividend) // from_data(divisor)
            case {"min": [first, second]}:
                return minimum(from_data(first), from_data(second))
            case {"max": [first, second]}:
                return maximum(from_data(first), from_data(second))
            case _:
                raise ValueError(f"{str(described)[:60]} is not part of a size")

    def term(described: Any) -> Size:
        match described:
            case [int(coefficient), *factors] if len(factors) <= _MOST_FACTORS:
                return coefficient * math.prod(map(factor, factors))
            case _:
                raise ValueError(f"{str(described)[:60]} is not a term of a size")

    match data:
        case int() if not isinstance(data, bool):
            return data
        case [_, *_]:
            return sum(map(term, data))
        case _:
            raise ValueError(f"{str(data)[:60]} is not a size")
