"""The ONNX importer."""

from .importer import import_onnx
from .reading import read_model

__all__ = ["import_onnx", "read_model"]
