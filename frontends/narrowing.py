"""Finding values for symbols under which a condition on sizes can be proved.

A revision gives some symbols a narrower range, or spells them with others. Types then stay
comparable by their spelling alone, and a run has nothing to check but its inputs' shapes.
"""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, combinations
from typing import TypeAlias

from ..support.sizes import (
    Atom,
    Dim,
    Extreme,
    Quotient,
    Size,
    Symbol,
    bound,
    common_factor,
    example,
    highest,
    lowest,
    minimum,
    same,
    symbols_of,
)
from ..support.sizes.algebra import polynomial, split, terms_of

LARGEST_MINIMUM = 2**24
"""A condition that comes and goes may hold by chance for the last few numbers of a range."""
LARGEST_STEP, LARGEST_COMMON_STEP = 4096, 64
"""Between the values of one dimension, and of several at once, as an image's two sides."""

Revision: TypeAlias = dict[str, Size]


class Narrower:
    """`order` has the names of the symbols as a run learns them. The first `given` are known
    from the start, and the others only as they are computed."""

    def __init__(self, order: Sequence[str], given: int) -> None:
        self._positions = {name: position for position, name in enumerate(order)}
        self._given = given

    def to_zero(self, size: Size) -> Revision | None:
        """A step towards `size == 0`."""
        size = _without_positive_factor(size)
        if extreme := _innermost_extreme(size):
            return self._deciding(extreme, size, example(size) == 0)
        latest_first = sorted(symbols_of([size]), key=self._position, reverse=True)
        solved = (x for symbol in latest_first for x in self._solved_for(symbol, size))
        pairs = sorted(combinations(latest_first, 2), key=lambda pair: pair[0].like != pair[1].like)
        merged = (_merged(later, earlier) for later, earlier in pairs)
        candidates = chain(solved, merged, [self._factor_by_factor(size)], _multiples(size))
        return next((x for x in candidates if x and same(bound(size, x), 0)), None)

    def to_not_negative(self, size: Size) -> Revision | None:
        """A step towards `size >= 0`."""
        size = _without_positive_factor(size)
        symbols = sorted(symbols_of([size]), key=self._position, reverse=True)
        if len(symbols) == 1:
            return _narrowed(symbols[0], size)
        if extreme := _innermost_extreme(size):
            return self._deciding(extreme, size, example(size) >= 0)
        if isinstance(product := size + 1, Dim) and len(product.terms) == 1:
            factors = (atom.size - 1 for atom in product.atoms if atom.low < 1)
            simpler = (factor for factor in factors if not same(factor, size))
            return next(filter(None, map(self.to_not_negative, simpler)), None)
        margins = (x for symbol in symbols for x in self._with_margin(symbol, size))
        return next(margins, None)

    def _deciding(self, extreme: Extreme, size: Size, typically_holds: bool) -> Revision | None:
        """Makes one operand the extreme: the one that ends the matter, or else the typical one.

        Typical sizes that the model takes must still be taken, so then the typical one comes first.
        """

        def merit(operand: Size) -> tuple[bool, bool]:
            is_settled = same(_replaced(size, extreme, operand), 0)
            is_typical = example(operand) == example(extreme.size)
            return (is_typical, is_settled) if typically_holds else (is_settled, is_typical)

        other, chosen = sorted(extreme.operands, key=merit)
        return self.to_not_negative(other - chosen if extreme.kind == "min" else chosen - other)

    def _solved_for(self, symbol: Symbol, size: Size) -> Iterator[Revision]:
        factor, rest = split(size, symbol.size)
        if isinstance(factor, Dim) or not factor or not self._comes_before(rest, symbol):
            return
        value = -rest // factor
        if other := next((x for x in symbols_of([value]) if same(value, x.size)), None):
            yield _merged(symbol, other)
        elif 0 <= lowest(value) <= symbol.high and highest(value) >= symbol.low:
            yield {symbol.name: value}

    def _factor_by_factor(self, size: Size) -> Revision:
        """From `a * b == c * d` to `a = c` and `b = d`, pairing those that are typically equal."""
        sides = [[x for x in monomial if isinstance(x, Symbol)] for monomial in terms_of(size)]
        if len(sides) != 2:
            return {}
        left, right = (sorted(side, key=lambda x: (x.like, self._position(x))) for side in sides)
        pairs = (sorted(pair, key=self._position, reverse=True) for pair in zip(left, right))
        merged = (_merged(a, b) for a, b in pairs if a.like == b.like)
        return {name: value for revision in merged for name, value in revision.items()}

    def _with_margin(self, symbol: Symbol, size: Size) -> Iterator[Revision]:
        """From `total >= seq` to `total = seq + margin`."""
        factor, rest = split(size, symbol.size)
        if not self._comes_before(rest, symbol):
            return
        if same(factor, 1) and 0 <= lowest(-rest) < symbol.high:
            margin = Symbol(symbol.name + "_excess", 0, symbol.high - lowest(-rest), example(size))
            yield {symbol.name: margin.size - rest}
        elif same(factor, -1) and self._position(symbol) >= self._given and lowest(rest) >= 0:
            yield {symbol.name: minimum(symbol.size, rest)}

    def _comes_before(self, size: Size, symbol: Symbol) -> bool:
        """Whether a run knows `size` no later than `symbol`, and without it."""
        latest = max(self._position(symbol), self._given - 1)
        return all(x != symbol and self._position(x) <= latest for x in symbols_of([size]))

    def _position(self, symbol: Symbol) -> int:
        return self._positions[symbol.name]


def _merged(later: Symbol, earlier: Symbol) -> Revision:
    both = earlier.within(later.low, later.high)
    return dict.fromkeys([later.name, earlier.name], both.size) if both.low <= both.high else {}


def _narrowed(symbol: Symbol, size: Size) -> Revision | None:
    """The widest range that still ends, or still begins, where the symbol's does."""

    def holds(narrow: Symbol) -> bool:
        return lowest(bound(size, {symbol.name: narrow.size})) >= 0

    values = range(symbol.low, symbol.high + 1)
    rise = bisect_left(values, True, key=lambda low: holds(symbol.within(low, symbol.high)))
    fall = bisect_left(values[::-1], True, key=lambda high: holds(symbol.within(symbol.low, high)))
    ranges = (symbol.low + rise, symbol.high), (symbol.low, symbol.high - fall)
    found = [(low, high) for low, high in ranges if low <= min(high, LARGEST_MINIMUM)]
    if example(size) >= 0:  # a typical size that the model takes must still be taken
        found = [(low, high) for low, high in found if low <= symbol.like <= high]
    if not found:
        return None
    low, high = max(found, key=lambda ends: ends[1] - ends[0])
    # A typical size that was too small says nothing, and the smallest is far from typical.
    like = symbol.like if symbol.like >= low else symbol.like * low
    return {symbol.name: Symbol(symbol.name, low, high, like).size}


def _multiples(size: Size) -> Iterator[Revision]:
    """From `height // 2 * 2 == height` to `height = 2 * height_over_2`."""
    divisors = [x.divisor for x in _atoms(size) if isinstance(x, Quotient)]
    period = math.lcm(*(n for n in divisors if not isinstance(n, Dim)))
    symbols = symbols_of([size])
    for step in (n for n in range(2, min(period, LARGEST_STEP) + 1) if period % n == 0):
        # Typical sizes that the model takes must still be taken.
        each = [_periodic(x, step, x.like % step if example(size) == 0 else 0) for x in symbols]
        yield from each
        if step <= LARGEST_COMMON_STEP:
            yield {name: value for revision in each for name, value in revision.items()}


def _periodic(symbol: Symbol, step: int, offset: int) -> Revision:
    low, high = -((offset - symbol.low) // step), (symbol.high - offset) // step
    part = Symbol(f"{symbol.name}_over_{step}", low, high, symbol.like // step)
    return {symbol.name: step * part.size + offset} if low <= high else {}


def _without_positive_factor(size: Size) -> Size:
    terms = (polynomial({monomial: abs(c)}) for monomial, c in terms_of(size).items())
    factor = reduce(common_factor, terms)
    atoms = next(iter(terms_of(factor)))
    return size // math.prod(atom.size for atom in atoms if atom.low > 0)


def _atoms(size: Size) -> Iterator[Atom]:
    """At any depth, the inner ones first."""
    for atom in size.atoms if isinstance(size, Dim) else ():
        for operand in atom.operands:
            yield from _atoms(operand)
        yield atom


def _innermost_extreme(size: Size) -> Extreme | None:
    return next((atom for atom in _atoms(size) if isinstance(atom, Extreme)), None)


def _replaced(size: Size, old: Atom, new: Size) -> Size:
    def value_of(atom: Atom) -> Size:
        if atom == old:
            return new
        return atom.rebuilt(*(_replaced(x, old, new) for x in atom.operands))

    return size.replaced(value_of) if isinstance(size, Dim) else size
