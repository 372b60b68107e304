"""Clave's errors, under the names by which scripts catch onnxruntime's."""

from clave import DeviceError, Error, InputError, ModelError

Fail = RuntimeException = Error
InvalidArgument = InputError
InvalidGraph = InvalidProtobuf = NoModel = NoSuchFile = ModelError
NotImplemented = ModelError
EPFail = DeviceError
