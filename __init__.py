"""Clave compiles neural networks to OpenCL kernels.

program = clave.parse_onnx("model.onnx", batch=1)
outputs = program.compile().run({"x": array})
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .api.loading import builtin_model, parse_mlir, parse_onnx
    from .api.program import Program
    from .runtime.compiled import CompiledProgram
    from .support.dtypes import DType, TensorSpec
    from .support.errors import (
        DeviceError,
        Error,
        FileError,
        InputError,
        IRError,
        ModelError,
        PatternError,
    )

# Each is imported on first use, since xdsl, onnx and pyopencl all take a while to load.
_MODULES = {
    "api.loading": ["builtin_model", "parse_mlir", "parse_onnx"],
    "api.program": ["Program"],
    "runtime.compiled": ["CompiledProgram"],
    "support.dtypes": ["DType", "TensorSpec"],
    "support.errors": [
        "DeviceError",
        "Error",
        "FileError",
        "IRError",
        "InputError",
        "ModelError",
        "PatternError",
    ],
}

__all__ = [
    "CompiledProgram",
    "DType",
    "DeviceError",
    "Error",
    "FileError",
    "IRError",
    "InputError",
    "ModelError",
    "PatternError",
    "Program",
    "TensorSpec",
    "builtin_model",
    "parse_mlir",
    "parse_onnx",
]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f".{module}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
