"""ONNX's back end interface, under the name that onnxruntime gives it."""

from clave.backend import prepare, supports_device
from clave.backend import run_model as run

__all__ = ["prepare", "run", "supports_device"]
