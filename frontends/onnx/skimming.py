"""Reading an ONNX file without its large weights, which become external data in that same file.

Protobuf can only parse a whole message, and copies it. So this walks the wire format down to
`graph.initializer.raw_data`, and leaves all else to protobuf.
"""

from collections.abc import Iterator
from typing import NamedTuple

from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, TensorProto

from ...dialects.graph.deferred import SMALLEST_DEFERRED
from ...support.held_files import HeldFile

_VARINT, _DELIMITED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}
_LONGEST_HEADER = 15
"""A key, and a number of 64 bits."""


class _Field(NamedTuple):
    number: int
    start: int
    contents: slice


def skimmed(file: HeldFile, location: str) -> bytes:
    """The model in `file`, serialised. `location` is the file's name. Raises DecodeError."""
    rest, graphs = _split(file, slice(0, len(file)), ModelProto.GRAPH_FIELD_NUMBER)
    model = ModelProto.FromString(rest)
    for graph in graphs:
        rest, tensors = _split(file, graph, GraphProto.INITIALIZER_FIELD_NUMBER)
        model.graph.MergeFromString(rest)
        model.graph.initializer.extend(_tensor(file, tensor, location) for tensor in tensors)
    return model.SerializeToString()


def _tensor(file: HeldFile, span: slice, location: str) -> TensorProto:
    rest, raw = _split(file, span, TensorProto.RAW_DATA_FIELD_NUMBER)
    tensor = TensorProto.FromString(rest)
    if not raw or tensor.data_location == TensorProto.EXTERNAL:
        return TensorProto.FromString(file[span].tobytes())
    data, tensor.data_location = raw[-1], TensorProto.EXTERNAL
    entries = {"location": location, "offset": data.start, "length": data.stop - data.start}
    del tensor.external_data[:]
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return tensor


def _split(file: HeldFile, message: slice, number: int) -> tuple[bytes, list[slice]]:
    """A message without its large fields of that number, and where their contents lie."""
    kept, large, start = list[bytes](), list[slice](), message.start
    for field in _fields(file, message):
        contents = field.contents
        if field.number == number and contents.stop - contents.start >= SMALLEST_DEFERRED:
            kept.append(file[start : field.start].tobytes())
            large.append(contents)
            start = contents.stop
    return b"".join([*kept, file[start : message.stop].tobytes()]), large


def _fields(file: HeldFile, message: slice) -> Iterator[_Field]:
    start: int = message.start
    while start < message.stop:
        header = file[start : min(start + _LONGEST_HEADER, message.stop)].tobytes()
        key, used = _varint(header, 0)
        if (kind := key & 7) == _DELIMITED:
            size, used = _varint(header, used)
        elif kind == _VARINT:
            size = _varint(header, used)[1] - used
        elif (size := _FIXED_BYTES.get(kind)) is None:
            raise DecodeError(f"a field is of the unknown kind {kind}")
        if (stop := start + used + size) > message.stop:
            raise DecodeError("a field is cut short")
        yield _Field(key >> 3, start, slice(start + used, stop))
        start = stop


def _varint(data: bytes, start: int) -> tuple[int, int]:
    """Its value, and where it ends."""
    value = 0
    for count, byte in enumerate(data[start:]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise DecodeError("a number is cut short")
