"""Generators, grouped by family. Importing a family registers it."""

import pkgutil
from importlib import import_module

from ..tf_cases import SWEEP

for _family in pkgutil.iter_modules(__path__):
    import_module(f".{_family.name}", __name__)

__all__ = ["SWEEP"]
