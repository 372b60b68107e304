"""A saved program as a session's model."""

import dataclasses
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime.compiled import CompiledProgram
from ...runtime.saved import Executable, read_saved
from ...support.dtypes import Array, TensorSpec
from ...support.errors import InputError
from ...support.formats import FORMATS
from ...support.sizes import Dim
from ..saved_programs import program_of, start
from .interface import ModelInterface, Port
from .stages import SessionOptions, Stage

if TYPE_CHECKING:
    from ..program import Program

_TOO_LATE = "quantize", "passes", "tf32", "portable", "tune", "tuning_file"


def is_stored(path: Path) -> bool:
    return FORMATS.get(path.suffix.lower()) in ("clave", "json", "mlir")


class StoredModel:
    """It stands in for a `SessionModel` and its `SessionPrograms`, with one program for all inputs.

    Like them, it leaves the driver alone until the first run.
    """

    def __init__(self, path: Path, options: SessionOptions) -> None:
        self._options = options
        self._stored: Executable | Program | CompiledProgram = (stored := _read(path))
        if isinstance(stored, Executable):
            for name in filter(vars(options).get, _TOO_LATE):
                raise InputError(f"{path} is compiled already, so {name} comes too late")
            signature = stored.manifest.signature
        else:
            from ...dialects import graph
            from ...dialects.sampling import signature_of

            signature = signature_of(graph.main_function(stored.to_module()))
        ports, outputs = _ports(signature.inputs), _ports(signature.outputs)
        required = {name: port for name, port in ports.items() if name not in signature.optional}
        defaulted = {name: port for name, port in ports.items() if name in signature.optional}
        whole = ModelInterface(required, defaulted, outputs, list(required))
        wanted = {name: outputs[name] for name in whole.checked_outputs(options.outputs)}
        self.interface = dataclasses.replace(whole, outputs=wanted)
        self._starting = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        """Started, since an executable's weights stay in its file until then."""
        self.for_saving()
        return {name: x for name, x in vars(self).items() if name != "_starting"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _starting=threading.Lock())

    @property
    def compiled(self) -> list[CompiledProgram]:
        return [self._stored] if isinstance(self._stored, CompiledProgram) else []

    def open_stage(self, request: object, arrays: Mapping[str, Array]) -> None:
        """Whether its sizes are open or not, there is no other program to go back to."""

    def static_stage(
        self, request: object, answers: Sequence[Array] = (), kept: Sequence[str] = ()
    ) -> Stage:
        return Stage(self.for_saving(), None, {name: name for name in self.interface.outputs})

    def write_to_cache(self) -> None:
        """Its file is all the cache that it needs."""

    def for_saving(self) -> CompiledProgram:
        with self._starting:
            if isinstance(self._stored, Executable):
                options = self._options
                self._stored = start(self._stored, options.target, options.device, options.threads)
            elif not isinstance(self._stored, CompiledProgram):
                self._stored = self._options.compiled(self._stored)
            return self._stored


def _read(path: Path) -> "Executable | Program":
    if (suffix := path.suffix.lower()) == ".mlir":
        from ..loading import parse_mlir

        return parse_mlir(path)
    saved = read_saved(path, is_json=suffix == ".json")
    return saved if isinstance(saved, Executable) else program_of(saved, str(path))


def _ports(specs: Mapping[str, TensorSpec]) -> dict[str, Port]:
    return {
        name: Port(x.dtype, [str(n) if isinstance(n, Dim) else n for n in x.shape], False, False)
        for name, x in specs.items()
    }
