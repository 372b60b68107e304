"""Operators that Clave does not know."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import NoneType, StringAttr, UnrankedTensorType
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..definition import parse_operand

UNKNOWN = UnrankedTensorType(NoneType())


@irdl_op_definition
class CustomOp(IRDLOperation):
    """An unknown operator, or one that depends on such. It can be printed and drawn, but not run.

    `graph.custom "com.example.Foo"(%x) : tensor<*xnone>`
    """

    name = "graph.custom"
    inputs = var_operand_def()
    outputs = var_result_def()
    operator = prop_def(StringAttr)

    def __init__(self, operator: str, inputs: Sequence[SSAValue], result_count: int) -> None:
        super().__init__(
            operands=[inputs],
            result_types=[[UNKNOWN] * result_count],
            properties={"operator": StringAttr(operator)},
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.operator.data)
        with printer.in_parens():
            printer.print_list(self.inputs, printer.print_operand)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operator = parser.parse_str_literal()
        inputs = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_operand(parser)
        )
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls(operator, inputs, len(types))
