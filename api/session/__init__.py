"""Running a model at any input shapes, with the interface that onnxruntime's users know."""

import os
import pickle
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...runtime.compiled import CompiledProgram
from ...runtime.saved import checked_suffix
from ...support.device import Target, checked_target, checked_threads
from ...support.dtypes import Array
from ...support.errors import InputError
from ...support.inputs import KnownForms
from ...support.model_folders import model_file
from ...support.sizes.matching import SizeMismatchError
from .interface import ModelInterface, ValueInfo
from .model import SessionModel
from .programs import Request, SessionPrograms, static_warning
from .stages import SessionOptions, Stage
from .stored_model import StoredModel, is_stored

if TYPE_CHECKING:
    from ...frontends.source import SourceModel
    from ..loading import ModelLike
    from ..pass_registry import PassLike
    from ..program import Program

Result = Array | list[Array] | None
"""A tensor, a sequence, or an optional that holds nothing."""


class InferenceSession:
    """Runs a model at any input shapes.

    The first shapes get a program of their own. At the next, or at a size that depends on data, it
    compiles one with open sizes. Where it cannot, or without `open_sizes`, it compiles for each set
    of shapes and of the values that decide one, and keeps the `max_programs` that were last used.
    Programs are cached on disk. Several threads may call `run` at once. `quantize` is a function
    such as `quantize_fp16`, and `passes` and `threads` are as in `Program.compile`. The model may
    also be a folder, or a program that was saved.
    """

    def __init__(
        self,
        model: "ModelLike | SourceModel",
        target: Target = "auto",
        *,
        device: str | int | None = None,
        optimize: bool = True,
        fast_math: bool = True,
        outputs: Sequence[str] | None = None,
        nhwc: bool = True,
        loop_limit: int = 10_000,
        max_programs: int = 32,
        quantize: "Callable[[Program], Program] | None" = None,
        tf32: bool = False,
        portable: bool = False,
        tune: bool | float = False,
        tuning_file: str | os.PathLike[str] | None = None,
        open_sizes: bool = True,
        passes: "Sequence[PassLike] | PassLike" = (),
        threads: int | None = None,
    ) -> None:
        options = SessionOptions(
            target=checked_target(target),
            device=device,
            optimize=optimize,
            fast_math=fast_math,
            outputs=_listed(outputs),
            loop_limit=loop_limit,
            quantize=quantize,
            tf32=tf32,
            portable=portable,
            tune=tune,
            tuning_file=tuning_file,
            passes=_checked_passes(passes),
            threads=checked_threads(threads),
        )
        may_open = open_sizes and options.target != "ref"  # which compiles nothing
        if isinstance(model, str | os.PathLike) and is_stored(model := model_file(Path(model))):
            self._start(StoredModel(model, options), max_programs, may_open)
        else:
            self._start(SessionModel(model, nhwc, options), max_programs, may_open)

    def __getstate__(self) -> bytes:
        """The model and the options. A copy gets its own programs, through the cache."""
        try:
            return pickle.dumps((self._model, self._max_programs, self._may_open))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                f"cannot pickle the session, because of its model, `passes` or `quantize`: {error}"
            ) from None

    def __setstate__(self, state: bytes) -> None:
        self._start(*pickle.loads(state))

    def _start(self, model: SessionModel | StoredModel, max_programs: int, may_open: bool) -> None:
        self._model, self._max_programs, self._may_open = model, max_programs, may_open
        is_source = isinstance(model, SessionModel)
        self._programs = SessionPrograms(model, max_programs) if is_source else model
        self._requests = KnownForms[Request]()

    @property
    def interface(self) -> ModelInterface:
        return self._model.interface

    def get_inputs(self) -> list[ValueInfo]:
        return [port.described(name) for name, port in self._model.interface.inputs.items()]

    def get_outputs(self) -> list[ValueInfo]:
        return [port.described(name) for name, port in self._model.interface.outputs.items()]

    def get_overridable_initializers(self) -> list[ValueInfo]:
        return [port.described(name) for name, port in self._model.interface.defaulted.items()]

    @property
    def programs(self) -> list[CompiledProgram]:
        """Those that it holds now."""
        return self._programs.compiled

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a `.clave` or `.json` file with one program for all shapes."""
        checked_suffix(path)
        self._programs.for_saving().save(path)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, object]
    ) -> list[Result]:
        """The named outputs, or all of them. A sequence is a list of arrays."""
        names = self._model.interface.checked_outputs(_listed(output_names))
        if request := self._requests.get(input_feed):
            values: dict[str, Any] = dict(input_feed)
        else:
            values = self._model.interface.flattened(input_feed)
            self._requests.add(input_feed, values, request := Request(values))
        layout = self._run_stages(request, values).outputs
        self._programs.write_to_cache()
        return [_assemble(layout[name], values) for name in names]

    def _run_stages(self, request: Request, values: dict[str, Array]) -> Stage:
        """Adds their results to `values`, and gives the last."""
        if self._may_open and (stage := self._programs.open_stage(request, values)):
            try:
                values |= stage.run(values)
                return stage
            except SizeMismatchError as error:  # of a size that it has computed
                warnings.warn(static_warning(str(error)), stacklevel=1)
        stage = self._programs.static_stage(request)
        answers: list[Array] = []
        while True:
            values |= stage.run(values)
            if stage.question is None:
                return stage
            answers.append(values[stage.question])
            kept = sorted(values.keys() - request.shapes.keys())
            stage = self._programs.static_stage(request, answers, kept)


def _checked_passes(passes: "Sequence[PassLike] | PassLike") -> "tuple[PassLike, ...]":
    """As they were given, so that they pickle. Without any, the compiler is not imported."""
    if not passes:
        return ()
    from ..pass_registry import as_passes, checked_points, listed_passes

    checked_points(as_passes(given := listed_passes(passes)))
    return given


def _listed(names: Sequence[str] | None) -> list[str] | None:
    """A name alone stands for a list of one, and not for its letters."""
    return None if names is None else [names] if isinstance(names, str) else list(names)


def _assemble(names: str | list[str] | None, values: Mapping[str, Array]) -> Result:
    if isinstance(names, list):
        return [values[name] for name in names]
    return None if names is None else values[names]
