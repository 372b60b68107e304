"""Converters, grouped by family. Importing a family registers it."""

from ..node import CONVERTERS
from . import (
    activations,
    arithmetic,
    indexing,
    linear,
    norms,
    reductions,
    resize,
    shapes,
    sources,
    windows,
)

__all__ = [
    "CONVERTERS",
    "activations",
    "arithmetic",
    "indexing",
    "linear",
    "norms",
    "reductions",
    "resize",
    "shapes",
    "sources",
    "windows",
]
