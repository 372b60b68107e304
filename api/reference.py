"""The `ref` target."""

from collections.abc import Callable, Generator
from contextlib import contextmanager

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph
from ..dialects.interpreter import interpret
from ..runtime.compiled import CompiledProgram
from ..support.dtypes import Array


class ReferenceProgram(CompiledProgram):
    """Interprets graph IR with NumPy."""

    def __init__(self, module: ModuleOp) -> None:
        self._function = graph.main_function(module)
        self._defaults = graph.input_defaults(self._function)
        inputs, outputs = graph.signature(self._function)
        super().__init__("NumPy reference", inputs, outputs, self._defaults)

    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        arguments = [inputs[n] if n in inputs else self._defaults[n].array for n in self.inputs]
        results = interpret(self._function.body.block, arguments)
        return {name: np.array(result, order="C") for name, result in zip(self.outputs, results)}

    @contextmanager
    def _repeatable(self, inputs: dict[str, Array]) -> Generator[Callable[[], object]]:
        yield lambda: self._run(inputs)
