"""The files beside a model that hold its tensors, as they were when it was opened.

A session imports its model again for each new shape, so it must not find them by name again.
"""

from collections.abc import Iterable

from onnx import TensorProto
from onnx.external_data_helper import uses_external_data

from ...support.dtypes import Array
from ...support.errors import ModelError
from ...support.held_files import HeldFile, HeldFiles


class ExternalData:
    def __init__(self, files: HeldFiles, tensors: Iterable[TensorProto]) -> None:
        """A file that cannot be opened is an error only once one of its tensors is needed."""
        self._files: dict[str, Array | HeldFile] = {}
        self._problems: dict[str, str] = {}
        locations = dict.fromkeys(map(_location, filter(uses_external_data, tensors)))
        files.weigh(locations)
        self._is_lean = files.is_lean
        for location in locations:
            try:
                self._files[location] = files.hold(location)
            except ModelError as error:
                self._problems[location] = str(error)

    def defers(self, tensor: TensorProto) -> bool:
        """Whether the tensor is to be read again whenever it is needed, and not kept."""
        file = self._files.get(_location(tensor))
        return self._is_lean and uses_external_data(tensor) and isinstance(file, HeldFile)

    def read(self, tensor: TensorProto, size: int) -> Array:
        """A tensor's bytes, of which there should be `size`."""
        if (location := _location(tensor)) not in self._files:
            raise ModelError(f"the data of tensor {tensor.name!r} {self._problems[location]}")
        entries = {entry.key: entry.value for entry in tensor.external_data}
        file, offset = self._files[location], int(entries.get("offset", 0))
        if (length := int(entries.get("length", size))) != size:
            raise ValueError(f"its length is {length} bytes, not {size}")
        if not 0 <= offset <= len(file) - size:
            raise ModelError(f"{location} is too short to hold tensor {tensor.name!r}")
        try:
            return file[offset : offset + size]
        except OSError as error:
            raise ModelError(f"cannot read the external data {location}: {error}") from None


def _location(tensor: TensorProto) -> str:
    return {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
