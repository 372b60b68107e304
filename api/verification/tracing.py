"""A function with every value that the reference computes in it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.interpreter import evaluate
from ...dialects.sampling import signature_of
from ...support.dtypes import Array, DType
from ...support.sizes.matching import Measured, solve
from ..excerpts import body_ops, excerpt, working_ops
from ..program import Program


@dataclass(frozen=True)
class Sample:
    """A program with inputs, and what the reference gives for them."""

    program: Program
    inputs: dict[str, Array]
    """Those with open sizes. It carries the others as defaults."""
    expected: dict[str, Array]
    sources: dict[str, SSAValue]
    """For each output, the traced value that it stands for."""


class Trace:
    def __init__(self, program: Program, inputs: Mapping[str, Array]) -> None:
        self._function = graph.main_function(program.to_module())
        self.ops = [op for op in working_ops(self._function) if op.results]
        defaults = graph.input_defaults(self._function)
        self._values = {
            x: inputs[name] if name in inputs else defaults[name].array
            for name, x in graph.named_inputs(self._function).items()
        }
        self._sizes = signature_of(self._function).sizes_for(inputs)
        for op in body_ops(self._function):
            operands = [self._values[x] for x in op.operands]
            if isinstance(op, graph.BindOp):
                count = int(operands[0])
                self._sizes = solve([Measured(op.size, count, f"{op.place} {count}")], self._sizes)
            else:
                self._values.update(zip(op.results, evaluate(op, operands, self._sizes)))

    def value(self, traced: SSAValue) -> Array:
        return self._values[traced]

    def sample(self, groups: Iterable[Sequence[Operation]]) -> Sample:
        """Each group of ops runs alone, on the reference's values."""
        module, inputs, sources = excerpt(self._function, groups, self._values, self._sizes)
        expected = {name: self._values[value] for name, value in sources.items()}
        return Sample(Program(module), inputs, expected, sources)


def element_types(ops: Iterable[Operation]) -> set[DType]:
    """Of all that these ops, and those inside them, take and give."""
    values = (x for op in ops for inner in op.walk() for x in (*inner.operands, *inner.results))
    return {graph.dtype_of(x) for x in values if isinstance(x.type, TensorType)}
