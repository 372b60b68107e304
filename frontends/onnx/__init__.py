"""The ONNX importer."""

from .importer import OnnxModel
from .reading import decode_model, read_model

__all__ = ["OnnxModel", "decode_model", "read_model"]
