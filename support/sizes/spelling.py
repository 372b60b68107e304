"""Sizes as text."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from . import algebra


def spell(
    size: algebra.Size,
    symbol: Callable[[algebra.Symbol], str] = lambda symbol: symbol.name,
    quotient: str = "{} // {}",
) -> str:
    """By default as in Python. `quotient` is a format for the two operands."""

    def operand(size: algebra.Size) -> str:
        text = spell(size, symbol, quotient)
        return f"({text})" if " " in text and not _is_symbol(size) else text

    def factor(atom: algebra.Atom, stands_alone: bool) -> str:
        if isinstance(atom, algebra.Symbol):
            return symbol(atom)
        if isinstance(atom, algebra.Extreme):
            return f"{atom.kind}({', '.join(spell(x, symbol, quotient) for x in atom.operands)})"
        text = quotient.format(*map(operand, atom.operands))
        return text if stands_alone else f"({text})"

    text = ""
    for monomial, c in algebra.terms_of(size).items():
        stands_alone = len(monomial) == 1 and (c == 1 or (c == -1 and bool(text)))
        factors = [str(abs(c))] if abs(c) != 1 or not monomial else []
        factors += (factor(atom, stands_alone) for atom in monomial)
        sign = (" - " if c < 0 else " + ") if text else "-" if c < 0 else ""
        text += sign + " * ".join(factors)
    return text


def as_function(size: algebra.Size) -> Callable[[Mapping[str, int]], int]:
    return _compiled([size], "{}")


def as_tuple_function(
    sizes: Sequence[algebra.Size],
) -> Callable[[Mapping[str, int]], tuple[int, ...]]:
    """One call for them all costs far less than one for each."""
    return _compiled(sizes, f"({'{},' * len(sizes)})")


def _compiled(sizes: Sequence[algebra.Size], form: str) -> Callable[[Mapping[str, int]], Any]:
    """Its source holds only integers and operators: the names, which are users' text, stay data."""
    symbols, quotient = algebra.symbols_of(sizes), "({0} // {1} if {1} else 0)"
    texts = (spell(size, lambda x: f"values[name{symbols.index(x)}]", quotient) for size in sizes)
    names = {f"name{n}": symbol.name for n, symbol in enumerate(symbols)}
    return eval(f"lambda values: {form.format(*texts)}", names)


def _is_symbol(size: algebra.Size) -> bool:
    return any(algebra.same(size, each.size) for each in algebra.symbols_of([size]))
