"""What the host does between launches: chains, copies, branches and loops."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IntAttr, MemRefType, StringAttr
from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import NoTerminator

from ...support.dtypes import DType, TensorSpec
from ...support.sizes import Size
from ..definition import Op, op_definition, operand_field, parse_operand, require
from ..regions import parse_body, print_body
from ..sizes import SizeAttr, count_attribute, parse_size, print_size
from ..types import spec_of
from .buffers import LaunchOp


def _require_scalar(buffer: SSAValue, dtype: DType) -> None:
    require(spec_of(buffer) == TensorSpec((), dtype), f"expected a memref<{dtype}>")


@op_definition
class CopyOp(Op):
    """Copies a whole buffer."""

    name = "host.copy"
    source: SSAValue = operand_field(MemRefType)
    target: SSAValue = operand_field(MemRefType)

    def infer_types(self) -> Sequence[Attribute]:
        require(self.source.type == self.target.type, "the buffers should have one type")
        return []


@op_definition
class ClearOp(Op):
    """Fills a buffer with zeros."""

    name = "host.clear"
    target: SSAValue = operand_field(MemRefType)

    def infer_types(self) -> Sequence[Attribute]:
        return []


@op_definition
class AppendOp(Op):
    """Copies a buffer into the row of `target` that belongs to this iteration of the loop."""

    name = "host.append"
    source: SSAValue = operand_field(MemRefType)
    target: SSAValue = operand_field(MemRefType)

    def infer_types(self) -> Sequence[Attribute]:
        if (loop := self.parent_op()) is not None:
            row = spec_of(self.source)
            rows = loop.limit.data if isinstance(loop, WhileOp) else None
            require(
                rows is not None and spec_of(self.target) == row.with_shape((rows, *row.shape)),
                "it should stand in a loop, and the target should have a row for each iteration",
            )
        return []


@irdl_op_definition
class ChainOp(IRDLOperation):
    """Does the work of its launches in one, whose work-groups wait for each other in between.

    It goes through them `repeats` times.
    """

    name = "host.chain"
    repeats = prop_def(IntAttr | SizeAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, repeats: Size, body: Block) -> None:
        super().__init__(properties={"repeats": count_attribute(repeats)}, regions=[Region(body)])

    @property
    def launches(self) -> list[LaunchOp]:
        return [op for op in self.body.ops if isinstance(op, LaunchOp)]

    def verify_(self) -> None:
        require(0 < len(self.launches) == len(self.body.ops), "it should hold launches only")

    def print(self, printer: Printer) -> None:
        if self.repeats.data != 1:
            printer.print_string(" ")
            print_size(printer, self.repeats.data)
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        has_count = parser.lexer.input.at(parser.pos) != "{"
        return cls(parse_size(parser) if has_count else 1, parse_body(parser))


@irdl_op_definition
class IfOp(IRDLOperation):
    """Reads a condition back from the device, and runs one of its regions."""

    name = "host.if"
    condition = operand_def(MemRefType)
    on_true = region_def("single_block")
    on_false = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(self, condition: SSAValue, on_true: Block, on_false: Block) -> None:
        super().__init__(operands=[condition], regions=[Region(on_true), Region(on_false)])

    def verify_(self) -> None:
        _require_scalar(self.condition, DType.BOOL)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.condition)
        print_body(printer, self.on_true)
        printer.print_string(" else")
        print_body(printer, self.on_false)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition, on_true = parse_operand(parser), parse_body(parser)
        parser.parse_keyword("else")
        return cls(condition, on_true, parse_body(parser))


@irdl_op_definition
class WhileOp(IRDLOperation):
    """Repeats its region up to `limit` times, with the iterations so far in `counter`.

    A condition is read back before each one. If it still holds at the limit, `fault` is raised.
    """

    name = "host.while"
    counter = operand_def(MemRefType)
    condition = opt_operand_def(MemRefType)
    limit = prop_def(IntAttr | SizeAttr)
    fault = opt_prop_def(StringAttr)
    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def __init__(
        self,
        counter: SSAValue,
        limit: Size,
        condition: SSAValue | None,
        fault: str | None,
        body: Block,
    ) -> None:
        super().__init__(
            operands=[counter, condition],
            properties={
                "limit": count_attribute(limit),
                "fault": StringAttr(fault) if fault else None,
            },
            regions=[Region(body)],
        )

    def verify_(self) -> None:
        _require_scalar(self.counter, DType.INT64)
        if self.condition is not None:
            _require_scalar(self.condition, DType.BOOL)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.counter)
        printer.print_string(" to ")
        print_size(printer, self.limit.data)
        if self.condition is not None:
            printer.print_string(" if ")
            printer.print_operand(self.condition)
        if self.fault is not None:
            printer.print_string(" or_fail ")
            printer.print_string_literal(self.fault.data)
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        counter = parse_operand(parser)
        parser.parse_keyword("to")
        limit = parse_size(parser)
        condition = parse_operand(parser) if parser.parse_optional_keyword("if") else None
        fault = parser.parse_str_literal() if parser.parse_optional_keyword("or_fail") else None
        return cls(counter, limit, condition, fault, parse_body(parser))
