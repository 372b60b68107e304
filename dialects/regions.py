"""The assembly of a region that sees only its op's operands: `(%inner = %outer) { ... }`."""

from collections.abc import Sequence

from xdsl.ir import Block, Region, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from .definition import parse_operand


def print_bindings(printer: Printer, inner: Sequence[SSAValue], outer: Sequence[SSAValue]) -> None:
    def binding(pair: tuple[SSAValue, SSAValue]) -> None:
        printer.print_operand(pair[0])
        printer.print_string(" = ")
        printer.print_operand(pair[1])

    with printer.in_parens():
        printer.print_list(zip(inner, outer), binding)


def parse_bindings(parser: Parser) -> tuple[list[Parser.Argument], list[SSAValue]]:
    def binding() -> tuple[Parser.Argument, SSAValue]:
        argument = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        operand = parse_operand(parser)
        return argument.resolve(operand.type), operand

    bindings = parser.parse_comma_separated_list(parser.Delimiter.PAREN, binding)
    return [inner for inner, _ in bindings], [outer for _, outer in bindings]


def print_body(printer: Printer, body: Region) -> None:
    printer.print_string(" ")
    printer.print_region(body, print_entry_block_args=False, print_empty_block=False)


def parse_body(parser: Parser, arguments: Sequence[Parser.Argument] | None = None) -> Block:
    region = parser.parse_region(arguments)
    return region.detach_block(0) if region.blocks else Block()
