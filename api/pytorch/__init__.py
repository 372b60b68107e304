"""Models from PyTorch, through its ONNX exporter. Nothing here imports torch until it is used."""

from .exporting import from_torch

__all__ = ["from_torch"]
