"""Open sizes as C++ expressions, and the statements that find their values."""

import re
from collections.abc import Iterator

from ...support.dtypes import TensorSpec
from ...support.errors import ModelError
from ...support.manifest import Manifest, ReadSize
from ...support.sizes import Dim, Size, Symbol, symbols_of
from ...support.sizes.algebra import split
from ...support.sizes.spelling import spell
from .spelling import string_literal


class SizeCode:
    """Calling it gives an expression of the type `Size`, or a literal."""

    def __init__(self, manifest: Manifest) -> None:
        self._signature = signature = manifest.signature
        reads = [step for step in manifest.steps if isinstance(step, ReadSize)]
        self.symbols = tuple(dict.fromkeys(signature.symbols + symbols_of(x.size for x in reads)))
        self._names = {x: _variable(n, x) for n, x in enumerate(self.symbols)}
        self._known: set[Symbol] = set()
        self.matching = list(self._matching())
        self.members = [
            f"Dimension& {name} = dimensions[{n}];" for n, name in enumerate(self._names.values())
        ]

    def __call__(self, size: Size) -> str:
        return (
            spell(size, self._names.__getitem__, "{} / {}") if isinstance(size, Dim) else f"{size}"
        )

    def number(self, size: Size) -> str:
        """As a plain integer, at a step where it is known."""
        return f"({self(size)}).value()" if isinstance(size, Dim) else f"{size}"

    def is_from_data(self, symbol: Symbol) -> bool:
        return symbol not in self._signature.symbols

    def learning(self, size: Size, measured: str) -> str:
        """Solves for the one symbol that earlier statements left unknown, or else compares."""
        if not self._is_solvable(size):
            raise ModelError(f"nothing tells the dimensions of the size {size}")
        if not (unknown := self._unknown(size)):
            is_symbol = any(size == symbol.size for symbol in self._known)
            what = f"dimension '{size}'" if is_symbol else str(size)
            return f"require({measured}, {self(size)}, {string_literal(what)});"
        self._known.add(symbol := unknown[0])
        formula = [*map(self, split(size, symbol.size)), string_literal(str(size))]
        arguments = [measured] if size == symbol.size else [measured, *formula]
        return f"{self._names[symbol]}.solve({', '.join(arguments)});"

    def _matching(self) -> Iterator[str]:
        """As `support.sizes.matching.solve` does, for the inputs' `shapes`."""
        pending = [
            (size, f"on_axis({string_literal(name)}, shapes[{position}], {axis})")
            for position, (name, spec) in enumerate(self._signature.inputs.items())
            for axis, size in enumerate(spec.shape)
            if isinstance(size, Dim)
        ]
        pending.sort(key=lambda each: len(each[0].symbols))  # a product with 0 tells nothing
        while pending:
            solvable = (n for n, (size, _) in enumerate(pending) if self._is_solvable(size))
            yield self.learning(*pending.pop(next(solvable, 0)))

    def _unknown(self, size: Size) -> list[Symbol]:
        return [symbol for symbol in symbols_of([size]) if symbol not in self._known]

    def _is_solvable(self, size: Size) -> bool:
        """Whether all that is unknown about it is one symbol, in which it is linear."""
        unknown = self._unknown(size)
        return not unknown or not any(map(self._unknown, split(size, unknown[0].size)))


def in_comment(spec: TensorSpec) -> str:
    """A dimension's name is the user's text, so it is quoted."""
    if not spec.is_open:
        return str(spec)
    sizes = (
        spell(size, lambda symbol: string_literal(symbol.name)) if isinstance(size, Dim) else size
        for size in spec.shape
    )
    return f"{spec.dtype.name.lower()}[{', '.join(map(str, sizes))}]"


def _variable(number: int, symbol: Symbol) -> str:
    return "_".join([f"n{number}", *re.findall("[a-z0-9]+", symbol.name.lower()[-24:])])
