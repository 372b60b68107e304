"""Where a module's symbols come from: the shapes of its inputs, and `graph.bind`."""

from collections.abc import Iterator, Sequence
from typing import Self

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer

from ...support.dtypes import DType, TensorSpec
from ...support.sizes import Size, Symbol, symbols_of
from ..definition import (
    Op,
    op_definition,
    op_fields,
    operand_field,
    parse_operand,
    require,
    setting_field,
)
from ..locations import node_names
from ..settings import SettingAttr, open_sizes_in
from ..sizes import SizeAttr, SymbolsAttr, parse_size, print_size
from ..types import open_sizes_of_type, spec_of

SYMBOLS = "graph.symbols"


@op_fields
class BindsSize(Op):
    """From here on, `size` is the number in `count`."""

    count: SSAValue = operand_field()
    size: Size = setting_field(holds_sizes=True)

    def infer_types(self) -> Sequence[Attribute]:
        require(spec_of(self.count) == TensorSpec((), DType.INT64), "it takes a scalar of i64")
        return []

    @property
    def place(self) -> str:
        """For messages, before the number."""
        return f"node {next(iter(node_names(self)), '')!r} computed a size of"

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.count)
        printer.print_string(" as ")
        print_size(printer, self.size)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        count = parse_operand(parser)
        parser.parse_keyword("as")
        return cls(count, parse_size(parser))


@op_definition
class BindOp(BindsSize):
    """From here on, `size` is the number in `count`. This is how data decides a size.

    `graph.bind %count as boxes`

    A run fails if the number is outside the symbol's range or, where earlier ops have already
    decided `size`, if it is another.
    """

    name = "graph.bind"


def open_sizes_of(op: Operation) -> Iterator[Size]:
    """Those in its types and settings, but not in the ops of its regions."""
    for type_ in (*op.operand_types, *op.result_types):
        yield from open_sizes_of_type(type_)
    for attribute in op.properties.values():
        if isinstance(attribute, SettingAttr | SizeAttr):
            yield from open_sizes_in(attribute.data)


def input_symbols(function: FuncOp) -> tuple[Symbol, ...]:
    return symbols_of(size for x in function.args for size in open_sizes_of_type(x.type))


def symbols(module: ModuleOp) -> tuple[Symbol, ...]:
    """Those that it declares. A module of fixed sizes has none."""
    declared = module.attributes.get(SYMBOLS)
    return declared.data if isinstance(declared, SymbolsAttr) else ()


def declare_symbols(module: ModuleOp) -> None:
    """Brings the declaration up to date with the functions."""
    found: list[Symbol] = []
    for function in (op for op in module.ops if isinstance(op, FuncOp) and op.body.blocks):
        found += input_symbols(function)
        found += symbols_of(op.size for op in function.body.ops if isinstance(op, BindsSize))
    module.attributes.pop(SYMBOLS, None)
    if found:
        module.attributes[SYMBOLS] = SymbolsAttr(tuple(dict.fromkeys(found)))


def unbound_use(function: FuncOp) -> tuple[Operation, str] | None:
    """The first op that has a symbol whose value no run could know there, and what is wrong."""
    known = set(input_symbols(function))
    for outer in function.body.ops:
        for op in outer.walk():
            missing = [x for x in symbols_of(open_sizes_of(op)) if x not in known]
            if isinstance(op, BindsSize) and op is not outer:
                return op, "it cannot stand in a branch or a loop"
            if isinstance(op, BindsSize) and len(missing) == 1:
                known.add(missing[0])
            elif missing:
                return op, f"no input and no earlier graph.bind gives the size {missing[0].name!r}"
    return None
