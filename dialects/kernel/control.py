"""Kernels, loops and branches."""

from typing import Self

from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr
from xdsl.ir import Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, NoTerminator, SymbolOpInterface

from ...support.dtypes import DType
from ...support.sizes import Size, highest
from ..definition import parse_operand, require
from ..regions import parse_body, print_body
from ..sizes import SizeAttr, count_attribute, parse_size, print_size
from .arithmetic import require_index
from .types import Lanes, lanes_of, memory_of


@irdl_op_definition
class FuncOp(IRDLOperation):
    """A kernel, which is launched as `groups` work-groups of `group_size` work-items."""

    name = "kernel.func"
    sym_name = prop_def(StringAttr)
    groups = prop_def(IntAttr | SizeAttr)
    group_size = prop_def(IntAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface())

    def __init__(self, name: str, groups: Size, group_size: int, body: Block) -> None:
        properties = {
            "sym_name": StringAttr(name),
            "groups": count_attribute(groups),
            "group_size": IntAttr(group_size),
        }
        super().__init__(properties=properties, regions=[Region(body)])

    def verify_(self) -> None:
        name = self.sym_name.data
        require(name.isascii() and name.isidentifier(), "the name should be a plain identifier")
        has_items = highest(self.groups.data) > 0 and self.group_size.data > 0
        require(has_items, "the launch should not be empty")
        spaces = {memory_of(argument).space for argument in self.body.block.args}
        require(spaces <= {"global"}, "the arguments should be global memory")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(" groups(")
        print_size(printer, self.groups.data)
        printer.print_string(f") of({self.group_size.data})")
        printer.print_op_attributes(self.attributes, print_keyword=True)
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def argument() -> Parser.Argument:
            parsed = parser.parse_argument()
            parser.parse_optional_location()
            return parsed

        def count(keyword: str) -> int:
            parser.parse_keyword(keyword)
            with parser.in_parens():
                return parse_size(parser)

        name = parser.parse_symbol_name().data
        arguments = parser.parse_comma_separated_list(parser.Delimiter.PAREN, argument)
        groups, group_size = count("groups"), int(count("of"))
        attributes = parser.parse_optional_attr_dict_with_keyword()
        function = cls(name, groups, group_size, parse_body(parser, arguments))
        function.attributes.update(attributes.data if attributes else {})
        return function


@irdl_op_definition
class ForOp(IRDLOperation):
    """Runs its body for 0, 1, ... below `count`. With `unroll`, the printer expands it."""

    name = "kernel.for"
    count = operand_def()
    unroll = opt_prop_def(UnitAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, count: SSAValue, body: Block, unroll: bool) -> None:
        properties = {"unroll": UnitAttr() if unroll else None}
        super().__init__(operands=[count], properties=properties, regions=[Region(body)])

    def verify_(self) -> None:
        require_index(self.count)
        counter = self.body.block.arg_types
        require(tuple(counter) == (self.count.type,), "the counter should have the count's type")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.body.block.args[0])
        printer.print_string(" to ")
        printer.print_operand(self.count)
        if self.unroll is not None:
            printer.print_string(" unroll")
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter = parser.parse_argument(expect_type=False)
        parser.parse_keyword("to")
        count = parse_operand(parser)
        unroll = parser.parse_optional_keyword("unroll") is not None
        return cls(count, parse_body(parser, [counter.resolve(count.type)]), unroll)


@irdl_op_definition
class IfOp(IRDLOperation):
    """Runs its body if the condition holds."""

    name = "kernel.if"
    condition = operand_def()
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, condition: SSAValue, body: Block) -> None:
        super().__init__(operands=[condition], regions=[Region(body)])

    def verify_(self) -> None:
        scalar = lanes_of(self.condition) == Lanes(DType.BOOL)
        require(scalar, "the condition should be a scalar i1")

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.condition)
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(parse_operand(parser), parse_body(parser))
