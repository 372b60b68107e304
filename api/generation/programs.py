"""A generator's programs, from the cache or else from the compiler."""

import dataclasses
import gc
import warnings
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

from ...runtime.compiled import CompiledProgram
from ...support.custom_ops import REGISTERED
from ...support.device import Target
from ...support.digests import Sliceable, compiler_digest, digest_of, key_of
from ...support.errors import ModelError
from ...support.held_files import HeldFiles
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
        files = HeldFiles(recipe.path, is_lean=True)
        model = files.hold_model(recipe.path)
        if self._options.target == "ref" or REGISTERED:
            return self._compile(files, recipe)
        with _hashing(model) as model_digest:
            from ...runtime.cached_programs import Writing, device_for, device_key, find

            device = device_for(self._options.target, self._options.device)
            options = dataclasses.replace(recipe, path=Path()), self._options.precision
            key = key_of(compiler_digest(), options, device_key(device), model_digest())
        digests = cache(partial(_digest, files))
        if found := find(key):
            is_current = all(digests(x) == known for x, known in found.notes["external"].items())
            if is_current and (compiled := found.start(device)):
                return compiled
        with warnings.catch_warnings(record=True) as cautions:
            compiled = self._compile(files, recipe)
        for caution in cautions:
            warnings.warn(caution.message, stacklevel=1)
        notes = {"external": {x: digests(x) for x in files.locations if x != recipe.path.name}}
        if not cautions:  # which every process should then give
            program = cast("DeviceProgram", compiled)
            self._unwritten.append(Writing(key, program, notes, {}, lambda: True))
        gc.collect()  # IR is full of cycles, and holds the weights that a pass has quantised
        return compiled

    def write_to_cache(self) -> None:
        """It is called after a first token, so that the writing does not hold that up."""
        while self._unwritten:
            with suppress(IndexError):  # another thread was faster
                self._unwritten.pop().start()

    def _compile(self, files: HeldFiles, recipe: Recipe) -> CompiledProgram:
        from ...frontends.onnx.held import lean_model
        from .. import quantizing
        from .greedy import AddGreedyChoice
        from .importing import imported

        options, program = self._options, imported(lean_model(recipe.path, files), recipe)
        if options.precision:
            program = getattr(quantizing, f"quantize_{options.precision}")(program)
        program = program.run_passes(AddGreedyChoice())
        return program.compile(options.target, device=options.device)


@contextmanager
def _hashing(data: Sliceable) -> Generator[Callable[[], str]]:
    """Beside the imports and the start of the driver, which take about as long."""
    with ThreadPoolExecutor(1, "clave-read") as pool:
        try:
            result = pool.submit(digest_of, data).result
        except RuntimeError:  # a process that is ending gets no threads
            result = partial(digest_of, data)
        yield result


def _digest(files: HeldFiles, location: str) -> str:
    """Empty if the file cannot be read."""
    with suppress(ModelError, OSError):
        return digest_of(files.hold(location))
    return ""
