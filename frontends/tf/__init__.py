"""The importer of frozen TensorFlow graphs. It needs no TensorFlow."""

from .importer import TensorFlowModel
from .reading import read_graph

__all__ = ["TensorFlowModel", "read_graph"]
