"""onnxruntime's session, over Clave's."""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...support.errors import Error, InputError
from ...support.files import replacing
from .. import session
from ..session.interface import ValueInfo as NodeArg
from .binding import IOBinding
from .options import GraphOptimizationLevel, RunOptions, SessionOptions
from .providers import Providers, chosen
from .values import OrtValue

_HARMLESS_KEYWORDS = {"disabled_optimizers", "enable_fallback", "read_config_from_model"}


class MissingInputError(InputError, ValueError):
    """Scripts catch onnxruntime's as a `ValueError`."""


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 0
    custom_metadata_map: dict[str, str] = field(default_factory=dict[str, str])


class InferenceSession:
    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        for name in kwargs.keys() - _HARMLESS_KEYWORDS:
            raise InputError(f"Clave does not support onnxruntime's argument {name!r}")
        self._model, self._options = path_or_bytes, sess_options or SessionOptions()
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fspath(path_or_bytes) if is_path else None  # which optimum reads
        self._events: list[dict[str, object]] = []
        self._started = time.time_ns()
        self.set_providers(providers, provider_options)
        if self._options.optimized_model_filepath:
            self._write_optimized(Path(self._options.optimized_model_filepath))

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[dict[Any, Any]] | None = None,
    ) -> None:
        choice, threads = chosen(providers, provider_options), self._options.intra_op_num_threads
        self._choice, self._session = (
            choice,
            session.InferenceSession(
                self._model,
                choice.target,
                device=choice.device,
                optimize=self._optimizes,
                threads=threads if threads > 0 else None,
            ),
        )

    def get_providers(self) -> Sequence[str]:
        return list(self._choice.providers())

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return self._choice.providers()

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_inputs(self) -> Sequence[NodeArg]:
        return self._session.get_inputs()

    def get_outputs(self) -> Sequence[NodeArg]:
        return self._session.get_outputs()

    def get_overridable_initializers(self) -> Sequence[NodeArg]:
        return self._session.get_overridable_initializers()

    def get_modelmeta(self) -> ModelMetadata:
        return ModelMetadata(**self._session.interface.metadata)

    def disable_fallback(self) -> None:
        """A session never changes its device by itself."""

    def enable_fallback(self) -> None:
        """Likewise."""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        if run_options is not None and run_options.terminate:
            raise Error("the run was not started, since its options say to terminate")
        if missing := [x for x in self._session.interface.required if x not in input_feed]:
            raise MissingInputError(f"the inputs {missing} are missing")
        feed = {name: x.value if isinstance(x, OrtValue) else x for name, x in input_feed.items()}
        start = time.time_ns()
        results = self._session.run(output_names, feed)
        if self._options.enable_profiling:
            times = {"ts": (start - self._started) // 1000, "dur": (time.time_ns() - start) // 1000}
            place = {"pid": os.getpid(), "tid": threading.get_native_id()}
            self._events.append(
                {"cat": "Session", "name": "model_run", "ph": "X", **place, **times}
            )
        return results

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        def work() -> None:
            try:
                results, failure = self.run(output_names, input_feed, run_options), ""
            except Error as error:
                results, failure = [], str(error)
            callback(results, user_data, failure)

        threading.Thread(target=work, name="clave-run").start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> Sequence[OrtValue]:
        return list(map(OrtValue, self.run(output_names, input_dict_ort_values, run_options)))

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding.outputs:
            raise InputError("no output is bound")
        iobinding.deliver(self.run(list(iobinding.outputs), iobinding.inputs, run_options))

    def get_profiling_start_time_ns(self) -> int:
        return self._started

    def end_profiling(self) -> str:
        """Writes the time of each run as a Chrome trace. `clave perf` times the kernels."""
        if not self._options.enable_profiling:
            return ""
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(self._started / 1e9))
        with replacing(path := Path(f"{self._options.profile_file_prefix}_{stamp}.json")) as draft:
            draft.write_text(json.dumps(self._events), "utf-8")
        return str(path)

    @property
    def _optimizes(self) -> bool:
        return self._options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL

    def _write_optimized(self, path: Path) -> None:
        from ...frontends.onnx.export import write_onnx
        from ..loading import parse_onnx

        if path.suffix.lower() == ".ort":
            raise InputError(f"optimized_model_filepath is {path}, but Clave writes only ONNX")
        program = parse_onnx(self._model, open_sizes=True)
        write_onnx(path, (program.optimize() if self._optimizes else program).to_module())
