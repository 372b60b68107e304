"""IR as text: printing, parsing and verifying, with errors that say where."""

import bisect
import io
import re
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import cast

from xdsl.context import Context
from xdsl.dialects.builtin import (
    UNKNOWN_LOC,
    Builtin,
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    MemRefType,
    ModuleOp,
    StringAttr,
    TensorType,
)
from xdsl.dialects.func import Func, FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.parser import Parser, ParserState
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError, VerifyException
from xdsl.utils.hints import isa
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer

from ..support.dtypes import Array
from ..support.errors import IRError, ModelError
from ..support.limits import DEEPEST_NESTING, checked_nodes, checked_spec
from ..support.sizes import OpenSizeError
from . import DIALECTS
from .definition import PLUGGED_IN
from .locations import describe
from .sizes import SizesAttr, SymbolsAttr
from .types import open_sizes_of_type, spec_of

_MALFORMED = (
    *(VerifyException, ModelError, OpenSizeError, RecursionError),
    *(ValueError, TypeError, LookupError, ArithmeticError, AttributeError),
)
"""A setting of the wrong kind can break an op's own arithmetic in any of these ways."""

_COUNT = "graph.count"
_DECLARATION = re.compile(
    r'^(?:(?:builtin\.)?module |\}\) \{)[^"\n]*graph\.symbols = #graph\.symbols(?=<)', re.MULTILINE
)

_STRING: re.Pattern[str] = vars(MLIRLexer)["_unescaped_characters_regex"]


def new_context() -> Context:
    context = Context()
    context.load_dialect(Builtin)
    context.load_dialect(Func)
    for name, factory in DIALECTS.items():
        context.register_dialect(name, factory)
    load_plugged_in_ops(context)
    return context


def load_plugged_in_ops(context: Context) -> None:
    for op in PLUGGED_IN.values():
        context.load_op(op)


def print_ir(op: Operation, *, locations: bool = False, generic: bool = False) -> str:
    stream = io.StringIO()
    _Printer(stream, print_generic_format=generic, print_debuginfo=locations).print_op(op)
    return stream.getvalue() + "\n"


def parse_ir(
    text: str,
    name: str = "<string>",
    *,
    context: Context | None = None,
    weights: Mapping[str, Callable[[], Array]] | None = None,
    verify: bool = True,
) -> ModuleOp:
    """Parses a module. `weights` reads stored constants, by digest."""
    parser = None
    try:
        parser = _Parser(context or new_context(), text, name, weights or {})
        parser.read_symbols_ahead()
        module = parser.parse_module()
    except ParseError as error:
        place = error.span.get_location()
        raise IRError(_at_line(text, name, place.line, place.col, error.msg)) from None
    except _MALFORMED as error:
        line, column = parser.line_and_column(parser.pos) if parser else (1, 1)
        raise IRError(_at_line(text, name, line, column, str(error))) from None
    if verify and (failure := _first_failure(module)):
        op, message = failure
        line, column = parser.places.get(op, (1, 1))
        raise IRError(_at_line(text, name, line, column, f"{op.name}: {message}"))
    return module


def verify_ir(module: ModuleOp) -> None:
    if failure := _first_failure(module):
        raise IRError(f"{describe(failure[0])}: {failure[1]}")


def _first_failure(module: ModuleOp) -> tuple[Operation, str] | None:
    """Verifies op by op, since xDSL's own report holds the whole module."""
    seen: set[object] = set()
    for op in module.walk():
        if any(isinstance(v.owner, Operation) and v.owner not in seen for v in op.operands):
            return op, "an operand is used before it is defined"
        if isinstance(op, FuncOp) and any(block.last_op is None for block in op.body.blocks):
            return op, "the body should end in func.return"
        seen.add(op)
    for op in module.walk(region_first=True):
        try:
            op.verify(verify_nested_ops=False)
            for block in (block for region in op.regions for block in region.blocks):
                for tensor in (x for x in block.args if isinstance(x.type, TensorType)):
                    checked_spec(spec_of(tensor))
        except _MALFORMED as error:
            return op, str(error)
    return _first_unbound_use(module) if "graph.symbols" in module.attributes else None


def _first_unbound_use(module: ModuleOp) -> tuple[Operation, str] | None:
    from .graph import functions, unbound_use

    return next(filter(None, map(unbound_use, functions(module))), None)


def _at_line(text: str, name: str, line: int, column: int, message: str) -> str:
    source = text.split("\n")[line - 1].rstrip()
    start = max(0, column - 80)
    excerpt = "".join(c if c.isprintable() else " " for c in source[start : column + 80])
    return f"{name}:{line}:{column}: {message}\n{excerpt}\n{'^':>{column - start}}"


class _Printer(Printer):
    def print_attribute(self, attribute: Attribute) -> None:
        """The generic form is for MLIR too. That refuses xDSL's plain integer, and takes another
        dialect's attribute as a buffer's memory space only inside a dictionary."""
        is_generic = self.print_generic_format
        if is_generic and isinstance(attribute, IntAttr):
            self.print_string(f"#{_COUNT}<{cast(IntAttr, attribute).data}>")
        elif is_generic and isa(attribute, MemRefType) and open_sizes_of_type(attribute):
            space = DictionaryAttr({SizesAttr.name: attribute.memory_space})
            buffer = MemRefType(attribute.element_type, attribute.shape, memory_space=space)
            super().print_attribute(buffer)
        else:
            super().print_attribute(cast(Attribute, attribute))

    def print_string_literal(self, string: str) -> None:
        """Leaves letters of every script as they are."""
        if string.isprintable() and not {'"', "\\"} & set(string):
            self.print_string(f'"{string}"')
        else:
            super().print_string_literal(string)


class _Lexer(MLIRLexer):
    """The same strings, without the backtracking that takes hours over one with no last quote."""

    _unescaped_characters_regex = re.compile(_STRING.pattern.replace("]+", "]++"))


class _Parser(Parser):
    def __init__(
        self, context: Context, text: str, name: str, weights: Mapping[str, Callable[[], Array]]
    ) -> None:
        super().__init__(context, "", name)
        self._parser_state = ParserState(_Lexer(Input(text, name)))
        self.weights = weights
        self.places: dict[Operation, tuple[int, int]] = {}
        self._file, self._depth = StringAttr(PurePath(name).name), 0  # locations reach saved files
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]

    def line_and_column(self, position: int) -> tuple[int, int]:
        line = bisect.bisect_right(self._line_starts, position)
        return line, position - self._line_starts[line - 1] + 1

    def read_symbols_ahead(self) -> None:
        """Type aliases use a module's symbols before it declares them, as the generic form does."""
        start = self.pos
        if found := _DECLARATION.search(self.lexer.input.content):
            self._resume_from(found.end())
            SymbolsAttr.parse_parameter(self)
            self._resume_from(start)

    def parse_operation(self) -> Operation:
        line, column = self.line_and_column(self.pos)
        checked_nodes(len(self.places))
        self._depth += 1
        if self._depth > 2 * DEEPEST_NESTING:  # with room for the regions that lowering adds
            self.raise_error("regions nest too deep")
        op = super().parse_operation()
        self._depth -= 1
        self.places[op] = line, column
        if op.location is UNKNOWN_LOC and not isinstance(op, ModuleOp):
            op.location = FileLineColLoc(self._file, IntAttr(line), IntAttr(column))
        return op

    def parse_optional_attribute(self) -> Attribute | None:
        """Reads back what `_Printer` spells for MLIR."""
        if self._current_token.text != f"#{_COUNT}":
            found = super().parse_optional_attribute()
            is_wrapped = isinstance(found, DictionaryAttr) and [*found.data] == [SizesAttr.name]
            return cast(DictionaryAttr, found).data[SizesAttr.name] if is_wrapped else found
        self._consume_token()
        with self.in_angle_brackets():
            return IntAttr(self.parse_integer())

    def parse_optional_str_literal(self) -> str | None:
        """xDSL takes a string with escapes and non-ASCII letters for bytes. Ours are all text."""
        text = super().parse_optional_str_literal()
        if text is None and (data := self.parse_optional_bytes_literal()) is not None:
            return data.decode()
        return text
