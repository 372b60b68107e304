"""A model as bytes, which are parsed only if the compiler turns out to be needed."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, cast

from ...support.digests import compiler_digest, digest_of
from ...support.errors import ModelError
from ...support.held_files import HeldFiles
from ...support.model_folders import is_saved_model

if TYPE_CHECKING:
    from ...frontends.source import SourceModel

Kind = Literal["onnx", "tf", "proto"]
_KINDS: dict[str, Kind] = {".onnx": "onnx", ".pb": "tf"}


class HeldModel:
    def __init__(self, data: bytes, kind: Kind, path: Path | None, nhwc: bool) -> None:
        self._contents: bytes | SourceModel = data
        self._kind, self._path, self._nhwc = kind, path, nhwc
        self.identity = digest_of(memoryview(data)), kind == "tf" and ("tf", nhwc)
        """It leaves out the external data."""
        self.files = HeldFiles(path)
        self.warns = False
        """Whether parsing has warned, as it then should in every process."""

    def parsed(self) -> "SourceModel":
        """The bytes go, so that the weights are not held twice."""
        if isinstance(data := self._contents, bytes):
            self._contents = data = self._graph(data) if self._kind == "tf" else self._onnx(data)
        return data

    def _onnx(self, data: bytes) -> "SourceModel":
        import onnx

        from ...frontends.onnx import decode_model
        from ...frontends.onnx.held import HeldOnnxModel

        if self._kind == "proto":
            proto = onnx.ModelProto.FromString(data)
        else:
            proto = decode_model(data, str(self._path or "the buffer"))
        model = HeldOnnxModel(proto, self.files)
        self.warns = model.has_newer_opsets
        return model

    def _graph(self, data: bytes) -> "SourceModel":
        from google.protobuf.message import DecodeError

        from ...frontends.converting import require_text
        from ...frontends.tf import TensorFlowModel, read_graph
        from ...frontends.tf.schema import GraphDef

        with suppress(DecodeError):
            if (graph := GraphDef.FromString(data)).node:
                require_text(graph, str(self._path))
                return TensorFlowModel(graph, self._nhwc)
        read_graph(cast(Path, self._path))  # which says what is wrong with it
        raise ModelError(f"{self._path} was overwritten while it was being read")


def hold(model: object, nhwc: bool) -> HeldModel | None:
    """None for anything but a binary model, which `open_model` then reads or refuses.

    Reading and hashing go on beside the imports that a first run would wait for anyway.
    """
    with ThreadPoolExecutor(1, "clave-read") as pool:
        try:
            holding = pool.submit(_held, model, nhwc)
        except RuntimeError:  # a process that is ending gets no threads
            return _held(model, nhwc)
        with suppress(ImportError):  # which the run reports
            import_module("..runtime.cached_programs", __package__)
            import_module("cattrs.preconf.json")
        compiler_digest()
        return holding.result()


def _held(model: Any, nhwc: bool) -> HeldModel | None:
    if isinstance(model, bytes):
        return HeldModel(model, "onnx", None, nhwc)
    if isinstance(model, str | os.PathLike):
        path = Path(cast(str, model))
        if (kind := _KINDS.get(path.suffix.lower())) and not is_saved_model(path):
            with suppress(OSError):
                return HeldModel(path.read_bytes(), kind, path, nhwc)
    elif (onnx := sys.modules.get("onnx")) and isinstance(model, onnx.ModelProto):
        from google.protobuf.message import Error

        with suppress(Error, ValueError):  # it has over 2 GB, or is nested too deeply
            return HeldModel(model.SerializeToString(), "proto", None, nhwc)
    return None
