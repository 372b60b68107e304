"""Whole programs in the cache, under keys that hold all that they were compiled from."""

import dataclasses
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...runtime import cache
from ...support import plugins
from ...support.custom_ops import REGISTERED
from ...support.digests import compiler_digest, key_of
from ...support.dtypes import Array
from ...support.errors import FileError, ModelError
from .held_model import HeldModel
from .interface import ModelInterface
from .stages import MOST_OPEN_PROGRAMS, OpenStage, SessionOptions, Shapes, Stage, misfit

if TYPE_CHECKING:
    from ...runtime.cached_programs import CachedProgram, Writing
    from ...runtime.devices import Device


def options_key(options: SessionOptions) -> str | None:
    """None where a program depends on more than a key can hold."""
    if options.target == "ref" or options.tune or options.tuning_file is not None:
        return None
    if options.passes or _has_plugins():
        return None
    if options.quantize is not None:
        from ..quantizing import quantize_bf16, quantize_fp16, quantize_int4

        if options.quantize not in (quantize_bf16, quantize_fp16, quantize_int4):
            return None
    name = options.quantize and options.quantize.__name__
    return key_of(dataclasses.replace(options, target="auto", device=None, quantize=None), name)


def _has_plugins() -> bool:
    return bool(REGISTERED or plugins.ADDED or plugins.JOINED.get())


class ProgramCache:
    """The entries of one model with one set of options."""

    def __init__(self, model: HeldModel, options: SessionOptions) -> None:
        self._model, self._options = model, options
        self._external: list[str] = []
        self._description, self._is_described = b"", False

    def interface(self) -> ModelInterface | None:
        """If the model has been seen, this also takes hold of its external data."""
        if (stored := cache.recall(self._model_key(), cache.PROGRAMS)) is None:
            return None
        description = json.loads(stored)
        self._model.files.weigh(description["external"])
        try:
            for location in description["external"]:
                self._model.files.hold(location)
        except ModelError:
            return None
        self._is_described = True
        return ModelInterface.from_data(description["interface"])

    def complete_key(self, interface: ModelInterface) -> bool:
        """Adds the external data, which is known by now, and tells whether all of it was read."""
        external = list(self._model.files.locations)
        description = {"interface": dataclasses.asdict(interface), "external": external}
        self._description = json.dumps(description).encode()
        with suppress(ModelError, OSError):
            self._external = self._model.files.digests()
            return not self._model.warns
        return False

    def static(self, shapes: Shapes) -> Stage | None:
        found = self._find(sorted(shapes.items()))
        return found and self._started(found)

    def open(self, arrays: Mapping[str, Array]) -> OpenStage | None:
        """One that takes these inputs."""
        for slot in range(MOST_OPEN_PROGRAMS):
            if found := self._find((sorted(arrays), slot)):
                signature = found.executable.manifest.signature
                if misfit(signature, arrays) is None and (stage := self._started(found)):
                    return OpenStage(stage, frozenset(arrays), signature)
        return None

    def static_writing(self, shapes: Shapes, stage: Stage) -> "Writing | None":
        return self._writing(self._key(sorted(shapes.items())), stage)

    def open_writing(self, program: OpenStage) -> "Writing | None":
        """Into the first free slot, or else the last."""
        keys = [self._key((sorted(program.fed), slot)) for slot in range(MOST_OPEN_PROGRAMS)]
        free = (key for key in keys if not cache.holds(key, cache.PROGRAMS))
        return self._writing(next(free, keys[-1]), program.stage)

    def _find(self, sizes: object) -> "CachedProgram | None":
        from ...runtime.cached_programs import find

        return None if _has_plugins() else find(self._key(sizes))

    def _started(self, found: "CachedProgram") -> Stage | None:
        compiled = found.start(self._device())
        if compiled and not self._is_described:  # that entry alone was lost
            with suppress(OSError, FileError):
                cache.write(cache.entry(self._model_key(), cache.PROGRAMS), self._description)
            self._is_described = True
        return compiled and Stage(compiled, None, found.notes["outputs"], found.notes["cautions"])

    def _writing(self, key: str, stage: Stage) -> "Writing | None":
        from ...runtime.cached_programs import Writing
        from ...runtime.device_program import DeviceProgram

        if (
            _has_plugins()
            or stage.question is not None
            or not isinstance(stage.compiled, DeviceProgram)
        ):
            return None
        notes: dict[str, Any] = {"outputs": stage.outputs, "cautions": list(stage.cautions)}
        files, external = self._model.files, self._external
        return Writing(
            key,
            stage.compiled,
            notes,
            beside={self._model_key(): self._description},
            is_valid=lambda: files.digests() == external,  # a large file may have been overwritten
        )

    def _model_key(self) -> str:
        return key_of(compiler_digest(), self._model.identity, options_key(self._options))

    def _key(self, sizes: object) -> str:
        from ...runtime.cached_programs import device_key

        return key_of(self._model_key(), self._external, device_key(self._device()), sizes)

    def _device(self) -> "Device":
        from ...runtime.cached_programs import device_for

        return device_for(self._options.target, self._options.device)
