"""Operators that are not Clave's own."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from xdsl.dialects.builtin import NoneType, StringAttr, UnrankedTensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...support.custom_ops import registered
from ..definition import parse_operand
from ..types import spec_of, tensor_type

UNKNOWN = UnrankedTensorType(NoneType())


@irdl_op_definition
class CustomOp(IRDLOperation):
    """An operator that a user has registered, with its attributes as JSON. Or an unknown one, or
    one that depends on such, which can be printed and drawn but not run.

    `graph.custom "scale"(%x) with "{\\22by\\22: 2}" : tensor<3xf32>`
    `graph.custom "com.example.Foo"(%x) : tensor<*xnone>`
    """

    name = "graph.custom"
    inputs = var_operand_def()
    outputs = var_result_def()
    operator = prop_def(StringAttr)
    settings = opt_prop_def(StringAttr)
    traits = traits_def(Pure())

    def __init__(
        self,
        operator: str,
        inputs: Sequence[SSAValue],
        types: Sequence[Attribute],
        settings: str = "{}",
    ) -> None:
        properties = {
            "operator": StringAttr(operator),
            "settings": None if settings == "{}" else StringAttr(settings),
        }
        super().__init__(operands=[inputs], result_types=[types], properties=properties)

    @classmethod
    def of(cls, operator: str, inputs: Sequence[SSAValue], attributes: Mapping[str, Any]) -> Self:
        """A registered operator, whose shape function gives the types."""
        settings = json.dumps(attributes, sort_keys=True)
        specs = registered(operator).result_specs([spec_of(x) for x in inputs], settings)
        return cls(operator, inputs, [tensor_type(spec) for spec in specs], settings)

    @property
    def json(self) -> str:
        return "{}" if self.settings is None else self.settings.data

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_string_literal(self.operator.data)
        with printer.in_parens():
            printer.print_list(self.inputs, printer.print_operand)
        if self.settings is not None:
            printer.print_string(" with ")
            printer.print_string_literal(self.json)
        printer.print_string(" : ")
        printer.print_list(self.result_types, printer.print_attribute)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operator = parser.parse_str_literal()
        inputs = parser.parse_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_operand(parser)
        )
        settings = parser.parse_str_literal() if parser.parse_optional_keyword("with") else "{}"
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls(operator, inputs, types, settings)
