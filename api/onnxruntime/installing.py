"""Putting Clave in onnxruntime's place, for libraries that import it by name."""

import sys
import warnings
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec

_NAME = "onnxruntime"


def install() -> None:
    """From now on, `import onnxruntime` gives Clave's sessions. Call it before importing a library.

    If onnxruntime is installed, its submodules stay, since libraries use the helpers in them.
    """
    ours, earlier = import_module(f"clave.{_NAME}"), sys.modules.get(_NAME)
    if getattr(earlier, "install", None) is install:
        return
    if earlier is not None:
        message = (
            "onnxruntime is imported already, and the libraries that imported it keep using it"
        )
        warnings.warn(message, stacklevel=2)
    real, spec = find_spec(_NAME), ModuleSpec(_NAME, None, origin=ours.__file__, is_package=True)
    spec.submodule_search_locations = [
        *((real and real.submodule_search_locations) or ours.__path__)
    ]
    module = sys.modules[_NAME] = module_from_spec(spec)
    public = import_module(__name__.rpartition(".")[0])
    vars(module).update({name: getattr(public, name) for name in public.__all__})
    module.__file__ = ours.__file__
