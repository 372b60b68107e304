"""Settings: the plain Python values that configure an op, and their spelling in IR."""

import math
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any, TypeAlias, cast

import numpy as np
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ..support.sizes import Dim
from .sizes import parse_size, print_size

Setting: TypeAlias = "bool | int | float | str | tuple[Setting, ...]"

_KEYWORDS: dict[str, Setting] = {"true": True, "false": False, "inf": math.inf, "nan": math.nan}


@irdl_attr_definition
class SettingAttr(Data[Setting]):
    """A number, an open size such as `size<seq - 1>`, a string, or a nested list of them."""

    name = "graph.setting"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Setting:
        with parser.in_angle_brackets():
            return parse_setting(parser)

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            print_setting(printer, self.data)

    # By spelling, so that 0.0 differs from -0.0 and NaN equals itself.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, SettingAttr) and repr(self.data) == repr(other.data)

    def __hash__(self) -> int:
        return hash(repr(self.data))


def as_setting(value: object) -> Setting:
    """Turns lists into tuples and NumPy numbers and enums into plain values."""
    if isinstance(value, list | tuple | range):
        return tuple(as_setting(item) for item in cast(list[object], value))
    if isinstance(value, np.generic):
        return cast(Any, value).item()
    return value.value if isinstance(value, Enum) else cast(Setting, value)


def open_sizes_in(value: object) -> Iterator[Dim]:
    if isinstance(value, tuple):
        for item in cast(tuple[object, ...], value):
            yield from open_sizes_in(item)
    elif isinstance(value, Dim):
        yield value


def print_setting(printer: Printer, value: Setting) -> None:
    match value:
        case Dim():
            printer.print_string("size")
            with printer.in_angle_brackets():
                print_size(printer, value)
        case tuple():
            with printer.in_square_brackets():
                printer.print_list(value, lambda item: print_setting(printer, item))
        case bool():
            printer.print_string("true" if value else "false")
        case str() if value in _KEYWORDS:
            printer.print_string_literal(value)
        case str():
            printer.print_identifier_or_string_literal(value)
        case float() if "e" in repr(value) and "." not in repr(value):
            printer.print_string(repr(value).replace("e", ".0e"))  # MLIR requires the point
        case _:
            printer.print_string(repr(value))


def parse_setting(parser: AttrParser) -> Setting:
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parse_setting(parser)
    )
    if items is not None:
        return tuple(items)
    if parser.parse_optional_punctuation("-"):
        return -(math.inf if parser.parse_optional_keyword("inf") else parser.parse_number())
    if (word := parser.parse_optional_identifier()) is not None:
        if word == "size" and parser.parse_optional_punctuation("<"):
            size = parse_size(parser)
            parser.parse_punctuation(">")
            return size
        return _KEYWORDS.get(word, word)
    if (text := parser.parse_optional_str_literal()) is not None:
        return text
    return parser.expect(parser.parse_optional_number, "expected a number, a word or a list")


def print_named_setting(printer: Printer, name: str, value: Setting) -> None:
    printer.print_string(f"{name} = ")
    print_setting(printer, value)


def parse_named_setting(parser: AttrParser, known: Mapping[str, object]) -> tuple[str, Setting]:
    """Parses `name = value`, where the name is one of `known`."""
    name = parser.parse_optional_keyword_in(known)
    if name is None:
        parser.raise_error(f"expected a setting; there are: {', '.join(known) or 'none'}")
    parser.parse_punctuation("=")
    return name, parse_setting(parser)
