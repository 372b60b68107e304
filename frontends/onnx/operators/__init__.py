"""Converters, grouped by family. Importing a family registers it."""

import pkgutil
from importlib import import_module

from ..node import CONVERTERS

for _family in pkgutil.walk_packages(__path__, f"{__name__}."):
    import_module(_family.name)

__all__ = ["CONVERTERS"]
