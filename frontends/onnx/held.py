"""An ONNX model whose external data was opened before the model was parsed."""

import onnx

from ...support.held_files import HeldFiles
from .external_data import ExternalData
from .importer import OnnxModel
from .schemas import NEWEST_OPSETS, opsets_of
from .walking import stored_tensors


class HeldOnnxModel(OnnxModel):
    def __init__(self, proto: onnx.ModelProto, files: HeldFiles) -> None:
        self._open(proto, ExternalData(files, stored_tensors(proto)))

    @property
    def has_newer_opsets(self) -> bool:
        imported = (opsets_of(each.opset_import) for each in (self._proto, *self._proto.functions))
        return any(n > NEWEST_OPSETS.get(x, n) for opsets in imported for x, n in opsets.items())
