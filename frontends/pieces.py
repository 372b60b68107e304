"""A model whose sizes depend on data, as a chain of static pieces.

An import stops at the first value that it cannot know, and gives the piece that computes it. The
next import starts again with that answer, and takes what earlier pieces kept as inputs.
"""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ..dialects import graph
from ..dialects.sampling import index_limit
from ..support.dtypes import Array
from ..support.errors import DynamicShapeError
from ..support.signature import Signature
from ..support.sizes import OpenSizeError, strict
from .assumptions import Assumptions
from .model_builder import ModelBuilder, UndecidedError, cone

T = TypeVar("T", graph.Tensor, Array)

Value: TypeAlias = graph.Tensor | list[graph.Tensor] | None
"""A tensor, a sequence of tensors, or an optional that holds nothing."""

Importer: TypeAlias = Callable[[ModelBuilder], Mapping[str, Value]]
"""Adds a model's inputs and ops, the same way each time, and gives its outputs."""


@dataclass(frozen=True)
class Piece:
    module: ModuleOp | None
    """None if there is nothing to compute, since the question is about an input."""
    question: str | None = None
    """The input or output whose value the next piece depends on. The last piece has none."""
    outputs: Mapping[str, str | list[str] | None] = field(default_factory=dict[str, None])
    """For the last piece: which of its outputs make up each of the model's."""
    cautions: Sequence[str] = ()
    """About the open sizes that Clave has had to narrow or fix."""

    def warn(self) -> None:
        for message in self.cautions:
            warnings.warn(message, stacklevel=1)


def import_whole(importer: Importer) -> ModuleOp:
    builder = ModelBuilder()
    return builder.finish(flattened(_all_outputs(importer, builder))[0])


def import_open(importer: Importer) -> Piece:
    """The whole model, with open sizes."""
    assumptions = Assumptions()
    while True:
        builder = ModelBuilder(assumptions=assumptions)
        try:
            with strict():  # not every converter knows that sizes may be open
                outputs, layout = flattened(_all_outputs(importer, builder))
        except OpenSizeError as error:
            assumptions.revise(error)
        else:
            return Piece(builder.finish(outputs), None, layout, assumptions.warnings)


def _all_outputs(importer: Importer, builder: ModelBuilder) -> Mapping[str, Value]:
    try:
        return importer(builder)
    except UndecidedError as stop:
        name = _names(builder)[stop.value]
        cause = (
            f"the values in input {name!r}" if name in builder.names.values() else "computed data"
        )
        raise DynamicShapeError(
            f"a shape in node {stop.node!r} depends on {cause}, so the model is not one "
            + ("program:" if builder.assumptions else "static program: try open sizes, or")
            + " run it with `clave run` or clave.InferenceSession"
        ) from None


def import_piece(importer: Importer, answers: Sequence[Array], kept: Sequence[str]) -> Piece:
    """The piece after those that gave these answers, and kept these values."""
    builder, question, held, layout = ModelBuilder(answers), None, set[SSAValue](), {}
    try:
        outputs, layout = flattened(importer(builder))
        names = _names(builder)
    except UndecidedError as stop:
        names, held = _names(builder), set(stop.held)
        question = names[stop.value]
        if stop.value in builder.names or question in kept:
            return Piece(None, question)
        outputs = [(question, builder.tensor(stop.value))]

    given = dict.fromkeys(x for x, name in names.items() if name in kept and x not in builder.names)
    computed = cone([x.value for _, x in outputs], given) - {x.value for _, x in outputs}
    outputs += [
        (name, builder.tensor(x))
        for x, name in names.items()
        if x in held and x in computed and x not in builder.names and not graph.is_constant(x)
    ]
    ops = [x.owner for x in computed if isinstance(x.owner, Operation)]
    ops += [x.value.owner for _, x in outputs if isinstance(x.value.owner, Operation)]
    used = {x for op in ops for x in op.operands} | {x.value for _, x in outputs}
    for value in filter(used.__contains__, given):
        supplied = builder.input(names[value], graph.spec_of(value))
        value.replace_all_uses_with(supplied.value)
        outputs = [(name, supplied if x.value is value else x) for name, x in outputs]
    return Piece(builder.finish(outputs), question, layout)


def input_signature(importer: Importer) -> Signature:
    """What the model takes, as far as its first piece tells. It has no outputs."""
    builder = ModelBuilder()
    with suppress(UndecidedError):
        importer(builder)
    inputs = {name: graph.spec_of(x) for x, name in builder.names.items()}
    limits = {name: n for x, name in builder.names.items() if (n := index_limit(x))}
    return Signature(inputs, {}, builder.optional_inputs, limits)


def element_name(sequence: str, position: int) -> str:
    """A program's inputs and outputs are tensors, so a sequence is there as several."""
    return f"{sequence}[{position}]"


def _names(builder: ModelBuilder) -> dict[SSAValue, str]:
    """Ops are named by position, which is the same in each import up to the point of stopping."""
    results = (result for op in builder.body.ops for result in op.results)
    return {**builder.names, **{x: f"<value {n}>" for n, x in enumerate(results)}}


def flattened(
    outputs: Mapping[str, T | list[T] | None],
) -> tuple[list[tuple[str, T]], dict[str, str | list[str] | None]]:
    """The tensors by name, and which of them make up each output."""
    tensors: list[tuple[str, T]] = []
    layout: dict[str, str | list[str] | None] = {}
    for name, value in outputs.items():
        if isinstance(value, list):
            layout[name] = names = [element_name(name, n) for n in range(len(value))]
            tensors += zip(names, value)
        else:
            layout[name] = None if value is None else name
            tensors += [] if value is None else [(name, value)]
    return tensors, layout
