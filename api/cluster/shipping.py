"""A program on its way to the workers, and what they do with it."""

import hashlib
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime.compiled import CompiledProgram
from ...support.custom_ops import REGISTERED, CustomOperator
from ...support.device import Target
from ...support.dtypes import Array
from ...support.errors import CustomOpError, InputError
from ..saved_programs import load

if TYPE_CHECKING:
    from ..program import Program

Outcome = tuple[dict[str, Array] | None, str | None]
"""The outputs, or why the input has none."""

_loading = threading.Lock()


@dataclass
class Shipment:
    saved: bytes
    digest: str
    target: Target
    operators: dict[str, CustomOperator]
    compiled_for: str | None
    is_reference: bool

    @staticmethod
    def of(program: "Program | CompiledProgram", target: Target) -> "Shipment":
        with tempfile.TemporaryDirectory() as folder:
            program.save(path := Path(folder, "program.clave"))
            saved = path.read_bytes()
        # A driver's binary is not the same each time, but the IR is.
        ir = getattr(program, "ir", None)
        digest = hashlib.sha256(ir.encode() if ir else saved).hexdigest()
        device = program.device if isinstance(program, CompiledProgram) else None
        return Shipment(saved, digest, target, dict(REGISTERED), device, bool(device and not ir))

    def loaded(self, device: int | None) -> CompiledProgram:
        REGISTERED.update(self.operators)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            (path := Path(folder, "program.clave")).write_bytes(self.saved)
            program = load(path, self.target, device=device)
            if isinstance(program, CompiledProgram):
                return program
            return program.compile(self.target, device=device)


class Runner:
    """Lives on a worker, and loads the program at the first task."""

    def __init__(self, shipment: Shipment, devices: list[int]) -> None:
        self._shipment, self._devices = shipment, devices
        self._program: CompiledProgram | None = None

    def run(self, worker_name: Any, arrays: dict[str, Array]) -> Outcome:
        with _loading:
            if self._program is None:
                devices = self._devices
                device = devices[int(worker_name) % len(devices)] if devices else None
                self._program = self._shipment.loaded(device)
        try:
            return self._program.run(arrays), None
        except (InputError, CustomOpError) as error:
            return None, str(error)
