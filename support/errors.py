"""Every failure that a user can cause."""


class Error(Exception):
    """The base of Clave's errors. Its message is complete without a traceback."""


class ModelError(Error):
    """A model cannot be read, is malformed, or uses something that Clave does not support."""


class DynamicShapeError(ModelError):
    """A model's sizes depend on data, so that only `InferenceSession` can run it."""


class ImporterBugError(ModelError):
    """An importer has raised an exception that only a mistake of its own explains."""


class IRError(Error):
    """IR does not parse, does not verify, or is at the wrong stage for what was asked."""


class PatternError(Error):
    """A rewrite pattern or a pass raised an exception, never ended, or changed a result."""


class InputError(Error):
    """An argument, or an input of a run, has the wrong name, shape, type or value."""


class DeviceError(Error):
    """No OpenCL device fits the request, or the driver failed."""


class FileError(Error):
    """A result cannot be written."""


class CustomOpError(Error):
    """A custom operator is not registered, or one of its functions failed."""


class BuildError(DeviceError):
    """The driver cannot build or launch these kernels, though it may manage simpler ones."""
