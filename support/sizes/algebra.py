"""Integer polynomials over symbols, and over their quotients, minima and maxima.

They are kept in one canonical form, so sizes that are spelled differently still compare equal.
A result without symbols is a plain `int`: a program of fixed sizes never meets a `Dim`.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, reduce
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias

from . import ranges, spelling
from .undecided import OpenSizeError, is_strict

LARGEST = 2**31 - 1
"""The upper bound of a symbol that is given none."""

Size: TypeAlias = int
"""An `int` or a `Dim`. Only to a type checker is the second one of the first."""


class _Atom:
    """A factor that the polynomial does not look into. Its `key` identifies and orders it."""

    key: str
    operands: tuple[Size, ...] = ()
    low: int
    high: int

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Atom) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def size(self) -> Size:
        return polynomial({(self,): 1})  # pyright: ignore[reportArgumentType]

    def rebuilt(self, *operands: Size) -> Size:
        """The same function of other operands."""
        return self.size

    def __repr__(self) -> str:
        return repr(self.size)


class Symbol(_Atom):
    """An integer from `low` to `high`. Choices that only affect speed assume that it is `like`."""

    def __init__(self, name: str, low: int = 1, high: int = LARGEST, like: int = 1) -> None:
        self.name, self.low, self.high, self.like = name, low, high, min(max(like, low), high)
        self.key = f"{name!r}:{low}:{high}:{self.like}"

    @property
    def size(self) -> Size:
        return self.low if self.low == self.high else super().size

    def within(self, low: int, high: int) -> Symbol:
        return Symbol(self.name, max(low, self.low), min(high, self.high), self.like)

    @property
    def range(self) -> str:
        return f">= {self.low}" if self.high == LARGEST else f"in {self.low}..{self.high}"


class Quotient(_Atom):
    """Rounded down. The divisor is not negative, and where it is 0, so is the quotient."""

    def __init__(self, dividend: Size, divisor: Size) -> None:
        self.operands = self.dividend, self.divisor = dividend, divisor
        self.key = f"({_key(dividend)})/({_key(divisor)})"
        ends, divisors = (lowest(dividend), highest(dividend)), (lowest(divisor), highest(divisor))
        corners = [end // max(n, 1) for end in ends for n in divisors]
        if 0 in divisors:
            corners.append(0)
        self.low, self.high = min(corners), max(corners)

    def rebuilt(self, *operands: Size) -> Size:
        dividend, divisor = operands
        return 0 if same(divisor, 0) else dividend // divisor


class Extreme(_Atom):
    """The smaller or the larger of two sizes."""

    def __init__(self, kind: Literal["min", "max"], first: Size, second: Size) -> None:
        self.kind: Literal["min", "max"] = kind
        self.operands = tuple(sorted((first, second), key=_key))
        self.key = f"{kind}({','.join(map(_key, self.operands))})"
        choose = min if kind == "min" else max
        self.low = choose(map(lowest, self.operands))
        self.high = choose(map(highest, self.operands))

    def rebuilt(self, *operands: Size) -> Size:
        return minimum(*operands) if self.kind == "min" else maximum(*operands)


Atom: TypeAlias = Symbol | Quotient | Extreme
Monomial: TypeAlias = tuple[Atom, ...]
Terms: TypeAlias = Mapping[Monomial, int]
"""The coefficient of each product of atoms. The empty product has the constant."""

if TYPE_CHECKING:
    _Integer = int
else:
    _Integer = object  # `range` and NumPy would take a real `int` at its face value


def _arithmetic(operation: Callable[[Size, Size], Size]) -> Callable[[Any, Any], Size]:
    def method(dim: Dim, other: Any) -> Size:
        if isinstance(other, Dim):
            return operation(dim, other)
        if isinstance(other, float) or getattr(other, "ndim", 0):
            dim.refuse()
        is_integer = hasattr(other, "__index__")
        return operation(dim, operator.index(other)) if is_integer else NotImplemented

    return method


class Dim(_Integer):
    """An open size. It has an integer's arithmetic, and answers only what it can prove.

    `==` means "provably equal". An order, a truth value or a number that the ranges of the symbols
    do not decide raises `OpenSizeError`.
    """

    terms: Terms
    key: str

    __array_ufunc__ = None  # so that NumPy's integers come here
    __add__ = __radd__ = _arithmetic(lambda a, b: _add(a, b))
    __sub__ = _arithmetic(lambda a, b: _add(a, -b))
    __rsub__ = _arithmetic(lambda a, b: _add(b, -a))
    __mul__ = __rmul__ = _arithmetic(lambda a, b: _multiply(a, b))
    __floordiv__ = _arithmetic(lambda a, b: _divide(a, b))
    __rfloordiv__ = _arithmetic(lambda a, b: _divide(b, a))
    __mod__ = _arithmetic(lambda a, b: a - a // b * b)
    __rmod__ = _arithmetic(lambda a, b: b - b // a * a)
    __ge__ = _arithmetic(lambda a, b: _is_not_negative(a - b))  # pyright: ignore
    __le__ = _arithmetic(lambda a, b: _is_not_negative(b - a))  # pyright: ignore
    __gt__ = _arithmetic(lambda a, b: _is_not_negative(a - b - 1))  # pyright: ignore
    __lt__ = _arithmetic(lambda a, b: _is_not_negative(b - a - 1))  # pyright: ignore

    def __divmod__(self, divisor: int) -> tuple[Size, Size]:
        return self // divisor, self % divisor

    def __rdivmod__(self, dividend: int) -> tuple[Size, Size]:
        return dividend // self, dividend % self

    def __neg__(self) -> Size:
        return _multiply(self, -1)

    def __abs__(self) -> Size:
        return maximum(self, -self)

    def __eq__(self, other: Any) -> bool:
        if isinstance(other, Dim) and self.key == other.key:
            return True
        if is_strict() and hasattr(other, "__index__"):
            difference = self - other
            if lowest(difference) <= 0 <= highest(difference):
                raise OpenSizeError(f"{self} and {other} may differ", difference, "== 0")
        return False

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self.key)

    def __bool__(self) -> bool:
        return self.high < 0 or self > 0 if self.low >= 0 or self.high < 0 else self.refuse()

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise OpenSizeError(f"the size {self} is open, but a number is needed", self)

    __index__ = __int__ = __float__ = __array__ = __trunc__ = __floor__ = __ceil__ = refuse
    __truediv__ = __rtruediv__ = __pow__ = __rpow__ = bit_length = bit_count = refuse
    __and__ = __rand__ = __or__ = __ror__ = __lshift__ = __rlshift__ = __rshift__ = refuse

    def __repr__(self) -> str:
        return spelling.spell(self)

    def __format__(self, specification: str) -> str:
        return repr(self)

    @cached_property
    def atoms(self) -> tuple[Atom, ...]:
        return tuple(dict.fromkeys(atom for monomial in self.terms for atom in monomial))

    @cached_property
    def symbols(self) -> tuple[Symbol, ...]:
        own = [atom for atom in self.atoms if isinstance(atom, Symbol)]
        inner = symbols_of(x for atom in self.atoms for x in atom.operands)
        return tuple(dict.fromkeys([*own, *inner]))

    @cached_property
    def low(self) -> int:
        return ranges.lower_bound(self)

    @property
    def high(self) -> int:
        return -lowest(-self)

    @cached_property
    def like(self) -> int:
        return bound(self, {symbol.name: symbol.like for symbol in self.symbols})

    @cached_property
    def value_at(self) -> Callable[[Mapping[str, int]], int]:
        """From the values of symbols, by name. It is compiled, since each new token asks again."""
        return spelling.as_function(self)

    def __getstate__(self) -> dict[str, object]:
        return {"terms": self.terms, "key": self.key}

    def replaced(self, value_of: Callable[[Atom], Size]) -> Size:
        """With other values in place of its atoms."""
        return sum(c * math.prod(map(value_of, monomial)) for monomial, c in self.terms.items())


def is_open(sizes: Iterable[object]) -> bool:
    return Dim in map(type, sizes)


def lowest(size: Size) -> int:
    return size.low if isinstance(size, Dim) else size


def highest(size: Size) -> int:
    return size.high if isinstance(size, Dim) else size


def typical(size: Size) -> int:
    """The value to assume in a choice that only affects speed. An open size counts as 1 or more."""
    return max(size.like, 1) if isinstance(size, Dim) else size


def example(size: Size) -> int:
    """Its value where each symbol is what it is `like`."""
    return size.like if isinstance(size, Dim) else size


def typical_shape(shape: Iterable[Size]) -> tuple[int, ...]:
    return tuple(map(typical, shape))


def same(first: Size, second: Size) -> bool:
    """Whether they are provably equal. Unlike `==`, it never raises."""
    return _key(first) == _key(second) if is_open((first, second)) else first == second


def same_shape(first: Sequence[Size], second: Sequence[Size]) -> bool:
    return len(first) == len(second) and all(map(same, first, second))


def is_at_most(size: Size, limit: Size) -> bool:
    """Whether that can be proved. Unlike `<=`, it never raises."""
    return lowest(limit - size) >= 0


def is_multiple(size: Size, divisor: Size) -> bool:
    """Whether each term can be divided exactly."""
    return same(split(size, divisor)[1], 0) if is_open((size, divisor)) else size % divisor == 0


def common_factor(first: Size, second: Size) -> Size:
    """Like `math.gcd`, for sizes that are not negative. It need not be the greatest."""
    if not is_open((first, second)):
        return math.gcd(first, second)
    for factor, other in (first, second), (second, first):
        if not same(factor, 0) and is_multiple(other, factor):
            return factor
    terms = [*terms_of(first).items(), *terms_of(second).items()]
    shared = reduce(Counter[Atom].__and__, (Counter(monomial) for monomial, _ in terms))
    positive = tuple(atom for atom in shared.elements() if atom.low >= 0)
    return polynomial({positive: math.gcd(*(c for _, c in terms))})


def minimum(first: Size, second: Size) -> Size:
    if is_at_most(first, second):
        return first
    return second if is_at_most(second, first) else Extreme("min", first, second).size


def maximum(first: Size, second: Size) -> Size:
    if is_at_most(second, first):
        return first
    return second if is_at_most(first, second) else Extreme("max", first, second).size


def symbols_of(sizes: Iterable[Size]) -> tuple[Symbol, ...]:
    found = (symbol for size in sizes if isinstance(size, Dim) for symbol in size.symbols)
    return tuple(dict.fromkeys(found))


def bound(size: Size, values: Mapping[str, Size]) -> Size:
    """With values for some of its symbols, by name."""

    def value_of(atom: Atom) -> Size:
        if isinstance(atom, Symbol) and atom.name in values:
            return values[atom.name]
        return atom.rebuilt(*(bound(operand, values) for operand in atom.operands))

    return size.replaced(value_of) if isinstance(size, Dim) else size


def terms_of(size: Size) -> Terms:
    return size.terms if isinstance(size, Dim) else {(): size}


def polynomial(terms: Terms) -> Size:
    kept = {monomial: c for monomial, c in terms.items() if c}
    return _interned(frozenset(kept.items())) if any(kept) else kept.get((), 0)


@lru_cache(maxsize=1 << 16, typed=True)
def split(size: Size, divisor: Size) -> tuple[Size, Size]:
    """`whole, rest` with `size == whole * divisor + rest`, by long division of the polynomials."""
    (leading, scale), whole, rest = next(iter(terms_of(divisor).items())), 0, 0
    while not same(size, 0):
        monomial, c = next(iter(terms_of(size).items()))
        if c % scale or Counter(leading) - Counter(monomial):
            term = polynomial({monomial: c})
            size, rest = size - term, rest + term
        else:
            term = polynomial({(*(Counter(monomial) - Counter(leading)).elements(),): c // scale})
            size, whole = size - term * divisor, whole + term
    return whole, rest


@lru_cache(maxsize=1 << 16)
def _interned(terms: frozenset[tuple[Monomial, int]]) -> Dim:
    """Equal sizes are mostly one object, so their ranges are worked out once."""
    dim = object.__new__(Dim)
    dim.terms = dict(sorted(terms, key=lambda term: (-len(term[0]), [x.key for x in term[0]])))
    dim.key = "+".join("*".join([str(c), *(x.key for x in xs)]) for xs, c in dim.terms.items())
    return dim


def _key(size: Size) -> str:
    return size.key if isinstance(size, Dim) else str(size)


@lru_cache(maxsize=1 << 16, typed=True)
def _add(first: Size, second: Size) -> Size:
    terms = Counter(terms_of(first))
    terms.update(terms_of(second))
    return polynomial(terms)


@lru_cache(maxsize=1 << 16, typed=True)
def _multiply(first: Size, second: Size) -> Size:
    terms = Counter[Monomial]()
    for left, a in terms_of(first).items():
        for right, b in terms_of(second).items():
            terms[(*sorted(left + right, key=lambda atom: atom.key),)] += a * b
    return polynomial(terms)


@lru_cache(maxsize=1 << 16, typed=True)
def _divide(dividend: Size, divisor: Size) -> Size:
    if same(divisor, 0):
        raise ZeroDivisionError("a size is divided by zero")
    whole, rest = split(dividend, divisor)
    if same(rest, 0):
        return whole
    if lowest(divisor) < 0:
        if highest(divisor) > 0:
            raise OpenSizeError(f"the divisor {divisor} may be negative", divisor, ">= 0")
        return _divide(-dividend, -divisor)
    guess = example(rest) // typical(divisor)
    if is_at_most(guess * divisor, rest) and is_at_most(rest + 1, (guess + 1) * divisor):
        return whole + guess
    if isinstance(divisor, Dim):
        return Quotient(dividend, divisor).size
    if next(iter(terms_of(rest).values())) < 0:  # so that rounding up has one spelling
        return whole - (divisor - 1 - rest) // divisor
    carried, constant = divmod(terms_of(rest).get((), 0), divisor)
    variable = {monomial: c for monomial, c in terms_of(rest).items() if monomial}
    if (common := math.gcd(divisor, *variable.values())) > 1:
        reduced = polynomial({monomial: c // common for monomial, c in variable.items()})
        return whole + carried + (reduced + constant // common) // (divisor // common)
    match list(variable.items()):
        case [((Quotient() as inner,), 1)] if not isinstance(inner.divisor, Dim):
            merged = (inner.dividend + constant * inner.divisor) // (inner.divisor * divisor)
            return whole + carried + merged
        case _:
            return whole + carried + Quotient(polynomial(variable) + constant, divisor).size


def _is_not_negative(size: Size) -> bool:
    if lowest(size) < 0 <= highest(size):
        raise OpenSizeError(f"{size} may or may not be negative", size, ">= 0")
    return lowest(size) >= 0
