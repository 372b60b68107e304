"""A generator's programs, from the cache or else from the compiler."""

import dataclasses
import gc
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...runtime.compiled import CompiledProgram
from ...support.custom_ops import REGISTERED
from ...support.device import Target
from ...support.digests import compiler_digest, digest_of, key_of
from ...support.errors import ModelError
from ...support.held_files import HeldFiles
from ..held_model import HeldModel
from .folder import Recipe

if TYPE_CHECKING:
    from ...runtime.cached_programs import Writing
    from ...runtime.device_program import DeviceProgram


@dataclass(frozen=True)
class Options:
    """See `Generator`."""

    target: Target
    device: str | int | None
    precision: str | None


class Programs:
    def __init__(self, options: Options) -> None:
        self._options, self._unwritten = options, list["Writing"]()

    def get(self, recipe: Recipe) -> CompiledProgram:
        if self._options.target == "ref" or REGISTERED:
            return self._compile(_read(recipe.path), recipe)
        from ...runtime.cached_programs import Writing, device_for, device_key, find

        device = device_for(self._options.target, self._options.device)
        how = dataclasses.replace(recipe, path=Path()), self._options.precision, device_key(device)
        if found := find(key_of(compiler_digest(), _digest(recipe.path), how)):
            is_current = _digests(recipe.path, found.notes["external"]) == found.notes["digests"]
            if is_current and (compiled := found.start(device)):
                return compiled
        model = _read(recipe.path)
        with warnings.catch_warnings(record=True) as cautions:
            compiled = self._compile(model, recipe)
        for caution in cautions:
            warnings.warn(caution.message, stacklevel=1)
        files, key = model.files, key_of(compiler_digest(), model.identity[0], how)
        notes = {"external": list(files.locations), "digests": files.digests()}
        if not cautions:  # which every process should then give
            program = cast("DeviceProgram", compiled)
            self._unwritten.append(Writing(key, program, notes, {}, lambda: True))
        del model
        gc.collect()  # IR is full of cycles, and holds a copy of the weights
        return compiled

    def write_to_cache(self) -> None:
        """It is called after a first token, so that the writing does not hold that up."""
        while self._unwritten:
            with suppress(IndexError):  # another thread was faster
                self._unwritten.pop().start()

    def _compile(self, model: HeldModel, recipe: Recipe) -> CompiledProgram:
        from .. import quantizing
        from .importing import imported

        options, program = self._options, imported(model.parsed(), recipe)
        if options.precision:
            program = getattr(quantizing, f"quantize_{options.precision}")(program)
        return program.compile(options.target, device=options.device)


def _read(path: Path) -> HeldModel:
    try:
        return HeldModel(path.read_bytes(), "onnx", path, nhwc=True)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None


def _digest(path: Path) -> str:
    return "".join(_digests(path, [path.name]))


def _digests(model: Path, locations: list[str]) -> list[str]:
    """Of files beside a model, which are read in pieces. Empty if one cannot be read."""
    with suppress(ModelError, OSError):
        return [digest_of(HeldFiles(model).hold(location)) for location in locations]
    return []
