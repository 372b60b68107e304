"""A function with every value that the reference computes in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.interpreter import evaluate
from ...support.dtypes import Array, DType
from ..excerpts import body_ops, excerpt, working_ops
from ..program import Program


@dataclass(frozen=True)
class Sample:
    """A program that carries its inputs as defaults, and what the reference gives for them."""

    program: Program
    expected: dict[str, Array]
    sources: dict[str, SSAValue]
    """For each output, the traced value that it stands for."""


class Trace:
    def __init__(self, program: Program, inputs: Mapping[str, Array]) -> None:
        self._function = graph.main_function(program.to_module())
        self.ops = working_ops(self._function)
        defaults = graph.input_defaults(self._function)
        self._values = {
            x: inputs[name] if name in inputs else defaults[name].array
            for name, x in graph.named_inputs(self._function).items()
        }
        for op in body_ops(self._function):
            self._values.update(
                zip(op.results, evaluate(op, [self._values[x] for x in op.operands]))
            )

    def value(self, traced: SSAValue) -> Array:
        return self._values[traced]

    def sample(self, groups: Iterable[Sequence[Operation]]) -> Sample:
        """Each group of ops runs alone, on the reference's values."""
        module, sources = excerpt(self._function, groups, self._values)
        expected = {name: self._values[value] for name, value in sources.items()}
        return Sample(Program(module), expected, sources)


def element_types(ops: Iterable[Operation]) -> set[DType]:
    """Of all that these ops, and those inside them, take and give."""
    values = (x for op in ops for inner in op.walk() for x in (*inner.operands, *inner.results))
    return {graph.dtype_of(x) for x in values if isinstance(x.type, TensorType)}
