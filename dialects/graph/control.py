"""Branches and loops. Their regions see only their operands, so each is a graph of its own."""

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import IntAttr, UnitAttr
from xdsl.ir import Attribute, Block, BlockArgument, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import HasParent, IsolatedFromAbove, IsTerminator, Pure

from ...support.dtypes import DType, TensorSpec
from ...support.sizes import Size, lowest
from ..definition import Op, op_definition, operands_field, parse_operand, require
from ..locations import describe
from ..regions import parse_bindings, parse_body, print_bindings, print_body
from ..sizes import SizeAttr, count_attribute, parse_size, print_size
from ..types import spec_of, tensor_type

CONDITION = tensor_type(TensorSpec((), DType.BOOL))
COUNTER = tensor_type(TensorSpec((), DType.INT64))


class ControlOp(IRDLOperation):
    """The last arguments of each region stand for the `inputs`."""

    condition = operand_def()
    inputs = var_operand_def()
    outputs = var_result_def()
    traits = traits_def(IsolatedFromAbove(), Pure())

    @property
    def fixed_inputs(self) -> range:
        """The positions of the inputs that hold the same value whenever a region runs."""
        return range(len(self.inputs))

    def arguments(self, block: Block) -> Sequence[BlockArgument]:
        return block.args[len(block.args) - len(self.inputs) :]

    def infer_types(self) -> Sequence[Attribute]:
        raise NotImplementedError

    def verify_(self) -> None:
        require(self.condition.type == CONDITION, f"the condition should be a {CONDITION}")
        for region in self.regions:
            types = [argument.type for argument in self.arguments(region.block)]
            require(types == list(self.inputs.types), "the arguments should match the inputs")
        fits = list(self.result_types) == list(self.infer_types())
        require(fits, "the results should have the types that the regions yield")


def yielded(block: Block) -> Sequence[SSAValue]:
    require(isinstance(block.last_op, YieldOp), "the region should end in graph.yield")
    return cast(YieldOp, block.last_op).values


@irdl_op_definition
class IfOp(ControlOp):
    """What the first region yields if the condition holds, and otherwise what the second does.

    `graph.if %c (%a = %x) { graph.yield %a } else (%b = %x) { ... }`
    """

    name = "graph.if"
    on_true = region_def("single_block")
    on_false = region_def("single_block")

    def __init__(
        self, condition: SSAValue, inputs: Sequence[SSAValue], on_true: Block, on_false: Block
    ) -> None:
        super().__init__(
            operands=[condition, inputs],
            result_types=[[value.type for value in yielded(on_true)]],
            regions=[Region(on_true), Region(on_false)],
        )

    def infer_types(self) -> Sequence[Attribute]:
        first, second = ([x.type for x in yielded(region.block)] for region in self.regions)
        require(first == second, "both regions should yield the same types")
        return first

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.condition)
        for word, region in zip((" ", " else "), self.regions):
            printer.print_string(word)
            print_bindings(printer, region.block.args, self.inputs)
            print_body(printer, region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parse_operand(parser)
        arguments, inputs = parse_bindings(parser)
        on_true = parse_body(parser, arguments)
        parser.parse_keyword("else")
        arguments, same_inputs = parse_bindings(parser)
        require(inputs == same_inputs, "both regions should bind the same operands")
        return cls(condition, inputs, on_true, parse_body(parser, arguments))


@irdl_op_definition
class WhileOp(ControlOp):
    """Repeats its region while a condition holds, at most `limit` times.

    `graph.while %c, %i to 10 (%state = %x) with(%weights = %w) { graph.yield %c2, %next, %row }`

    The region yields the next condition, the next state, and any rows. The results are the number
    of iterations, the last state, and a stack of `limit` for each row, with zeros where no
    iteration ran. With `or_fail`, a condition that still holds at the limit is an error.
    """

    name = "graph.while"
    limit = prop_def(IntAttr | SizeAttr)
    state_count = prop_def(IntAttr)
    or_fail = opt_prop_def(UnitAttr)
    body = region_def("single_block")

    def __init__(
        self,
        condition: SSAValue,
        state: Sequence[SSAValue],
        fixed: Sequence[SSAValue],
        body: Block,
        limit: Size,
        or_fail: bool = False,
    ) -> None:
        super().__init__(
            operands=[condition, [*state, *fixed]],
            result_types=[_loop_types(body, len(state), limit)],
            properties={
                "limit": count_attribute(limit),
                "state_count": IntAttr(len(state)),
                "or_fail": UnitAttr() if or_fail else None,
            },
            regions=[Region(body)],
        )

    @property
    def fixed_inputs(self) -> range:
        return range(self.state_count.data, len(self.inputs))

    @property
    def fault(self) -> str | None:
        if self.or_fail is None:
            return None
        return f"{describe(self)} ran {self.limit.data} times without ending: raise the loop limit"

    def infer_types(self) -> Sequence[Attribute]:
        return _loop_types(self.body.block, self.state_count.data, self.limit.data)

    def print(self, printer: Printer) -> None:
        block, count = self.body.block, self.state_count.data
        printer.print_string(" ")
        printer.print_list([self.condition, block.args[0]], printer.print_operand)
        printer.print_string(" to ")
        print_size(printer, self.limit.data)
        printer.print_string(" " if self.fault is None else " or_fail ")
        print_bindings(printer, block.args[1:], self.inputs[:count])
        printer.print_string(" with")
        print_bindings(printer, block.args[1 + count :], self.inputs[count:])
        print_body(printer, self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        condition = parse_operand(parser)
        parser.parse_punctuation(",")
        counter = parser.parse_argument(expect_type=False).resolve(COUNTER)
        parser.parse_keyword("to")
        limit = parse_size(parser)
        or_fail = parser.parse_optional_keyword("or_fail") is not None
        changing, state = parse_bindings(parser)
        parser.parse_keyword("with")
        unchanging, fixed = parse_bindings(parser)
        body = parse_body(parser, [counter, *changing, *unchanging])
        return cls(condition, state, fixed, body, limit, or_fail)


def _loop_types(body: Block, count: int, limit: Size) -> list[Attribute]:
    values, state = yielded(body), list(body.arg_types[: 1 + count])
    require(lowest(limit) >= 0, "the limit should not be negative")
    require(state[:1] == [COUNTER], f"the first argument should be a {COUNTER}")
    require(
        [value.type for value in values[: 1 + count]] == [CONDITION, *state[1:]],
        "the region should yield a condition, and then a state of the types that it was given",
    )
    rows = map(spec_of, values[1 + count :])
    return [*state, *(tensor_type(row.with_shape((limit, *row.shape))) for row in rows)]


@op_definition
class YieldOp(Op):
    """The results of a region of `graph.if` or `graph.while`."""

    name = "graph.yield"
    values: Sequence[SSAValue] = operands_field()
    traits = traits_def(IsTerminator(), HasParent(IfOp, WhileOp))

    def infer_types(self) -> Sequence[Attribute]:
        return []
