"""Open sizes in IR. A module declares its symbols, and types and settings refer to them by name:

module attributes {graph.symbols = #graph.symbols<batch >= 1 like 1, seq in 1..512 like 128>}
%0 = graph.relu %x : tensor<?x?x384xf32, #graph.sizes<batch, (seq + 1) floordiv 2>>
"""

import io
import re
from typing import cast

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..support.sizes import LARGEST, Dim, Size, Symbol, maximum, minimum, same_shape
from ..support.sizes.spelling import spell

_EXTREMES = {"min": minimum, "max": maximum}
_WORDS = *_EXTREMES, "floordiv"
_MOST_TERMS = 256
"""A product of sums would otherwise let a short text take any time."""


@irdl_attr_definition
class SizesAttr(Data[tuple[Size, ...]]):
    """In a type: the size of each axis that is spelled `?`."""

    name = "graph.sizes"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Size, ...]:
        sizes = parser.parse_comma_separated_list(
            parser.Delimiter.ANGLE, lambda: parse_size(parser)
        )
        return tuple(sizes)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_list(self.data, lambda size: print_size(printer, size))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SizesAttr) and same_shape(self.data, other.data)

    def __hash__(self) -> int:
        return hash(self.data)


@irdl_attr_definition
class SizeAttr(Data[Size]):
    """A count that is open, where a fixed one is an `IntAttr`."""

    name = "graph.size"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Size:
        with parser.in_angle_brackets():
            return parse_size(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_size(printer, self.data)


def count_attribute(size: Size) -> IntAttr | SizeAttr:
    return SizeAttr(size) if isinstance(size, Dim) else IntAttr(size)


@irdl_attr_definition
class SymbolsAttr(Data[tuple[Symbol, ...]]):
    """Each symbol's range, and the value that it is most `like`, for which kernels are chosen."""

    name = "graph.symbols"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> tuple[Symbol, ...]:
        symbols = parser.parse_comma_separated_list(
            parser.Delimiter.ANGLE, lambda: _parse_declaration(parser)
        )
        if len({symbol.name for symbol in symbols}) < len(symbols):
            parser.raise_error("a symbol is declared twice")
        declared_symbols(parser).update({symbol.name: symbol for symbol in symbols})
        return tuple(symbols)

    def print_parameter(self, printer: Printer) -> None:
        def spelled(x: Symbol) -> str:
            """MLIR would end the attribute at the `>` of `>=`."""
            return f"in {x.low}..{x.high}" if printer.print_generic_format else x.range

        listed = (f"{_name(symbol)} {spelled(symbol)} like {symbol.like}" for symbol in self.data)
        printer.print_string(f"<{', '.join(listed)}>")


def declared_symbols(parser: AttrParser) -> dict[str, Symbol]:
    """Those of the module that is being read. They are kept on the parser, which may be xDSL's."""
    return cast(dict[str, Symbol], vars(parser).setdefault("graph_symbols", {}))


def print_size(printer: Printer, size: Size) -> None:
    printer.print_string(spell(size, _name, "{} floordiv {}"))


def parse_size(parser: AttrParser) -> Size:
    total = _parse_product(parser)
    while sign := parser.parse_optional_punctuation("+") or parser.parse_optional_punctuation("-"):
        total += _parse_product(parser) * (1 if sign == "+" else -1)
    return total


def _parse_product(parser: AttrParser) -> Size:
    product = _parse_factor(parser)
    while True:
        if parser.parse_optional_punctuation("*"):
            product *= _parse_factor(parser)
        elif parser.parse_optional_keyword("floordiv"):
            product //= _parse_factor(parser)
        else:
            return product
        if isinstance(product, Dim) and sum(2 ** len(term) for term in product.terms) > _MOST_TERMS:
            parser.raise_error("the size has too many terms")


def _parse_factor(parser: AttrParser) -> Size:
    if parser.parse_optional_punctuation("-"):
        return -_parse_factor(parser)
    if parser.parse_optional_punctuation("("):
        size = parse_size(parser)
        parser.parse_punctuation(")")
        return size
    if (number := parser.parse_optional_integer(allow_boolean=False)) is not None:
        return number
    if word := parser.parse_optional_keyword_in(_EXTREMES):
        with parser.in_parens():
            first = parse_size(parser)
            parser.parse_punctuation(",")
            return _EXTREMES[word](first, parse_size(parser))
    start, name = parser.pos, parser.parse_identifier_or_str_literal()
    if (symbol := declared_symbols(parser).get(name)) is None:
        parser.raise_error(f"the module's graph.symbols does not declare {name!r}", start)
    return symbol.size


def _parse_declaration(parser: AttrParser) -> Symbol:
    name, start = parser.parse_identifier_or_str_literal(), parser.pos
    # MLIR's lexer would read `1..512` as a float and an error.
    spelled = re.compile(r"(?:>=\s*(\d+)|in\s+(\d+)\s*\.\.\s*(\d+))(?:\s+like\s+(\d+))?")
    if (found := spelled.match(parser.lexer.input.content, start)) is None:
        parser.raise_error("expected a range, such as `>= 1 like 8` or `in 1..512 like 128`")
    parser._resume_from(found.end())  # pyright: ignore[reportPrivateUsage]
    low, high = int(found[1] or found[2]), int(found[3] or LARGEST)
    like = int(found[4] or max(low, min(high, 1)))
    if not low <= like <= high <= LARGEST or low == high:
        parser.raise_error(f"the range should rise, hold {like}, and end by {LARGEST}", start)
    return Symbol(name, low, high, like)


def _name(symbol: Symbol) -> str:
    if re.fullmatch(r"[A-Za-z_]\w*", symbol.name, re.ASCII) and symbol.name not in _WORDS:
        return symbol.name
    text = io.StringIO()
    Printer(text).print_string_literal(symbol.name)
    return text.getvalue()
