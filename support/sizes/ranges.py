"""Proving lower bounds of sizes. A bound is always true, though not always the tightest."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product

from . import algebra


def lower_bound(dim: algebra.Dim) -> int:
    """Intervals alone cannot tell that `4 * ((n + 3) // 4) >= n`, so one atom is also replaced
    with what bounds it, and so on down to a number."""
    best = _from_intervals(dim)
    outermost_first = sorted(dim.atoms, key=lambda atom: (not atom.operands, -len(atom.key)))
    is_linear = all(len(monomial) <= 1 for monomial in dim.terms)
    if len(dim.atoms) == 1 or (is_linear and not outermost_first[0].operands):
        return best
    eliminated = (found for atom in outermost_first for found in _without(dim, atom))
    return max(best, next(eliminated, best))


def _from_intervals(dim: algebra.Dim) -> int:
    """Each atom is its lower bound plus an excess, and no product of excesses is negative."""
    excesses = Counter[algebra.Monomial]()
    for monomial, coefficient in dim.terms.items():
        for chosen in product((False, True), repeat=len(monomial)):
            lows = (atom.low for atom, is_excess in zip(monomial, chosen) if not is_excess)
            others = tuple(atom for atom, is_excess in zip(monomial, chosen) if is_excess)
            excesses[others] += coefficient * math.prod(lows)
    return sum(
        coefficient * math.prod(atom.high - atom.low for atom in monomial)
        for monomial, coefficient in excesses.items()
        if coefficient < 0 or not monomial
    )


def _without(dim: algebra.Dim, atom: algebra.Atom) -> Iterator[int]:
    """A bound on `factor * atom + rest`, if the sign of the factor is known."""
    factor, rest = algebra.split(dim, atom.size)
    if isinstance(factor, algebra.Dim) and atom in factor.atoms:
        return
    rises = algebra.lowest(factor) >= 0
    if not rises and algebra.highest(factor) > 0:
        return
    if isinstance(atom, algebra.Symbol):
        yield algebra.lowest(factor * (atom.low if rises else atom.high) + rest)
    elif isinstance(atom, algebra.Extreme):
        bounds = [algebra.lowest(factor * operand + rest) for operand in atom.operands]
        yield min(bounds) if rises == (atom.kind == "min") else max(bounds)
    elif algebra.lowest(atom.divisor) > 0:
        # divisor * quotient lies between dividend - divisor + 1 and dividend.
        rounded = atom.dividend - atom.divisor + 1 if rises else atom.dividend
        if not isinstance(atom.divisor, algebra.Dim):
            yield -(-algebra.lowest(factor * rounded + atom.divisor * rest) // atom.divisor)
        elif algebra.is_multiple(factor, atom.divisor):
            yield algebra.lowest(factor // atom.divisor * rounded + rest)
