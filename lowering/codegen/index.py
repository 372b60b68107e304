"""Index algebra: integer expressions that know their range, and simplify as they are built.

An `Index` is a constant plus a sum of scaled atoms. An atom is a variable, or a quotient, remainder
or minimum that could not be simplified away. Division rounds down, as in Python. The constant, the
scales, the divisors and the bounds may be open sizes, and what cannot be proved of them is left to
the kernel.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ...support.sizes import (
    Dim,
    Size,
    common_factor,
    highest,
    is_at_most,
    is_multiple,
    is_open,
    lowest,
    maximum,
    minimum,
    typical,
)
from ...support.sizes.algebra import split

_serials = itertools.count()


class _Expression:
    """Compared by structure. `key` also orders atoms, from the outermost loop inwards."""

    key: tuple[Any, ...]
    low: Size
    high: Size
    variables: frozenset[Variable]

    def _identify(self, *key: Any) -> None:
        self.key, self._hash = key, hash(key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Expression) and self.key == other.key

    def __hash__(self) -> int:
        return self._hash


class Variable(_Expression):
    """An integer from `low` to `high`. A lane takes all those values at once, in a vector."""

    def __init__(self, name: str, low: Size, high: Size, is_lane: bool = False) -> None:
        self.name, self.low, self.high, self.is_lane = name, low, high, is_lane
        self._identify(next(_serials))
        self.variables = frozenset([self])

    def __repr__(self) -> str:
        return self.name


class _Compound(_Expression):
    def __init__(self, operand: Index, number: Size, low: Size, high: Size) -> None:
        self.operand, self.number, self.low, self.high = operand, number, low, high
        self.variables = operand.variables
        innermost = operand.terms[-1][0].key[0]
        self._identify(innermost, type(self).__name__, operand.key, _sortable(number))


class Quotient(_Compound):
    """`operand // number`, where the operand is not negative."""

    def __repr__(self) -> str:
        return f"({self.operand.as_factor()} // {self.number})"


class Remainder(_Compound):
    """`operand % number`, where the operand is not negative."""

    def __repr__(self) -> str:
        return f"({self.operand.as_factor()} % {self.number})"


class Minimum(_Compound):
    """`min(operand, number)`."""

    def __repr__(self) -> str:
        return f"min({self.operand}, {self.number})"


Atom = Variable | Quotient | Remainder | Minimum


class Index(_Expression):
    """An integer expression, with `low` and `high` bounds on its value."""

    def __init__(self, constant: Size = 0, terms: Mapping[Atom, Size] | None = None) -> None:
        scaled = [term for term in (terms or {}).items() if term[1] != 0]
        self.terms = tuple(sorted(scaled, key=lambda term: term[0].key))
        self.constant = self.low = self.high = constant
        for atom, c in scaled:
            low, high = _scaled_range(atom, c)
            self.low, self.high = self.low + low, self.high + high
        self.variables = frozenset[Variable]().union(*(atom.variables for atom, _ in scaled))
        keys = tuple((atom.key, _sortable(c)) for atom, c in self.terms)
        self._identify(keys, _sortable(constant))

    @staticmethod
    def of(value: Index | Atom | int) -> Index:
        if isinstance(value, Index):
            return value
        if not isinstance(value, _Expression):
            return Index(value)
        return Index(value.low) if value.low == value.high else Index(0, {value: 1})

    @property
    def lane(self) -> Variable | None:
        return next((variable for variable in self.variables if variable.is_lane), None)

    def stride(self, variable: Variable) -> int | None:
        """How far this moves when `variable` grows by 1, or None if that varies."""
        if any(variable in atom.variables and atom is not variable for atom, _ in self.terms):
            return None
        return dict(self.terms).get(variable, 0)

    def is_multiple_of(self, number: int) -> bool:
        return all(is_multiple(n, number) for n in (self.constant, *(c for _, c in self.terms)))

    def substitute(self, variable: Variable, value: Index | int) -> Index:
        def rebuilt(atom: Atom) -> Index:
            if variable not in atom.variables:
                return Index.of(atom)
            if isinstance(atom, Variable):
                return Index.of(value)
            operand = atom.operand.substitute(variable, value)
            if isinstance(atom, Minimum):
                return operand.at_most(atom.number)
            return operand // atom.number if isinstance(atom, Quotient) else operand % atom.number

        if variable not in self.variables:
            return self
        return total([Index(self.constant), *(rebuilt(atom) * c for atom, c in self.terms)])

    def __add__(self, other: Index | int) -> Index:
        return total([self, Index.of(other)])

    __radd__ = __add__

    def __mul__(self, factor: int) -> Index:
        return Index(self.constant * factor, {atom: c * factor for atom, c in self.terms})

    __rmul__ = __mul__

    def __neg__(self) -> Index:
        return self * -1

    def __sub__(self, other: Index | int) -> Index:
        return self + -other

    def __rsub__(self, other: int) -> Index:
        return -self + other

    def __floordiv__(self, divisor: int) -> Index:
        return divmod(self, divisor)[0]

    def __mod__(self, divisor: int) -> Index:
        return divmod(self, divisor)[1]

    def __divmod__(self, divisor: int) -> tuple[Index, Index]:
        if not self.terms:
            times = _quotient(self.constant, divisor)
            return Index(times), Index(self.constant - times * divisor)
        whole, rest = self._split(divisor)
        if is_at_most(rest.high + 1, divisor):
            return whole, rest

        # (f * a + b) // (f * d) is a // d, if b is below f.
        for factor in rest._factors_shared_with(divisor):
            coarse, fine = rest._split(factor)
            if is_at_most(fine.high + 1, factor):
                quotient, remainder = divmod(coarse, divisor // factor)
                return whole + quotient, remainder * factor + fine

        if not rest.terms:
            return whole + rest // divisor, rest % divisor
        bounds = _quotient(rest.low, divisor), _quotient(rest.high, divisor)
        quotient = Quotient(rest, divisor, *bounds)
        remainder = Index.of(Remainder(rest, divisor, 0, divisor - 1))
        match rest.terms, rest.constant:
            case ((Quotient() as inner, 1),), 0:
                return whole + inner.operand // (inner.number * divisor), remainder
            case ((Remainder() as inner, 1),), 0 if is_multiple(inner.number, divisor):
                upper, lower = divmod(inner.operand, divisor)
                return whole + upper % (inner.number // divisor), lower
            case _:
                return whole + Index.of(quotient), remainder

    def at_most(self, bound: int) -> Index:
        if is_at_most(self.high, bound):
            return self
        if is_at_most(bound, self.low) or not self.terms:
            return Index(minimum(self.low, bound))
        return Index.of(Minimum(self, bound, minimum(self.low, bound), bound))

    def at_least(self, bound: int) -> Index:
        return -(-self).at_most(-bound)

    def clamp(self, size: int) -> Index:
        """The nearest value in `range(size)`."""
        return self.at_least(0).at_most(maximum(size - 1, 0))

    def _split(self, divisor: int) -> tuple[Index, Index]:
        """`whole, rest` with `self == whole * divisor + rest`, and a small `rest.low >= 0`."""
        whole = {atom: c // divisor for atom, c in self.terms if is_multiple(c, divisor)}
        rest = {atom: c for atom, c in self.terms if atom not in whole}
        shift = _whole_divisors(Index(self.constant, rest).low, divisor)
        return Index(shift, whole), Index(self.constant - shift * divisor, rest)

    def _factors_shared_with(self, divisor: int) -> Iterator[int]:
        """Common factors of `divisor` and ever more of the largest coefficients."""
        for coefficient in sorted((abs(c) for _, c in self.terms), key=_magnitude, reverse=True):
            if (divisor := common_factor(divisor, coefficient)) != 1:
                yield divisor

    def as_factor(self) -> str:
        is_atom = self.constant == 0 and [c for _, c in self.terms] == [1]
        return str(self) if is_atom else f"({self})"

    def __repr__(self) -> str:
        parts = [repr(atom) if c == 1 else f"{c} * {atom!r}" for atom, c in self.terms]
        if self.constant != 0 or not parts:
            parts.append(str(self.constant))
        return " + ".join(parts).replace("+ -", "- ")


def _sortable(size: Size) -> tuple[int, str]:
    return (0, size.key) if isinstance(size, Dim) else (size, "")


def _magnitude(size: Size) -> tuple[int, int]:
    """Orders strides, where an open one may typically equal the one inside it."""
    return typical(size), highest(size)


def _scaled_range(atom: Atom, coefficient: Size) -> tuple[Size, Size]:
    ends = coefficient * atom.low, coefficient * atom.high
    if lowest(coefficient) >= 0:
        return ends
    return (ends[1], ends[0]) if highest(coefficient) <= 0 else (minimum(*ends), maximum(*ends))


def _whole_divisors(size: Size, divisor: Size) -> Size:
    """`size // divisor`, or less where that would take a division at run time."""
    if is_open((size, divisor)):
        whole, rest = split(size, divisor)
        if lowest(rest) >= 0 and isinstance(_quotient(rest, divisor), Dim):
            return whole
    return _quotient(size, divisor)


def _quotient(size: Size, divisor: Size) -> Size:
    """A divisor is a count of elements, and so not negative, even where that is hard to prove."""
    return size // (divisor if is_multiple(size, divisor) else maximum(divisor, 0))


def total(indices: Iterable[Index]) -> Index:
    """The sum, in which a quotient and its remainder become whole again."""
    constant, terms = 0, dict[Atom, int]()
    for index in indices:
        constant += index.constant
        for atom, coefficient in index.terms:
            terms[atom] = terms.get(atom, 0) + coefficient
    for atom, c in terms.items():
        if c != 0 and isinstance(atom, Remainder) and (joined := _join(atom, c, terms)):
            upper, whole = joined
            rest = {other: n for other, n in terms.items() if other not in (atom, upper)}
            return total([Index(constant, rest), whole * c])
    return Index(constant, terms)


def _join(lower: Remainder, scale: int, terms: Mapping[Atom, int]) -> tuple[Atom, Index] | None:
    """Finds `d * (x // d)` or `d * (x // d % e)` to go with `x % d`, and gives their sum."""
    x, d = lower.operand, lower.number
    for upper, coefficient in terms.items():
        if coefficient == scale * d:
            if isinstance(upper, Quotient) and Index.of(upper) == x // d:
                return upper, x
            if isinstance(upper, Remainder) and upper.operand == x // d:
                return upper, x % (d * upper.number)
    return None


def variable(name: str, size: int) -> Index:
    """A new unknown in `range(size)`."""
    return Index.of(Variable(name, 0, size - 1))


def lanes(width: int) -> Index:
    """The position within a vector. An index that holds it stands for `width` indices."""
    return Index.of(Variable("lane", 0, width - 1, is_lane=True))
