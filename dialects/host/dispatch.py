"""Dispatch regions: groups of graph ops that run as one piece of device work."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.ir import Attribute, Block, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    opt_prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure

from ..definition import Op, op_definition, operands_field, require, setting_field
from ..graph.movement import concatenated
from ..regions import parse_bindings, parse_body, print_bindings, print_body
from ..types import spec_of, tensor_type
from .attributes import ScheduleAttr


@irdl_op_definition
class DispatchOp(IRDLOperation):
    """Its body sees only its operands. Only what it yields is ever written to memory."""

    name = "host.dispatch"
    inputs = var_operand_def()
    outputs = var_result_def()
    schedule = opt_prop_def(ScheduleAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), Pure())

    def __init__(
        self, inputs: Sequence[SSAValue], body: Block, schedule: ScheduleAttr | None = None
    ) -> None:
        require(isinstance(body.last_op, YieldOp), "the region should end in host.yield")
        super().__init__(
            operands=[inputs],
            result_types=[cast(YieldOp, body.last_op).operand_types],
            properties={"schedule": schedule},
            regions=[Region(body)],
        )

    @property
    def yielded(self) -> Sequence[SSAValue]:
        return cast(YieldOp, self.body.block.last_op).values

    def verify_(self) -> None:
        block = self.body.block
        require(isinstance(block.last_op, YieldOp), "the region should end in host.yield")
        require(
            tuple(block.arg_types) == tuple(self.operand_types),
            "the region's arguments should have the operands' types",
        )
        require(
            tuple(value.type for value in self.yielded) == tuple(self.result_types),
            "the results should have the types that the region yields",
        )
        require(
            all(spec.is_open or spec.size for spec in map(spec_of, self.results)),
            "a result is empty, so it should be a constant instead",
        )

    def print(self, printer: Printer) -> None:
        print_bindings(printer, self.body.block.args, self.inputs)
        if self.schedule is not None:
            printer.print_string(" schedule")
            self.schedule.print_parameter(printer)
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        arguments, inputs = parse_bindings(parser)
        schedule = None
        if parser.parse_optional_keyword("schedule"):
            schedule = ScheduleAttr(ScheduleAttr.parse_parameter(parser))
        return cls(inputs, parse_body(parser, arguments), schedule)


@op_definition
class YieldOp(Op):
    """The results of a dispatch region."""

    name = "host.yield"
    values: Sequence[SSAValue] = operands_field()
    traits = traits_def(IsTerminator(), HasParent(DispatchOp))

    def infer_types(self) -> Sequence[Attribute]:
        return []


@op_definition
class JoinOp(Op):
    """A concat that copies nothing: the regions that yield its pieces write into its buffer."""

    name = "host.join"
    pieces: Sequence[SSAValue] = operands_field()
    axis: int = setting_field()
    result = result_def()
    traits = traits_def(Pure())

    def infer_types(self) -> Sequence[Attribute]:
        return [tensor_type(concatenated(self.pieces, self.axis))]

    def verify_(self) -> None:
        super().verify_()
        for piece in self.pieces:
            is_near = isinstance(piece.owner, DispatchOp) and piece.owner.parent is self.parent
            message = "each piece should come from a region of this block, and have no other use"
            require(is_near and piece.has_one_use(), message)
