"""Building a program by hand."""

from ....dialects.graph import Tensor
from ....support.errors import InputError
from ...builder import Builder, Op
from .arguments import Argument, Shape
from .programs import Held


def op_create(name: str, attributes: str | None = None) -> Op:
    return Op(name, attributes)


def builder_create() -> Builder:
    return Builder()


def builder_add_parameter(builder: Builder, name: str, shape: Shape) -> Tensor:
    return builder.add_parameter(name, shape.fixed)


def builder_add_constant(builder: Builder, argument: Argument) -> Tensor:
    return builder.add_constant(argument.array)


def builder_add_allocation(builder: Builder, shape: Shape) -> Tensor:
    return builder.add_allocation(shape.fixed)


def builder_add_instruction(
    builder: Builder, op: Op, inputs: list[Tensor], output_count: int
) -> list[Tensor]:
    results = builder.add_instructions(op, *inputs)
    if len(results) != output_count:
        raise InputError(f"{op.name} has {len(results)} results, not {output_count}")
    return results


def builder_add_result(builder: Builder, name: str, value: Tensor) -> None:
    builder.add_result(name, value)


def builder_finish(builder: Builder) -> Held:
    return Held(builder.finish())


def value_shape(value: Tensor) -> Shape:
    return Shape.of(value.spec)
