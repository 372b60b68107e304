"""Pure ops on scalars and vectors."""

from collections.abc import Sequence
from typing import ClassVar, Literal, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure

from ...support.dtypes import DType
from ...support.sizes import Size
from ..definition import (
    Op,
    op_definition,
    op_fields,
    operand_field,
    operands_field,
    require,
    setting_field,
)
from ..sizes import parse_size, print_size
from .types import Lanes, lanes_of, lanes_type


def dtype_from_type(type_: Attribute) -> DType:
    return lanes_of(type_).dtype


def width_from_type(type_: Attribute) -> int:
    return lanes_of(type_).width


class ValueOp(Op):
    """An op whose result is a scalar or a vector."""

    result = result_def()

    def infer(self) -> Lanes:
        raise NotImplementedError

    def infer_types(self) -> Sequence[Attribute]:
        return [lanes_type(self.infer())]


class PureOp(ValueOp):
    traits = traits_def(Pure())


def common_lanes(values: Sequence[SSAValue]) -> Lanes:
    require(all(value.type == values[0].type for value in values), "the operands mix types")
    return lanes_of(values[0])


@op_definition
class ConstantOp(PureOp):
    """A scalar."""

    name = "kernel.constant"
    value: bool | int | float = setting_field(leading=True)
    dtype: DType = setting_field(from_type=dtype_from_type)

    def infer(self) -> Lanes:
        require(self.dtype.is_float or isinstance(self.value, int), "expected an integer")
        return Lanes(self.dtype)


@op_definition
class IdOp(PureOp):
    """The position of the work-group in the launch, or of the work-item in its group."""

    name = "kernel.id"
    kind: Literal["group", "item"] = setting_field(leading=True)

    def infer(self) -> Lanes:
        return Lanes(DType.INT32)


@op_definition
class SizeOp(PureOp):
    """The value of an open size in this run, as an i64: `kernel.size (seq + 1) floordiv 2`."""

    name = "kernel.size"
    size: Size = setting_field(holds_sizes=True)

    def infer(self) -> Lanes:
        return Lanes(DType.INT64)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        print_size(printer, self.size)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(parse_size(parser))


@op_definition
class LaneIdsOp(PureOp):
    """The vector 0, 1, 2, ..."""

    name = "kernel.lane_ids"
    width: int = setting_field(from_type=width_from_type)

    def infer(self) -> Lanes:
        require(self.width > 1, "the result should be a vector")
        return Lanes(DType.INT32, self.width)


@op_fields
class ArithmeticOp(PureOp):
    """Works lane by lane, on operands of the result's type."""

    ARITY: ClassVar[int] = 1
    KINDS: ClassVar[str] = ""
    inputs: Sequence[SSAValue] = operands_field()

    @property
    def operation(self) -> str:
        return self.name.removeprefix("kernel.")

    def infer(self) -> Lanes:
        require(len(self.inputs) == self.ARITY, f"expected {self.ARITY} operands")
        lanes = common_lanes(self.inputs)
        require(lanes.dtype.numpy.kind in self.KINDS, f"it is not defined on {lanes.dtype}")
        return lanes


def _arithmetic(names: str, arity: int, kinds: str) -> dict[str, type[ArithmeticOp]]:
    types = {"b": "bool", "i": "signed", "u": "unsigned", "f": "float"}
    allowed = " or ".join(types[kind] for kind in kinds)
    doc = f"Lane by lane, on {arity} {allowed} operand{'s' if arity > 1 else ''}."
    members = {"ARITY": arity, "KINDS": kinds, "__module__": __name__, "__doc__": doc}
    return {
        name: op_definition(
            type(f"{name.title()}Op", (ArithmeticOp,), members | {"name": f"kernel.{name}"})
        )
        for name in names.split()
    }


ARITHMETIC = {
    **_arithmetic("neg", 1, "iuf"),
    **_arithmetic("not", 1, "biu"),
    **_arithmetic("abs floor ceil round sqrt rsqrt exp expm1 log log1p erf", 1, "f"),
    **_arithmetic("sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh", 1, "f"),
    # Integer `div` and `rem` round towards zero, and must not be given a divisor of zero.
    **_arithmetic("add sub mul div rem", 2, "iuf"),
    **_arithmetic("and or xor", 2, "biu"),
    # `udiv` and `urem` are for operands that are known not to be negative.
    **_arithmetic("min max shl shr udiv urem", 2, "iu"),
    **_arithmetic("pow", 2, "f"),
    # These two may be a few ulp off, and may take subnormal numbers for zero.
    **_arithmetic("exp2 reciprocal", 1, "f"),
    # Of a NaN and a number, `fmax` gives the number.
    **_arithmetic("fmax", 2, "f"),
    **_arithmetic("mad", 3, "iuf"),
}


@op_definition
class CompareOp(PureOp):
    """Lane by lane. With a NaN, only `ne` holds."""

    name = "kernel.compare"
    kind: Literal["eq", "ne", "lt", "le", "gt", "ge"] = setting_field(leading=True)
    lhs: SSAValue = operand_field()
    rhs: SSAValue = operand_field()

    def infer(self) -> Lanes:
        lanes = common_lanes(self.operands)
        require(lanes.dtype is not DType.BOOL, "the operands should be numbers")
        return Lanes(DType.BOOL, lanes.width)


@op_definition
class SelectOp(PureOp):
    """Chooses lane by lane, or as a whole if the condition is a scalar."""

    name = "kernel.select"
    condition: SSAValue = operand_field()
    on_true: SSAValue = operand_field()
    on_false: SSAValue = operand_field()

    def infer(self) -> Lanes:
        lanes = common_lanes([self.on_true, self.on_false])
        conditions = Lanes(DType.BOOL), Lanes(DType.BOOL, lanes.width)
        require(lanes_of(self.condition) in conditions, "the condition should be as many i1")
        return lanes


@op_definition
class CastOp(PureOp):
    """Converts a number to another type of number."""

    name = "kernel.cast"
    input: SSAValue = operand_field()
    dtype: DType = setting_field(from_type=dtype_from_type)

    def infer(self) -> Lanes:
        lanes = lanes_of(self.input)
        require(DType.BOOL not in (lanes.dtype, self.dtype), "use compare and select for i1")
        return Lanes(self.dtype, lanes.width)


@op_definition
class BitcastOp(PureOp):
    """Reads the same bits as another type of number."""

    name = "kernel.bitcast"
    input: SSAValue = operand_field()
    dtype: DType = setting_field(from_type=dtype_from_type)

    def infer(self) -> Lanes:
        lanes = lanes_of(self.input)
        require(lanes.dtype.itemsize == self.dtype.itemsize, "the types should have one size")
        return Lanes(self.dtype, lanes.width)


@op_definition
class SplatOp(PureOp):
    """A vector with a scalar in every lane."""

    name = "kernel.splat"
    input: SSAValue = operand_field()
    width: int = setting_field(from_type=width_from_type)

    def infer(self) -> Lanes:
        lanes = lanes_of(self.input)
        require(lanes.width == 1 < self.width, "expected a scalar operand and a vector result")
        return Lanes(lanes.dtype, self.width)


@op_definition
class ExtractOp(PureOp):
    """The lanes of a vector from `start` on, as many as the result has."""

    name = "kernel.extract"
    input: SSAValue = operand_field()
    start: int = setting_field()
    width: int = setting_field(from_type=width_from_type)

    def infer(self) -> Lanes:
        lanes = lanes_of(self.input)
        require(self.width < lanes.width, "the result should be narrower than the operand")
        require(0 <= self.start <= lanes.width - self.width, "there are no such lanes")
        return Lanes(lanes.dtype, self.width)


@op_definition
class JoinOp(PureOp):
    """The lanes of all its operands, in order."""

    name = "kernel.join"
    inputs: Sequence[SSAValue] = operands_field()

    def infer(self) -> Lanes:
        require(len(self.inputs) > 1, "expected several operands")
        lanes = common_lanes(self.inputs)
        require(lanes.dtype is not DType.BOOL, "the operands should be numbers")
        return Lanes(lanes.dtype, lanes.width * len(self.inputs))


def require_index(value: SSAValue) -> None:
    indices = Lanes(DType.INT32), Lanes(DType.INT64)
    require(lanes_of(value) in indices, "an index should be a scalar i32 or i64")
