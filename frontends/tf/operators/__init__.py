"""Converters, grouped by family. Importing a family registers it."""

import pkgutil
from importlib import import_module

from ..node import CONVERTERS

for _family in pkgutil.iter_modules(__path__):
    import_module(f".{_family.name}", __name__)

__all__ = ["CONVERTERS"]
