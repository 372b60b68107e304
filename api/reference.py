"""The `ref` target."""

import os

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ..dialects import graph
from ..dialects.graph.deferred import DeferredArray
from ..dialects.interpreter import interpret
from ..dialects.sampling import signature_of
from ..dialects.storage import stored_arrays
from ..dialects.text import parse_ir, print_ir
from ..runtime.compiled import CompiledProgram
from ..runtime.saved import Executable, SavedGraph, save
from ..support.dtypes import Array
from ..support.errors import DeviceError


def saved_graph(module: ModuleOp, is_reference: bool = False) -> SavedGraph:
    return SavedGraph(print_ir(module, locations=True), stored_arrays(module), is_reference)


def module_of(saved: SavedGraph | Executable, name: str = "<pickle>") -> ModuleOp:
    """`name` is for messages."""
    readers = {digest: array.view for digest, array in saved.weights.items()}
    return parse_ir(saved.ir, name, weights=readers)


def _hold_weights(module: ModuleOp) -> None:
    """A compiled program reads no file."""
    for op in module.walk():
        if isinstance(op, graph.ConstantOp) and isinstance(op.value.data, DeferredArray):
            op.value = graph.ArrayValueAttr.of(op.array)


class ReferenceProgram(CompiledProgram):
    """Interprets graph IR with NumPy."""

    def __init__(self, module: ModuleOp) -> None:
        _hold_weights(module)
        self.module, self._function = module, graph.main_function(module)
        self._defaults = graph.input_defaults(self._function)
        super().__init__("the NumPy reference", signature_of(self._function))

    def __getstate__(self) -> SavedGraph:
        """As text, since `pickle` would overflow the stack on the chain of ops."""
        return saved_graph(self.module)

    def __setstate__(self, saved: SavedGraph) -> None:
        self.__init__(module_of(saved))

    def save(self, path: str | os.PathLike[str]) -> None:
        save(saved_graph(self.module, is_reference=True), path)

    def _run(self, inputs: dict[str, Array]) -> dict[str, Array]:
        arguments = [inputs[n] if n in inputs else self._defaults[n].array for n in self.inputs]
        try:
            sizes = self._signature.sizes_for(inputs)
            results = interpret(self._function.body.block, arguments, sizes)
            return {name: np.array(x, order="C") for name, x in zip(self.outputs, results)}
        except MemoryError as error:
            raise DeviceError(f"{self.device} ran out of memory. {error}") from None
