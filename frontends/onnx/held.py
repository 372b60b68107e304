"""An ONNX model whose external data was opened before the model was parsed."""

from contextlib import suppress
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError

from ...support.dtypes import Array
from ...support.errors import ModelError
from ...support.held_files import HeldFile, HeldFiles
from .external_data import ExternalData
from .importer import OnnxModel
from .reading import decode_model
from .schemas import NEWEST_OPSETS, opsets_of
from .skimming import skimmed
from .walking import stored_tensors


class HeldOnnxModel(OnnxModel):
    def __init__(self, proto: onnx.ModelProto, files: HeldFiles) -> None:
        self._open(proto, ExternalData(files, stored_tensors(proto)))

    @property
    def has_newer_opsets(self) -> bool:
        imported = (opsets_of(each.opset_import) for each in (self._proto, *self._proto.functions))
        return any(n > NEWEST_OPSETS.get(x, n) for opsets in imported for x, n in opsets.items())


def lean_model(path: Path, files: HeldFiles) -> HeldOnnxModel:
    """Even the weights inside the model's own file stay there. `files` holds that file too."""
    try:
        data = _without_weights(files.hold_model(path), path.name)
    except OSError as error:
        raise ModelError(f"cannot read {path}: {error.strerror}") from None
    return HeldOnnxModel(decode_model(data, str(path)), files)


def _without_weights(file: Array | HeldFile, location: str) -> bytes:
    if isinstance(file, HeldFile):
        with suppress(DecodeError):  # protobuf has the last word on what is damaged
            return skimmed(file, location)
    return file[0 : len(file)].tobytes()
